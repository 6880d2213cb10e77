"""The recording of one run: its events, its snapshots, and the instruments that read them."""

import os
from collections.abc import Sequence
from typing import Protocol

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from repro.compat.contexts import current_blobs
from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText, KnownTexts, Project
from repro.pipeline.project.driver import project_of
from repro.run.events import Event
from repro.run.record import Record
from repro.system.guard import Guard


class ModuleSnapshot:
    """A module with its blobs. Its text is written at most once, and only when needed."""

    def __init__(self, ctx: Context, module: ModuleOp, project: Project, known: KnownTexts) -> None:
        self._known = known
        self._snapshot, self._project = Snapshot(module), project
        self._blobs = current_blobs(ctx)
        self._allow_unregistered = ctx.allow_unregistered
        self._ir: IRText | None = None

    def ir(self) -> IRText:
        from repro.ir.text.writer import write_ir

        if self._ir is None:
            self._ir = write_ir(self._snapshot, self._blobs, self._known)
            self._ir.allow_unregistered |= self._allow_unregistered
            self._ir.project = self._project
        return self._ir

    def same_as(self, other: "ModuleSnapshot") -> bool:
        return self._snapshot.same_as(other._snapshot) and self._blobs == other._blobs


class Snapshots:
    def __init__(self, ctx: Context, module: ModuleOp) -> None:
        self._ctx, self._module = ctx, module
        self._latest: ModuleSnapshot | None = None
        self._first: ModuleSnapshot | None = None
        self._project: Project | None = None
        self._known = KnownTexts()
        self._is_current = False

    def now(self, *, compare: bool = True) -> ModuleSnapshot | None:
        """With `compare`, the same object for as long as the IR is unchanged.

        None for IR so broken that it cannot be walked, which is for the verifier to report.
        """
        if not self._is_current:
            earlier, self._latest = self._latest, None
            with Guard("take a snapshot"):
                self._project = self._project or project_of(self._ctx)
                now = ModuleSnapshot(self._ctx, self._module, self._project, self._known)
                is_same = compare and earlier is not None and now.same_as(earlier)
                self._latest = earlier if is_same else now
                self._first = self._first or now
            self._is_current = True
        return self._latest

    def rewind_to(self, earlier: "Snapshots") -> None:
        """Until the next change, answer with the first snapshot of an earlier run."""
        self._latest, self._is_current = earlier._first, True

    def may_have_changed(self) -> None:
        self._is_current = False


class RunView(Protocol):
    """All that an instrument may ask of a run."""

    def record(self) -> Record: ...

    def snapshot(self) -> ModuleSnapshot | None: ...


class Instrument(Protocol):
    def observe(self, event: Event, run: RunView) -> Event | None:
        """What it returns, such as `Saved`, becomes the run's next event."""


class EventStream:
    """Keeps a run's events, and shows each to the instruments, behind the one guard."""

    def __init__(self, instruments: Sequence[Instrument], snapshots: Snapshots) -> None:
        self.events: list[Event] = []
        self.is_ir_observed = False
        """Whether an instrument has asked for a snapshot."""
        self._instruments, self._snapshots = instruments, snapshots
        self._pid = os.getpid()

    @property
    def is_forked(self) -> bool:
        """Whether this process is a copy, made by a pass, of the one that began the run."""
        return os.getpid() != self._pid

    def emit(self, event: Event) -> None:
        self.events.append(event)
        # A process that a pass has forked must leave the run's files and its watcher alone.
        if self.is_forked:
            return
        replies = []
        for instrument in self._instruments:
            with Guard("show an event to an instrument"):
                replies.append(instrument.observe(event, self))
        for reply in filter(None, replies):
            self.emit(reply)

    def record(self) -> Record:
        return Record.of(self.events)

    def snapshot(self) -> ModuleSnapshot | None:
        self.is_ir_observed = True
        # Capture only keeps it, and comparing is a good part of the cost.
        return self._snapshots.now(compare=False)
