"""The captures of one run: those that the host asked for, and those that every run gets."""

import functools
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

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

destination_makers: list[Callable[[], Path]] = []
"""The pytest plug-in puts a function here that names a file after the running test."""


def captures_for(requests: Sequence[Request]) -> list[Instrument]:
    # A run inside a pass is reproduced by the outer run's file.
    if current_journal.get() is None:
        with Guard("find the destinations that every run gets"):
            requests = [*requests, *_ambient(requests)]
    captures: list[Instrument] = []
    for place, mode in requests:
        with Guard("set up a capture"):
            if isinstance(place, ArtifactDumper | Transaction):
                captures.append(DumperCapture(place, mode))
            else:
                captures.append(Capture(place, mode))
    return captures


def _ambient(own: Sequence[Request]) -> list[Request]:
    found: list[Request] = [(make(), Mode()) for make in destination_makers]
    if folder := os.environ.get("XDSL_REPRO_DIR"):
        retain = os.environ.get("XDSL_REPRO_RETAIN") or "errors"
        dumper = _dumper(folder, retain.strip().lower())
        if dumper.enabled and not any(shares_folder(dumper, place) for place, _ in own):
            found.append((open_transaction_in_folder_of(dumper) or dumper, Mode()))
    return found


@functools.lru_cache(maxsize=8)
def _dumper(folder: str, retain: str) -> ArtifactDumper:
    try:
        return ArtifactDumper(os.path.expanduser(folder), retain=retain)
    except ValueError as error:
        _log.warning("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")
