"""The pass manager: a pipeline, with its hooks and the destinations of its reproducers."""

import logging

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro.artifacts.dumper import ArtifactDumper, Transaction
from repro.compat.interpreter import require_interpreter
from repro.pipeline.binding import Passes, as_pipeline, bind
from repro.pipeline.model import Pipeline
from repro.run.capture.capture import captures_for
from repro.run.capture.destinations import Request, checked_request
from repro.run.hooks import PassInstrumentation
from repro.run.pipeline_failure import PipelineFailure, failure_message
from repro.run.results import ResultComparer
from repro.run.runner import Runner, Settings
from repro.system.files import Destination

_log = logging.getLogger("repro")


class PassManager:
    """Runs a pipeline, and leaves a reproducer wherever `enable_reproducer` says.

    It keeps nothing from one run to the next, so threads may share it and a pass may run it.
    """

    def __init__(
        self,
        passes: Passes,
        *,
        verify_each: bool = True,
        verify_results: bool = False,
        trust: bool = False,
        failure_note: str | None = None,
    ) -> None:
        """`verify_results` runs the module's functions after each step, and fails if one differs.

        `trust` lets a pipeline read from a file start programs and open files.

        `failure_note` is a line of the host's own, added to every failure's message.
        """
        self._settings = Settings(
            pipeline=bind(as_pipeline(passes), trust=trust),
            verify_each=verify_each,
            trust=trust,
            callback=passes.callback if isinstance(passes, PassPipeline) else None,
            failure_note=failure_note,
        )
        self._verifies_results = verify_results
        if verify_results:
            require_interpreter()
        self._hooks: list[PassInstrumentation] = []
        self._requests: list[Request] = []

    @property
    def pipeline(self) -> Pipeline:
        return self._settings.pipeline

    def add_instrumentation(self, instrumentation: PassInstrumentation) -> None:
        self._hooks.append(instrumentation)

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
        self._requests.append(checked_request(destination, local, always, write_ahead, slower_than))

    def run(self, ctx: Context, module: ModuleOp) -> None:
        """Change `module` in place. Raises `PipelineFailure` at the first failure."""
        if not isinstance(module, ModuleOp):
            raise TypeError(f"run(ctx, module) needs a ModuleOp, not {type(module).__name__}")
        results = ResultComparer(self.pipeline) if self._verifies_results else None
        captures = captures_for(self._requests)
        runner = Runner(self._settings, ctx, module, self._hooks, captures, results)
        try:
            runner.run()
        except PipelineFailure:
            raise
        except BaseException:
            # Ctrl-C, or an error in a hook, is raised as it is, so the log must name the file.
            if (record := runner.record()) is not None and record.saved:
                _log.warning("%s", failure_message(record))
            raise
        if results is not None:
            results.report()
