"""Instruments read the events of a run. They are ours, and unlike hooks they cannot affect it."""

import logging
import os
from collections.abc import Sequence
from typing import Protocol

from repro.run.events import Event
from repro.run.record import Record
from repro.run.snapshots import ModuleSnapshot, Snapshots

_log = logging.getLogger("repro")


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

    def emit(self, event: Event) -> None:
        self.events.append(event)
        # A process that a pass has forked must leave the run's files and its watcher alone.
        if os.getpid() != self._pid:
            return
        replies = []
        for instrument in self._instruments:
            try:
                replies.append(instrument.observe(event, self))
            except Exception:
                _log.debug("%s failed", type(instrument).__name__, exc_info=True)
        for reply in filter(None, replies):
            self.emit(reply)

    def record(self) -> Record:
        return Record.of(self.events)

    def snapshot(self) -> ModuleSnapshot | None:
        self.is_ir_observed = True
        return self._snapshots.now()
