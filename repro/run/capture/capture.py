"""Capture: snapshots while the pipeline runs, and a reproducer when one is called for."""

import contextlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from repro.ir.text.model import IRText
from repro.reproducer.advice import replay_advice
from repro.reproducer.writing import decision_line, reproducer_text, step_line
from repro.run.events import Decided, Event, RunBegan, RunEnded, Saved, StepBegan
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.files import (
    Destination,
    PendingFile,
    deliver,
    is_special,
    name_of,
    os_cause,
    path_of,
)
from repro.system.guard import Guard

_log = logging.getLogger("repro")


class Mode(NamedTuple):
    local: bool = False
    always: bool = False
    write_ahead: bool = True
    slower_than: float | None = None
    command: tuple[str, ...] | None = None
    """The tool that replays the file, with its `--load` flags. By default, worked out."""


@dataclass(frozen=True)
class CaptureBegan(Event):
    """Where a reproducer is to go. With this, a watcher can write it for a process that died."""

    destination: Destination
    name: str
    mode: Mode
    pending: PendingFile | None = None

    def save(self, record: Record, get_ir: Callable[[bool], IRText | None]) -> Saved:
        """`get_ir(True)` is the IR before the last step, and `get_ir(False)` is the input."""
        local = self.mode.local and record.failure is not None and record.step is not None
        local = local and record.steps_blamed == 1
        try:
            if (ir := get_ir(local)) is None:
                raise ValueError("the IR is too broken to be walked")
            file = record.reproducer(ir, local=local)
            deliver(reproducer_text(file), self.destination)
        except Exception as error:
            problem = os_cause(error)
            if self.pending is not None:
                problem += f". The input and the whole pipeline are in {self.pending.path}"
            return Saved(self.name, problem=problem)
        # Only now, so that a death at any moment leaves one file or the other.
        self.discard()
        if (path := path_of(self.destination)) is None:
            return Saved(self.name, missing=tuple(file.missing))
        shown = _as_given(self.name, path)
        replay = replay_advice(file, str(shown), self.mode.command)
        return Saved(str(shown), shown, None, replay, tuple(file.missing))

    def discard(self) -> None:
        if self.pending is not None:
            with contextlib.suppress(OSError):
                self.pending.remove()


class Capture:
    """The instrument that captures one run to one destination."""

    def __init__(self, destination: Destination, mode: Mode) -> None:
        self._began = CaptureBegan(destination, name_of(destination), mode)
        self._input: ModuleSnapshot | None = None
        self._before_step: ModuleSnapshot | None = None
        self._began_at = time.perf_counter()

    def observe(self, event: Event, run: RunView) -> Event | None:
        match event:
            case RunBegan():
                self._pipeline, self._input = event.pipeline, run.snapshot()
                self._write_ahead(run.record())
                self._began_at = time.perf_counter()
                return self._began
            case StepBegan(step):
                if self._began.mode.local:
                    self._before_step = run.snapshot()
                self._append(step_line(self._pipeline, step))
            case Decided(line):
                self._append(decision_line(line))
            case RunEnded(refused):
                record = run.record()
                if record.failure is not None or (not refused and self.keeps_success()):
                    return self.save_and_warn(record)
                self.discard()
        return None

    def keeps_success(self) -> bool:
        mode, took = self._began.mode, time.perf_counter() - self._began_at
        return mode.always or (mode.slower_than is not None and took > mode.slower_than)

    def save(self, record: Record) -> Saved:
        def get_ir(local: bool) -> IRText | None:
            snapshot = self._before_step if local else self._input
            return snapshot.ir() if snapshot else None

        return self._began.save(record, get_ir)

    def save_and_warn(self, record: Record) -> Saved:
        """A run that succeeded has no message to say what went wrong with its file."""
        saved = self.save(record)
        if record.failure is None:
            if saved.problem is not None:
                _log.warning("could not write the reproducer to %s: %s", saved.name, saved.problem)
            for phrase in saved.missing:
                _log.warning("the reproducer at %s lacks %s", saved.name, phrase)
        return saved

    def discard(self) -> None:
        self._began.discard()

    def _write_ahead(self, record: Record) -> None:
        if (path := path_of(self._began.destination)) is None:
            return
        # If the run fails, saving meets the same problem and reports it.
        with Guard("write ahead"):
            # A pass may change the working directory.
            self._began = replace(self._began, destination=(path := path.absolute()))
            if self._began.mode.write_ahead and self._input and not is_special(path):
                file = replace(record.reproducer(self._input.ir()), pending=True)
                pending = PendingFile(path, reproducer_text(file))
                self._began = replace(self._began, pending=pending)

    def _append(self, line: str) -> None:
        if self._began.pending is not None:
            self._began.pending.append(line.encode())


def _as_given(name: str, path: Path) -> Path:
    """The name that the user gave, unless the working directory has changed or gone since."""
    with contextlib.suppress(OSError):
        if os.path.abspath(name) == os.path.abspath(path):
            return Path(name)
    return path
