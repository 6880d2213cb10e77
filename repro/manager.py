"""The pass manager: a pipeline, with its hooks and the destinations of its reproducers."""

import os
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.transaction import Transaction
from repro.instruments.ambient import ambient_destinations
from repro.instruments.capture import Capture, Mode
from repro.instruments.dumping import DumperCapture
from repro.pipeline.binding import Passes, as_pipeline, bind, redescribe
from repro.pipeline.journal import current_journal
from repro.pipeline.model import Pipeline
from repro.run.hooks import PassInstrumentation
from repro.run.record import Evidence
from repro.run.runner import Execution, Settings
from repro.run.state import Run
from repro.system.destination import Destination


class PassManager:
    """Runs a pipeline, and leaves a reproducer wherever `enable_reproducer` says.

    It keeps nothing from one run to the next, so threads may share it and a pass may run it.
    """

    def __init__(
        self,
        passes: Passes,
        *,
        verify_each: bool = True,
        trust: bool = False,
        failure_note: str | None = None,
    ) -> None:
        """`trust` lets a pipeline read from a file start programs and open files.

        `failure_note` is a line of the host's own, added to every failure's message.
        """
        pipeline = as_pipeline(passes)
        self._settings = Settings(
            pipeline=bind(pipeline, trust=trust),
            callback=passes.callback if isinstance(passes, PassPipeline) else None,
            verify_each=verify_each,
            trusted=trust or not pipeline.is_stored,
            failure_note=failure_note,
        )
        self._instrumentations: list[PassInstrumentation] = []
        self._destinations: list[tuple[Any, Mode]] = []
        # For our own commands.
        self._observers: list[PassInstrumentation] = []
        self._use_ambient = True

    @property
    def pipeline(self) -> Pipeline:
        return self._settings.pipeline

    def add_instrumentation(self, instrumentation: PassInstrumentation) -> None:
        self._instrumentations.append(instrumentation)

    def enable_reproducer(
        self,
        destination: Destination | ArtifactDumper | Transaction,
        *,
        local: bool = False,
        always: bool = False,
        write_ahead: bool = True,
        slower_than: float | None = None,
    ) -> None:
        """Add a destination: a path, "-", a function that opens a text stream, or a dumper.

        A failed run is written there; with `local`, only its failing step. `always` also keeps
        every successful run, and `slower_than` those that took more seconds than that.
        """
        kinds = (str, os.PathLike, ArtifactDumper, Transaction)
        if not isinstance(destination, kinds) and not callable(destination):
            raise TypeError(
                "the destination must be a path, a function that opens a text stream "
                f"or an ArtifactDumper, not {type(destination).__name__}"
            )
        if slower_than is not None and not slower_than >= 0:
            raise ValueError(f"slower_than must be a number of seconds, not {slower_than!r}")
        self._destinations.append((destination, Mode(local, always, write_ahead, slower_than)))

    def run(self, ctx: Context, module: ModuleOp) -> None:
        """Change `module` in place. Raises `PipelineFailure` at the first failure."""
        if not isinstance(module, ModuleOp):
            raise TypeError(f"run(ctx, module) needs a ModuleOp, not {type(module).__name__}")
        destinations = self._destinations
        # A run inside a pass is reproduced by the outer run's file.
        if self._use_ambient and current_journal.get() is None:
            destinations = [*destinations, *ambient_destinations(destinations)]
        captures = [
            DumperCapture(place, mode)
            if isinstance(place, ArtifactDumper | Transaction)
            else Capture(place, mode)
            for place, mode in reversed(destinations)
        ]
        pipeline = redescribe(self.pipeline) if captures else self.pipeline
        run = Run(ctx, module, Evidence(pipeline, self._settings.verify_each))
        Execution(
            self._settings, run, self._instrumentations, [*captures, *self._observers]
        ).execute()
