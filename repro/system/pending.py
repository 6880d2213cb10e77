"""A file that is on disk before the work starts, and gone if the work ends in an orderly way."""

import contextlib
import os
from pathlib import Path

from repro.long_text import LongText
from repro.system.atomic import write_atomically

_ATTEMPTS = 3
_MOST_STEM_BYTES = 200


class PendingFile:
    """`<stem>.pending-<unique>.mlir` beside a destination. It appears whole, and then grows."""

    def __init__(self, destination: Path, data: bytes | LongText) -> None:
        stem = os.fsdecode(os.fsencode(destination.stem)[:_MOST_STEM_BYTES])
        name = f"{stem}.pending-{os.getpid()}-{os.urandom(4).hex()}.mlir"
        self.path = destination.absolute().with_name(name)
        self._made_folders: list[Path] = []
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                self._made_folders += [
                    folder for folder in self.path.parents if not folder.exists()
                ]
                self.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self.path, data)
                return
            except FileNotFoundError:
                # Another run made the folder, and has just tidied it away.
                if not attempts_left:
                    raise

    def append(self, data: bytes) -> None:
        # Opened each time, so that this object holds nothing that a process must release.
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        with open(descriptor, "wb") as stream:
            stream.write(data)

    def remove(self) -> None:
        """Also removes the folders that were made for it, if they are empty."""
        self.path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for folder in self._made_folders:
                folder.rmdir()
