"""Capture: snapshots while the pipeline runs, and a reproducer when one is called for."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper, Transaction, open_transaction_in_folder_of
from repro.errors import os_cause
from repro.ir.text.model import IRText
from repro.pipeline.model import current_journal
from repro.reproducer.writing import decision_line, origin_line, reproducer_text, step_line
from repro.run.capture.destinations import CaptureTarget, Claim, Mode, Request, each_once
from repro.run.events import Decided, Event, InnerPassRan, RunBegan, RunEnded, Saved, StepBegan
from repro.run.record import Record
from repro.run.recording import Instrument, ModuleSnapshot, RunView
from repro.system.files import deliver
from repro.system.guard import Guard, import_late, warn
from repro.system.long_text import LongText

NO_TRANSACTION = "no transaction could be started there; the log says why"

standing_requests: list[Callable[[], Request]] = []
"""For each `capture_all` that is in force, a function that gives the request for the next run."""
standing_instruments: list[Callable[[], Instrument]] = []
"""For those that follow every run in the program, such as `repro run`."""


class CaptureBegan(Event):
    """Tells a watcher where to write the reproducer if this process dies."""

    target: CaptureTarget


class Capture:
    """The instrument that captures one run to one destination.

    As the run begins it takes a snapshot and writes the pending file, which outlives a crash. As
    the run ends it saves the reproducer if one is wanted, and removes the pending file.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._claim: Claim | None = None
        self._target: CaptureTarget | None = None
        self._input: ModuleSnapshot | None = None
        self._before_step: ModuleSnapshot | None = None
        self._began_at = time.perf_counter()

    def observe(self, event: Event, run: RunView) -> Event | None:
        match event:
            case RunBegan(pipeline):
                self._pipeline, self._claim = pipeline, Claim(self._request)
                self._target = self._claim.target
                return self._begin(self._target, run) if self._target else None
            case StepBegan(step) if self._target:
                if self._target.mode.local:
                    self._before_step = run.snapshot()
                self._append(step_line(self._pipeline, step))
            case Decided(line):
                self._append(decision_line(line))
            case InnerPassRan(origins):
                self._append("".join(map(origin_line, origins)))
            case RunEnded(refused) if self._claim:
                with contextlib.closing(self._claim):
                    return self._end(self._claim, run.record(), refused)
        return None

    def _begin(self, target: CaptureTarget, run: RunView) -> CaptureBegan:
        def pending_text() -> LongText:
            assert self._input is not None, "the IR is too broken to be walked"
            file = run.record().reproducer(self._input.ir())
            return reproducer_text(replace(file, pending=True, made_by=target.made_by))

        self._input = run.snapshot()
        target.write_ahead(pending_text)
        self._began_at = time.perf_counter()
        return CaptureBegan(target)

    def _append(self, line: str) -> None:
        if self._target and self._target.pending:
            self._target.pending.append(line.encode())

    def _end(self, claim: Claim, record: Record, refused: bool) -> Saved | None:
        failure, took = record.failure, time.perf_counter() - self._began_at
        if failure and claim.target is None and claim.slot and claim.slot.folder_for_errors:
            return Saved(str(claim.slot.folder_for_errors), problem=NO_TRANSACTION)
        target = claim.settle(failure.signature if failure else None, took, refused=refused)
        if target is None:
            return None
        saved = save(target, record, self._ir)
        if claim.is_wanted and not failure:
            # A run that succeeded has no error message in which to say what is wrong with its file.
            if saved.problem is not None:
                warn("could not write the reproducer to %s: %s", saved.name, saved.problem)
            for phrase in saved.missing:
                warn("the reproducer at %s lacks %s", saved.name, phrase)
        return saved if claim.is_wanted else None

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
    target.remove_pending()
    if (path := target.path) is None:
        return Saved(target.name, missing=tuple(file.missing))
    shown = _as_given(target.name, path)
    replay = None
    with Guard("say how to replay the file"):
        import_late("repro.reproducer.advice")
        from repro.reproducer.advice import replay_advice

        replay = replay_advice(file, str(shown), target.mode.command)
    return Saved(str(shown), shown, None, replay, tuple(file.missing))


def _as_given(name: str, path: Path) -> Path:
    """The name that the user gave, unless the working directory has changed or gone since."""
    with contextlib.suppress(OSError):
        if os.path.abspath(name) == os.path.abspath(path):
            return Path(name)
    return path


def captures_for(requests: Sequence[Request]) -> list[Instrument]:
    """The instruments for a run that is about to begin."""
    # A run inside a pass is reproduced by the outer run's file, so it gets only what it asked for.
    if current_journal.get() is not None:
        return [Capture(request) for request in requests]
    with Guard("find the destinations that every run gets"):
        requests = [*requests, *_ambient(requests)]
    captures = [Capture(request) for request in requests]
    return [*captures, *(make() for make in standing_instruments)]


def _ambient(own: Sequence[Request]) -> list[Request]:
    """What `capture_all` and XDSL_REPRO_DIR ask for, less the places that `own` has already."""
    wanted = [request_for_a_run() for request_for_a_run in reversed(standing_requests)]
    if folder := os.environ.get("XDSL_REPRO_DIR"):
        retain = os.environ.get("XDSL_REPRO_RETAIN") or "errors"
        if (dumper := _dumper(folder, retain.strip().lower())).enabled:
            wanted.append((dumper, Mode()))
    return [(_hosts_transaction_in(place) or place, mode) for place, mode in each_once(wanted, own)]


def _hosts_transaction_in(place: object) -> Transaction | None:
    return open_transaction_in_folder_of(place) if isinstance(place, ArtifactDumper) else None


@functools.lru_cache(maxsize=8)
def _dumper(folder: str, retain: str) -> ArtifactDumper:
    try:
        return ArtifactDumper(os.path.expanduser(folder), retain=retain)
    except ValueError as error:
        warn("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")
