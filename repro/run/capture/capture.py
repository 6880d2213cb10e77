"""Capture: snapshots while the pipeline runs, and a reproducer when one is called for."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repro.artifacts.dumper import ArtifactDumper, Slot, Transaction
from repro.ir.text.model import IRText
from repro.reproducer.writing import decision_line, origin_line, reproducer_text, step_line
from repro.run.events import Decided, Event, InnerPassRan, RunBegan, RunEnded, Saved, StepBegan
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
from repro.system.late_import import import_late
from repro.system.log import warn
from repro.system.made_by import as_file_name, made_by


class Mode(NamedTuple):
    local: bool = False
    always: bool = False
    write_ahead: bool = True
    slower_than: float | None = None
    command: tuple[str, ...] | None = None
    """The program that replays the file, with its `--load` flags. None to have it worked out."""


class CaptureTarget(NamedTuple):
    """Where one run's reproducer goes. It is plain data, so another process can save to it."""

    destination: Destination
    name: str
    """The destination, as messages show it."""
    mode: Mode
    pending: PendingFile | None = None
    made_by: str | None = None
    exceeded: float | None = None
    """The `slower_than` of a run that has succeeded, if it took longer than that."""


class CaptureBegan(Event):
    """Tells a watcher where to write the reproducer if this process dies."""

    target: CaptureTarget


class Capture:
    """The instrument that captures one run to one destination.

    As the run begins it takes a snapshot and writes the pending file, which outlives a crash. As
    the run ends it saves the reproducer if one is wanted, and removes the pending file.
    """

    def __init__(self, place: Destination | ArtifactDumper | Transaction, mode: Mode) -> None:
        self._place, self._mode = place, mode
        self._slot: Slot | None = None
        self._target: CaptureTarget | None = None
        self._input: ModuleSnapshot | None = None
        self._before_step: ModuleSnapshot | None = None
        self._began_at = time.perf_counter()

    def observe(self, event: Event, run: RunView) -> Event | None:
        match event:
            case RunBegan(pipeline):
                self._pipeline = pipeline
                return self._begin(run)
            case StepBegan(step) if self._target:
                if self._mode.local:
                    self._before_step = run.snapshot()
                self._append(step_line(self._pipeline, step))
            case Decided(line):
                self._append(decision_line(line))
            case InnerPassRan(origins):
                self._append("".join(map(origin_line, origins)))
            case RunEnded(refused):
                try:
                    return self._end(run.record(), refused)
                finally:
                    if self._slot:
                        self._slot.close()
        return None

    def _begin(self, run: RunView) -> CaptureBegan | None:
        maker = None
        with Guard("name the test or command"):
            maker = made_by()
        destination: Destination | None
        if isinstance(self._place, ArtifactDumper | Transaction):
            self._slot = Slot(self._place, maker and as_file_name(maker))
            destination = self._slot.path
        else:
            destination = self._place
        if destination is None:
            return None
        self._target = CaptureTarget(destination, name_of(destination), self._mode, made_by=maker)
        self._input = run.snapshot()
        if (path := path_of(destination)) is not None:
            # If the run fails, saving meets the same problem and reports it.
            with Guard("write ahead"):
                path = path.absolute()  # A pass may change the working directory.
                self._target = self._target._replace(destination=path)
                if self._mode.write_ahead and self._input and not is_special(path):
                    file = run.record().reproducer(self._input.ir())
                    file = replace(file, pending=True, made_by=maker)
                    pending = PendingFile(path, reproducer_text(file))
                    self._target = self._target._replace(pending=pending)
        self._began_at = time.perf_counter()
        return CaptureBegan(self._target)

    def _append(self, line: str) -> None:
        if self._target and self._target.pending:
            self._target.pending.append(line.encode())

    def _end(self, record: Record, refused: bool) -> Saved | None:
        target, slot, failure = self._target, self._slot, record.failure
        if target is None:
            if failure and slot and slot.folder_for_errors:
                problem = "no transaction could be started there; the log says why"
                return Saved(str(slot.folder_for_errors), problem=problem)
            return None
        is_slow = self._is_slow()
        if is_slow and failure is None:
            target = target._replace(exceeded=self._mode.slower_than)
        is_wanted = not refused and (self._mode.always or is_slow)
        if slot and is_wanted:
            slot.keep()
        if failure:
            is_wanted = slot.mark_failed(failure.signature) if slot else True
        if not (is_wanted or (slot and slot.may_stay)):
            _remove_pending(target)
            return None
        saved = save(target, record, self._ir)
        if is_wanted and not failure:
            # A run that succeeded has no error message in which to say what is wrong with its file.
            if saved.problem is not None:
                warn("could not write the reproducer to %s: %s", saved.name, saved.problem)
            for phrase in saved.missing:
                warn("the reproducer at %s lacks %s", saved.name, phrase)
        return saved if is_wanted else None

    def _is_slow(self) -> bool:
        mode, took = self._mode, time.perf_counter() - self._began_at
        return mode.slower_than is not None and took > mode.slower_than

    def _ir(self, local: bool) -> IRText | None:
        snapshot = self._before_step if local else self._input
        return snapshot.ir() if snapshot else None


def save(target: CaptureTarget, record: Record, get_ir: Callable[[bool], IRText | None]) -> Saved:
    """`get_ir(True)` is the IR before the last step, and `get_ir(False)` is the input."""
    has_failed_step = record.failure is not None and record.step is not None
    local = target.mode.local and has_failed_step and record.steps_blamed == 1
    try:
        if (ir := get_ir(local)) is None:
            raise ValueError("the IR is too broken to be walked")
        file = record.reproducer(ir, local=local)
        file = replace(file, made_by=target.made_by, slower_than=target.exceeded)
        deliver(reproducer_text(file), target.destination)
    except Exception as error:
        problem = os_cause(error)
        if target.pending is not None:
            problem += f". The input and the whole pipeline are in {target.pending.path}"
        return Saved(target.name, problem=problem)
    # The pending file goes last, so that a death at any moment leaves one file or the other.
    _remove_pending(target)
    if (path := path_of(target.destination)) is None:
        return Saved(target.name, missing=tuple(file.missing))
    shown = _as_given(target.name, path)
    replay = None
    with Guard("say how to replay the file"):
        import_late("repro.reproducer.advice")
        from repro.reproducer.advice import replay_advice

        replay = replay_advice(file, str(shown), target.mode.command)
    return Saved(str(shown), shown, None, replay, tuple(file.missing))


def _remove_pending(target: CaptureTarget) -> None:
    if target.pending is not None:
        with contextlib.suppress(OSError):
            target.pending.remove()


def _as_given(name: str, path: Path) -> Path:
    """The name that the user gave, unless the working directory has changed or gone since."""
    with contextlib.suppress(OSError):
        if os.path.abspath(name) == os.path.abspath(path):
            return Path(name)
    return path
