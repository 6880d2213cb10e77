"""Names for transactions' folders and for artifacts: safe, unique, and sorted by age.

A folder's name starts with a stamp, the time in UTC. A shared counter holds the last stamp, so
that stamps rise even when the clock does not. With either of the two working, names stay in order.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from repro.artifacts.faults import FaultLog
from repro.artifacts.locks import LockFile, LockWaiter

if TYPE_CHECKING:
    from datetime import datetime

BOOKKEEPING = ".xdsl-repro"
_STAMP = r"\d{8}T\d{6}\.\d{6}Z"


class FolderNamer:
    def __init__(self, faults: FaultLog) -> None:
        self._faults = faults
        self._waiter = LockWaiter(faults)

    def make_folder(self, root: Path, name: str | None) -> Path:
        """Create an empty folder in `root` that sorts after those made before it."""
        suffix = f"-{_sanitise(name, 80)}".rstrip(".") if name else ""
        root.mkdir(parents=True, exist_ok=True)
        while True:
            folder = root / (self._next_stamp(root) + suffix)
            # It is mkdir that makes a name unique, so a stuck lock cannot cause a clash.
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                return folder

    def _next_stamp(self, root: Path) -> str:
        from datetime import UTC, datetime

        moment = datetime.now(UTC)
        path = root / BOOKKEEPING / "counter"
        with self._faults.attempt("update", path):
            path.parent.mkdir(exist_ok=True)
            with contextlib.closing(LockFile(path, create=True)) as counter:
                self._waiter.acquire(counter)
                last = counter.read().decode("ascii", "replace")
                earliest = _just_after(last) or _just_after_all(root)
                moment = max(moment, earliest or moment)
                counter.overwrite(f"{_stamp(moment)}\n".encode())
        return _stamp(moment)


def artifact_name(
    position: int, label: str, extension: str, index: int | None, forked_pid: int | None
) -> str:
    """A forked child counts positions apart from its parent, so its names carry its pid."""
    # A letter sorts after every digit, which keeps the order once four digits run out.
    name = f"{position:04}" if position < 10_000 else f"x{position:012}"
    if forked_pid is not None:
        name += f".{forked_pid}"
    name += f"-{_sanitise(label, 100)}"
    if index is not None:
        name += f"-{_sanitise(index, 20)}"
    return f"{name}.{_sanitise(extension, 30).lstrip('.')}".rstrip(".")


def _sanitise(text: object, length: int) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", str(text)[:length])


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y%m%dT%H%M%S.%fZ}"


def _just_after(text: str) -> datetime | None:
    """The moment after the stamp that `text` starts with, if it starts with one."""
    from datetime import datetime, timedelta

    if stamp := re.match(_STAMP, text):
        with contextlib.suppress(ValueError, OverflowError):
            return datetime.fromisoformat(stamp[0]) + timedelta(microseconds=1)
    return None


def _just_after_all(root: Path) -> datetime | None:
    newest_first = sorted(os.listdir(root), reverse=True)
    return next(filter(None, map(_just_after, newest_first)), None)
