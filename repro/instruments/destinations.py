"""The captures of one run: those that the host asked for, and those that every run gets."""

import functools
import logging
import os
from collections.abc import Callable, Sequence

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.slot import open_transaction_in_folder_of, shares_folder
from repro.artifacts.transaction import Transaction
from repro.instruments.capture import Capture, Mode
from repro.instruments.dumping import DumperCapture
from repro.pipeline.journal import current_journal
from repro.run.instrument import Instrument
from repro.system.destination import Destination
from repro.system.guard import Guard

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
