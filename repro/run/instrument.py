"""Instruments read the events of a run. They are ours, and unlike hooks they cannot affect it."""

import os
from collections.abc import Sequence
from typing import Protocol

from repro.run.events import Event
from repro.run.record import Record
from repro.run.snapshots import ModuleSnapshot, Snapshots
from repro.system.guard import Guard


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
