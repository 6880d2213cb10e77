"""The recording of one run: its events, its snapshots and its failure."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import Protocol

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from repro.compat.contexts import current_blobs
from repro.compat.passes import PipelineTextError
from repro.compat.snapshot import Snapshot
from repro.display import shorten
from repro.errors import UntrustedError
from repro.ir.text.model import IRText, KnownTexts, Project
from repro.ir.text.writer import write_ir
from repro.pipeline.describe import redescribe
from repro.pipeline.model import Journal, Pipeline, Step, current_journal
from repro.pipeline.project.running import project_of
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.run import events
from repro.run.events import Event
from repro.run.record import InnerRunFailed, Record
from repro.system.guard import Guard, import_late
from repro.system.origins import without_home

CALLBACK = "the pipeline's callback"


def is_pass_error(error: BaseException) -> bool:
    """Anything else, such as `KeyboardInterrupt`, is a request to stop, and is never wrapped."""
    return isinstance(error, Exception | PipelineTextError)


class ModuleSnapshot:
    """A module with its blobs. Its text is written at most once, and only when needed."""

    def __init__(self, ctx: Context, module: ModuleOp, project: Project, known: KnownTexts) -> None:
        self._known = known
        self._snapshot, self._project = Snapshot(module), project
        self._blobs = current_blobs(ctx)
        self._allow_unregistered = ctx.allow_unregistered
        self._ir: IRText | None = None

    def ir(self) -> IRText:
        if self._ir is None:
            self._ir = write_ir(self._snapshot, self._blobs, self._known)
            self._ir.allow_unregistered |= self._allow_unregistered
            self._ir.project = self._project
        return self._ir

    def same_as(self, other: "ModuleSnapshot") -> bool:
        return self._snapshot.same_as(other._snapshot) and self._blobs == other._blobs


class RunView(Protocol):
    """All that an instrument may ask of a run."""

    def record(self) -> Record: ...

    def snapshot(self) -> ModuleSnapshot | None: ...


class Instrument(Protocol):
    """Follows a run by its events. Capture is one, and so is the relay to a watcher."""

    def observe(self, event: Event, run: RunView) -> Event | None:
        """What it returns, such as `Saved`, becomes the run's next event."""


class Recording:
    """Whoever drives a run tells this what happens, and it tells the instruments, as events.

    The calls come in this order: `begin`; for each step `step_begins`, `pass_begins` and
    `pass_ends`; `fail`, if the run failed; `end`. An error in an instrument is only logged.
    """

    def __init__(
        self, pipeline: Pipeline, ctx: Context, module: ModuleOp, instruments: Sequence[Instrument]
    ) -> None:
        """`pipeline` has its passes built."""
        self.pipeline, self.module = pipeline, module
        self.index: int | None = None
        """Of the step that is running, or that ran last."""
        self.has_failed = False
        self._ctx, self._instruments = ctx, instruments
        self._events: list[Event] = []
        self._pid = os.getpid()
        self.target: Operation | None = None
        """The op that the step's pass is running on."""
        self._project: Project | None = None
        self._known_texts = KnownTexts()
        self._inner_classes: set[type] = set()
        self._first_snapshot: ModuleSnapshot | None = None
        self._latest_snapshot: ModuleSnapshot | None = None
        self._is_snapshot_current = self._is_ir_observed = False

    @property
    def has_begun(self) -> bool:
        return bool(self._events)

    def record(self) -> Record:
        return Record.of(self._events)

    def emit(self, event: Event) -> None:
        self._events.append(event)
        # A process that a pass has forked must leave the run's files and its watcher alone.
        if os.getpid() != self._pid:
            return
        replies = []
        for instrument in self._instruments:
            with Guard("show an event to an instrument"):
                replies.append(instrument.observe(event, self))
        for reply in filter(None, replies):
            self.emit(reply)

    def begin(self, described: Pipeline, verify_each: bool) -> None:
        """`described` is the pipeline with the options that a reproducer is to store."""
        self.emit(events.RunBegan(described.without_passes(), verify_each))

    def begin_after(self, earlier: "Recording") -> None:
        """Begin as if this run, which has one step more, had also done the steps of `earlier`."""
        # Instruments that ask for the IR meanwhile are given the earlier run's input.
        self._latest_snapshot, self._is_snapshot_current = earlier._first_snapshot, True
        done = earlier.record()
        described = done.pipeline.with_steps(*done.pipeline.steps, self.pipeline.steps[-1])
        self.begin(described, done.verify_each)
        repeated = (events.StepBegan, events.Decided, events.PassEnded, events.NotStored)
        for event in earlier._events:
            if isinstance(event, repeated):
                self.emit(event)
        self._is_snapshot_current = False

    def step_begins(self, index: int) -> None:
        self.index, self.target = index, None
        self.emit(events.StepBegan(index))

    def pass_begins(self, step: Step, targets: int, *, trusted: bool, lenient: bool) -> None:
        """Open the journal in which the pass's advisors note their decisions; start the clock."""
        outer = current_journal.get()
        # Reducing may reach a step that the recorded run did not. Such a step takes the defaults.
        takes_defaults = lenient and not trusted
        journal = Journal(
            lambda line: self.emit(events.Decided(line)),
            stored=step.decisions or (() if takes_defaults else None),
            lenient=lenient,
            trusted=trusted and (outer is None or outer.trusted),
            targets=targets,
            outer=outer,
        )
        self._journal_token = current_journal.set(journal)
        self._pass_began_at = time.perf_counter()

    def inner_pass_runs(self, pass_: ModulePass) -> None:
        """The step's pass has called `pass_`."""
        if (cls := type(pass_)) not in self._inner_classes:
            self._inner_classes.add(cls)
            with Guard("find the code of an inner pass"):
                import_late("repro.pipeline.project.needed_code")
                from repro.pipeline.project.needed_code import origins_for

                if origins := origins_for(cls):
                    self.emit(events.InnerPassRan(origins))

    def pass_ends(self) -> None:
        seconds = time.perf_counter() - self._pass_began_at
        current_journal.reset(self._journal_token)
        self._is_snapshot_current = False
        self.emit(events.PassEnded(seconds))

    def end(self, *, refused: bool = False) -> None:
        self.emit(events.RunEnded(refused))

    def snapshot(self) -> ModuleSnapshot | None:
        """For instruments, which only keep a snapshot, and so need not pay for comparing it."""
        self._is_ir_observed = True
        return self.current_ir(compare=False)

    def current_ir(self, *, compare: bool = True) -> ModuleSnapshot | None:
        """With `compare`, the same object for as long as the IR is unchanged.

        None for IR so broken that it cannot be walked, which is for the verifier to report.
        """
        if not self._is_snapshot_current:
            earlier, self._latest_snapshot = self._latest_snapshot, None
            with Guard("take a snapshot"):
                self._project = self._project or project_of(self._ctx)
                now = ModuleSnapshot(self._ctx, self.module, self._project, self._known_texts)
                is_same = compare and earlier is not None and now.same_as(earlier)
                self._latest_snapshot = earlier if is_same else now
                self._first_snapshot = self._first_snapshot or now
            self._is_snapshot_current = True
        return self._latest_snapshot

    def host_code_begins(self) -> ModuleSnapshot | None:
        """Call this before a hook or a callback, and give the result to `host_code_ends`."""
        return self.current_ir() if self._is_ir_observed else None

    def host_code_ends(self, who: str, before: ModuleSnapshot | None) -> None:
        """A reproducer holds only passes, so it must say if other code changed the IR."""
        self._is_snapshot_current = False
        if before is not None and self.current_ir() is not before:
            self.emit(events.NotStored(f"{who}, which changed the IR"))

    def fail(self, error: BaseException, kind: str, *, lacks: str | None = None) -> None:
        """Only the first call counts. `lacks` names the code that raised, if no file holds it."""
        if self.has_failed or isinstance(error, UntrustedError):
            return
        if not is_pass_error(error):
            if os.getpid() != self._pid:
                return  # A process that the pass forked is ending with `sys.exit`.
            kind = "interrupt"
        self.has_failed = True
        if lacks is not None:
            self.emit(events.NotStored(lacks))
        steps = self.pipeline.steps
        step = None if self.index is None else steps[self.index]
        if step and any(earlier.pass_ is step.pass_ for earlier in steps[: self.index]):
            # A replay builds the pass anew for each step, so what it learned in this run is lost.
            for phrase in redescribe(Pipeline((step,))).steps[0].missing:
                self.emit(events.NotStored(phrase))
        if isinstance(error, MemoryError):
            _clear_frames(error)
        diagnosis = None
        with Guard("diagnose the error"):
            import_late("repro.run.diagnosis")
            from repro.run.diagnosis import locate
            from repro.run.pipeline_failure import PipelineFailure

            if isinstance(error, PipelineFailure):
                self.emit(InnerRunFailed(error._record))
            diagnosis, inner_passes = locate(
                error, kind, self.index, step, self.module, self.target
            )
            for inner in inner_passes:
                self.inner_pass_runs(inner)
        self.emit(events.Failed(diagnosis or _bare_diagnosis(error, kind, self.index, step)))


def _clear_frames(error: MemoryError) -> None:
    """Free the locals of the error's frames, which may still hold what used the memory up.

    `traceback.clear_frames` does the same, but there may be no memory left to import it.
    """
    entry = error.__traceback__
    while entry is not None:
        with contextlib.suppress(RuntimeError):  # The frame is still running.
            entry.tb_frame.clear()
        entry = entry.tb_next


def _bare_diagnosis(
    error: BaseException, kind: str, index: int | None, step: Step | None
) -> Diagnosis:
    """For an error so odd that describing it failed. It must still reach the user."""
    name, pass_name, message = type(error).__name__, step.name if step else None, ""
    with Guard("read the error's message"):
        message = without_home(shorten(str(error), lines=4))
    return Diagnosis(
        Failure(
            step=index,
            pass_name=pass_name,
            kind=kind,
            type=name,
            message=message,
            traceback="",
            signature=f"{pass_name}:{kind}:{name}",
        )
    )
