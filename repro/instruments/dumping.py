"""Capture into an `ArtifactDumper`, whose policy has a say in which files stay."""

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.slot import Slot
from repro.artifacts.transaction import Transaction
from repro.instruments.capture import Capture, Mode
from repro.run.events import Event, RunBegan, RunEnded, Saved
from repro.run.instrument import RunView
from repro.run.record import Record


class DumperCapture:
    def __init__(self, destination: ArtifactDumper | Transaction, mode: Mode) -> None:
        self._destination, self._mode = destination, mode
        self._capture: Capture | None = None

    def observe(self, event: Event, run: RunView) -> Event | None:
        if isinstance(event, RunBegan):
            self._slot = Slot(self._destination)
            self._capture = Capture(self._slot.path, self._mode) if self._slot.path else None
        if not isinstance(event, RunEnded):
            return self._capture.observe(event, run) if self._capture else None
        try:
            return self._finish(run.record(), event.refused)
        finally:
            self._slot.close()

    def _finish(self, record: Record, refused: bool) -> Saved | None:
        capture, slot = self._capture, self._slot
        if capture is None:
            if record.failure is None or slot.folder_for_errors is None:
                return None
            problem = "no transaction could be started there; the log says why"
            return Saved(str(slot.folder_for_errors), problem=problem)
        if is_kept := not refused and capture.keeps_success():
            slot.keep()
        if record.failure is not None:
            is_kept = slot.mark_failed(record.failure.signature)
        if is_kept:
            return capture.save_and_warn(record)
        if slot.may_stay:
            capture.save(record)
        else:
            capture.discard()
        return None
