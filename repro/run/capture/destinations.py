"""The captures of one run: those that the host asked for, and those that every run gets."""

import functools
import os
from collections.abc import Callable, Sequence

from repro.artifacts.dumper import (
    ArtifactDumper,
    Transaction,
    open_transaction_in_folder_of,
    shares_folder,
)
from repro.pipeline.model import current_journal
from repro.run.capture.capture import Capture, Mode
from repro.run.recording import Instrument
from repro.system.files import Destination
from repro.system.guard import Guard
from repro.system.log import warn

Request = tuple[Destination | ArtifactDumper | Transaction, Mode]

standing_requests: list[Callable[[], Request]] = []
"""For each `capture_all` that is in force, a function that gives the request for the next run."""
standing_instruments: list[Callable[[], Instrument]] = []
"""For those that follow every run in the program, such as `repro run`."""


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
    """The instruments for a run that is about to begin."""
    # A run inside a pass is reproduced by the outer run's file, so it gets only what it asked for.
    if current_journal.get() is not None:
        return [Capture(*request) for request in requests]
    with Guard("find the destinations that every run gets"):
        requests = [*requests, *_ambient(requests)]
    captures = [Capture(*request) for request in requests]
    return [*captures, *(make() for make in standing_instruments)]


def _ambient(own: Sequence[Request]) -> list[Request]:
    """What `capture_all` and XDSL_REPRO_DIR ask for, less the places that `own` has already."""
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
        warn("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")
