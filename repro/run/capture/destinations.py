"""Where a run's reproducer goes, and whether it stays there.

This file imports no xDSL, as runs in MLIR's Python bindings go through it too.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper, Slot, Transaction, shares_folder
from repro.system.fields import Fields, Frozen
from repro.system.files import Destination, PendingFile, is_special, name_of, path_of
from repro.system.guard import Guard
from repro.system.long_text import LongText
from repro.system.made_by import as_file_name, made_by


class Mode(Frozen):
    local: bool = False
    always: bool = False
    write_ahead: bool = True
    slower_than: float | None = None
    command: tuple[str, ...] | None = None
    """The program that replays the file, with its `--load` flags. None to have it worked out."""


Request = tuple[Destination | ArtifactDumper | Transaction, Mode]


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


def each_once(requests: Iterable[Request], besides: Sequence[Request] = ()) -> list[Request]:
    """The first request for each place, less the places that `besides` has."""
    found: list[Request] = []
    for place, mode in requests:
        if not any(_is_same_place(place, other) for other, _ in (*besides, *found)):
            found.append((place, mode))
    return found


def _is_same_place(place: object, other: object) -> bool:
    if isinstance(place, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.path.abspath(place) == os.path.abspath(other)
    return place is other or (isinstance(place, ArtifactDumper) and shares_folder(place, other))


class CaptureTarget(Fields):
    """Where one run's reproducer goes. It is plain data, so another process can save to it."""

    destination: Destination
    name: str
    """The destination, as messages show it."""
    mode: Mode
    made_by: str | None
    pending: PendingFile | None = None
    exceeded: float | None = None
    """The `slower_than` of a run that has succeeded, if it took longer than that."""

    @property
    def path(self) -> Path | None:
        return path_of(self.destination)

    def write_ahead(self, contents: Callable[[], bytes | LongText]) -> None:
        # If the run fails, saving meets the same problem and reports it.
        with Guard("write ahead"):
            if self.path is not None:
                # A pass may change the working directory.
                self.destination = path = self.path.absolute()
                if self.mode.write_ahead and not is_special(path):
                    self.pending = PendingFile(path, contents())

    def remove_pending(self) -> None:
        if self.pending is not None:
            with contextlib.suppress(OSError):
                self.pending.remove()


class Claim:
    """One run's place at one destination. In an artifact folder, that is a transaction."""

    def __init__(self, request: Request) -> None:
        (place, mode), maker = request, None
        with Guard("name the test or command"):
            maker = made_by()
        self.slot: Slot | None = None
        destination: Destination | None
        if isinstance(place, ArtifactDumper | Transaction):
            self.slot = Slot(place, maker and as_file_name(maker))
            destination = self.slot.path
        else:
            destination = place
        self.target: CaptureTarget | None = None
        """None if the artifact folder keeps nothing, or cannot be written."""
        if destination is not None:
            self.target = CaptureTarget(destination, name_of(destination), mode, maker)
        self.is_wanted = False
        """Whether the user is to be told of the file. `settle` decides that."""

    def settle(
        self, signature: str | None, seconds: float, *, refused: bool = False
    ) -> CaptureTarget | None:
        """Given how the run ended, the target to save its file to, or None if none is needed."""
        target, slot = self.target, self.slot
        if target is None:
            return None
        limit = target.mode.slower_than
        is_slow = limit is not None and seconds > limit
        if is_slow and signature is None:
            target.exceeded = limit
        self.is_wanted = not refused and (target.mode.always or is_slow)
        if slot and self.is_wanted:
            slot.keep()
        if signature is not None:
            self.is_wanted = slot.mark_failed(signature) if slot else True
        if self.is_wanted or (slot and slot.may_stay):
            return target
        target.remove_pending()
        return None

    def close(self) -> None:
        if self.slot:
            self.slot.close()
