"""The captures of one run: those that the host asked for, and those that every run gets."""

import functools
import logging
import os
from collections.abc import Callable, Sequence

from repro.artifacts.dumper import (
    ArtifactDumper,
    Slot,
    open_transaction_in_folder_of,
    shares_folder,
)
from repro.artifacts.transaction import Transaction
from repro.pipeline.journal import current_journal
from repro.run.capture.capture import Capture, Mode
from repro.run.events import Event, RunBegan, RunEnded, Saved
from repro.run.record import Record
from repro.run.recording import Instrument, RunView
from repro.system.files import Destination
from repro.system.guard import Guard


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


_log = logging.getLogger("repro")

Request = tuple[Destination | ArtifactDumper | Transaction, Mode]

standing_requests: list[Callable[[], Request]] = []
"""One for each `capture_all` that is in force. It is asked anew for each run."""
standing_instruments: list[Callable[[], Instrument]] = []
"""For `repro run`, which follows every run in the program."""


def checked_request(
    destination: Destination | ArtifactDumper | Transaction,
    local: bool,
    always: bool,
    write_ahead: bool,
    slower_than: float | None,
) -> Request:
    kinds = (str, os.PathLike, ArtifactDumper, Transaction)
    if not isinstance(destination, kinds) and not callable(destination):
        raise TypeError(
            "the destination must be a path, a function that opens a text stream "
            f"or an ArtifactDumper, not {type(destination).__name__}"
        )
    if slower_than is not None and not slower_than >= 0:
        raise ValueError(f"slower_than must be a number of seconds, not {slower_than!r}")
    return destination, Mode(local, always, write_ahead, slower_than)


def captures_for(requests: Sequence[Request]) -> list[Instrument]:
    # A run inside a pass is reproduced by the outer run's file.
    if is_outermost := current_journal.get() is None:
        with Guard("find the destinations that every run gets"):
            requests = [*requests, *_ambient(requests)]
    captures: list[Instrument] = []
    for place, mode in requests:
        with Guard("set up a capture"):
            if isinstance(place, ArtifactDumper | Transaction):
                captures.append(DumperCapture(place, mode))
            else:
                captures.append(Capture(place, mode))
    return captures + [make() for make in standing_instruments if is_outermost]


def _ambient(own: Sequence[Request]) -> list[Request]:
    wanted = [request_for_a_run() for request_for_a_run in reversed(standing_requests)]
    if folder := os.environ.get("XDSL_REPRO_DIR"):
        retain = os.environ.get("XDSL_REPRO_RETAIN") or "errors"
        if (dumper := _dumper(folder, retain.strip().lower())).enabled:
            wanted.append((dumper, Mode()))
    found: list[Request] = []
    for place, mode in wanted:
        if not any(_is_same_place(place, other) for other, _ in (*own, *found)):
            found.append((place, mode))
    return [(_hosts_transaction_in(place) or place, mode) for place, mode in found]


def _is_same_place(place: object, other: object) -> bool:
    if isinstance(place, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.path.abspath(place) == os.path.abspath(other)
    return place is other or (isinstance(place, ArtifactDumper) and shares_folder(place, other))


def _hosts_transaction_in(place: object) -> Transaction | None:
    return open_transaction_in_folder_of(place) if isinstance(place, ArtifactDumper) else None


@functools.lru_cache(maxsize=8)
def _dumper(folder: str, retain: str) -> ArtifactDumper:
    try:
        return ArtifactDumper(os.path.expanduser(folder), retain=retain)
    except ValueError as error:
        _log.warning("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")
