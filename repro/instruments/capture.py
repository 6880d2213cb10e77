"""Reproducer capture: snapshots while the pipeline runs, and a file when one is called for.

Nothing here raises. A problem is recorded for the message, or logged.
"""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repro.ir.text.model import IRText
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import decision_line, format_reproducer, step_line
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.record import Evidence, Saved
from repro.run.state import Moment
from repro.system.atomic import is_special
from repro.system.destination import Destination, deliver, name_of, os_cause, path_of
from repro.system.pending import PendingFile

_log = logging.getLogger("repro")


class Mode(NamedTuple):
    local: bool = False
    always: bool = False
    write_ahead: bool = True
    slower_than: float | None = None
    command: tuple[str, ...] | None = None
    """The tool that replays the file, with its `--load` flags. By default, worked out."""


class Capture(PassInstrumentation):
    """Captures one run to one destination."""

    def __init__(self, destination: Destination, mode: Mode) -> None:
        self.destination, self.mode = destination, mode
        self.pending: PendingFile | None = None
        self._input: Moment | None = None
        self._before_step: Moment | None = None
        self._target = destination
        self._start = 0.0

    def before_pipeline(self, event: PipelineEvent) -> None:
        run = event._run
        self._input = run.moment()
        with _best_effort("write ahead"):
            if (path := path_of(self.destination)) is not None:
                # A pass may change the working directory.
                self._target = path = path.absolute()
                if self.mode.write_ahead and not is_special(path):
                    file = replace(run.evidence.reproducer(_ir(self._input)), pending=True)
                    self.pending = PendingFile(path, format_reproducer(file).encode())
                    run.pending_files[name_of(self.destination)] = self.pending
                    run.on_decision.append(lambda record: self._append(decision_line(record)))
        self._start = time.perf_counter()

    def before_pass(self, event: PassEvent) -> None:
        if self.mode.local:
            self._before_step = event._run.moment()
        self._append(step_line(event.pipeline, event.step))

    def after_pipeline(self, event: PipelineEvent) -> None:
        evidence = event._run.evidence
        if evidence.diagnosis is not None:
            evidence.saved.append(self.save(evidence))
        elif event.error is None and self.keeps_success():
            saved = self.save(evidence)
            evidence.saved.append(saved)
            if saved.problem is not None:
                _log.warning("could not write the reproducer to %s: %s", saved.name, saved.problem)
            for phrase in saved.missing:
                _log.warning("the reproducer at %s lacks %s", saved.name, phrase)
        else:
            self.discard()

    def keeps_success(self) -> bool:
        limit = self.mode.slower_than
        return self.mode.always or (limit is not None and time.perf_counter() - self._start > limit)

    def save(self, evidence: Evidence) -> Saved:
        local = self._before_step is not None and evidence.diagnosis is not None
        moment = self._before_step if local else self._input
        return write_out(
            lambda: evidence.reproducer(_ir(moment), local=local),
            self._target,
            name_of(self.destination),
            self.mode.command,
            self.pending,
        )

    def discard(self) -> None:
        if self.pending is not None:
            with _best_effort("remove the pending file"):
                self.pending.remove()

    def _append(self, line: str) -> None:
        if self.pending is not None:
            with _best_effort("append to the pending file"):
                self.pending.append(line.encode())


def write_out(
    make_file: Callable[[], ReproducerFile],
    destination: Destination,
    name: str,
    command: tuple[str, ...] | None,
    pending: PendingFile | None,
) -> Saved:
    """Write the reproducer, and only then remove the pending file that stood in for it."""
    try:
        file = make_file()
        deliver(format_reproducer(file), destination)
    except Exception as error:
        problem = os_cause(error)
        if pending is not None:
            problem += f". The input and the whole pipeline are in {pending.path}"
        return Saved(name, problem=problem)
    if pending is not None:
        with _best_effort("remove the pending file"):
            pending.remove()
    if (path := path_of(destination)) is None:
        return Saved(name, missing=tuple(file.missing))
    shown = Path(name) if os.path.abspath(name) == os.path.abspath(path) else path
    return Saved(str(shown), shown, None, replay_command(command, file, shown), tuple(file.missing))


def replay_command(
    command: tuple[str, ...] | None, file: ReproducerFile, path: Path
) -> tuple[str, ...]:
    command = command or ("repro-opt", *file.load_flags())
    trust = ["--trust"] * any(step.needs_trust for step in file.pipeline.steps)
    name = f"./{path}" if str(path).startswith("-") else str(path)
    return (*command, "--run-reproducer", *trust, name)


def _ir(moment: Moment | None) -> IRText:
    if moment is None:
        raise ValueError("the IR is too broken to be walked")
    return moment.ir()


@contextlib.contextmanager
def _best_effort(what: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        _log.debug("could not %s", what, exc_info=True)
