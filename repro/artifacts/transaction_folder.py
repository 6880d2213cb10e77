"""One transaction on disk (format 1): a folder of artifacts, its marker file, and their names.

The marker says that the folder is ours and what became of it. It holds one JSON object a line and
is only appended to, so a death damages at most its last line. The transaction's process locks it
for as long as the transaction is open; others lock it only for a moment, to read it.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from repro.artifacts.safeguards import FaultLog, LockFile, LockWaiter

if TYPE_CHECKING:
    from datetime import datetime

BOOKKEEPING = ".xdsl-repro"
_STAMP = r"\d{8}T\d{6}\.\d{6}Z"
_FORMAT = 1
MARKER = ".transaction"


class LiveFolder:
    """The folder of an open transaction. Its marker stays locked until `keep` or `remove`."""

    def __init__(self, path: Path, faults: FaultLog) -> None:
        self.path = path
        with contextlib.ExitStack() as undo:
            undo.callback(_remove_emptied, path)
            self._marker = LockFile(path / MARKER, create=True)
            undo.callback(self._marker.close)
            # Where locks do not work, the caps cannot take one either, and so drop nothing.
            with faults.attempt("lock", self._marker.path):
                self._marker.try_lock()
            self._record(format=_FORMAT, folder=path.name, pid=os.getpid())
            undo.pop_all()

    def record_failure(self, signature: str) -> None:
        self._record(signature=signature)

    def keep(self) -> None:
        with contextlib.closing(self._marker):
            self._record(settled=True)

    def remove(self) -> None:
        with contextlib.closing(self._marker):
            _remove_artifacts(self.path)
            # Empty the marker, or once unlocked it would look like that of a dead process.
            self._marker.overwrite(b"")
        _remove_emptied(self.path)

    def _record(self, **facts: object) -> None:
        import json

        self._marker.append(f"{json.dumps(facts)}\n".encode())


class EndedFolder:
    """A transaction that was kept, or whose process died."""

    def __init__(self, path: Path, facts: dict[str, object]) -> None:
        self.path = path
        self.size = sum(map(_size, _artifacts(path)))
        self.signature: str | None = None
        if "signature" in facts or not facts.get("settled"):
            self.signature = str(facts.get("signature", "(process died)"))

    def remove(self) -> None:
        _remove_artifacts(self.path)
        _remove_emptied(self.path)


class StillLiveError(Exception):
    """The transaction's process is still using it."""


def read_ended(path: Path) -> EndedFolder | None:
    """The transaction at `path`, or None if that is not ours. Raises `StillLiveError`."""
    try:
        if path.is_symlink():
            return None
        with contextlib.closing(LockFile(path / MARKER, create=False)) as marker:
            # An empty marker is brand new. Leave the lock free for the process that made it.
            if marker.is_empty():
                return None
            if not marker.try_lock():
                raise StillLiveError
            facts = _parse_marker(marker.read())
        # A folder that somebody renamed or copied is theirs now.
        if facts.get("format") != _FORMAT or facts.get("folder") != path.name:
            return None
        return EndedFolder(path, facts)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None


def has_artifacts(path: Path) -> bool:
    return bool(_artifacts(path))


def _parse_marker(data: bytes) -> dict[str, object]:
    import json

    facts: dict[str, object] = {}
    for line in data.splitlines():
        with contextlib.suppress(ValueError, TypeError):
            facts |= json.loads(line)
    return facts


def _artifacts(path: Path) -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir(path) if entry.name != MARKER]
    except FileNotFoundError:
        return []


def _size(entry: os.DirEntry[str]) -> int:
    if entry.is_dir(follow_symlinks=False):
        return sum(map(_size, list(os.scandir(entry))))
    return entry.stat(follow_symlinks=False).st_size


def _remove_artifacts(path: Path) -> None:
    """Remove all but the marker, so that the caps can finish a removal that is cut short."""
    for entry in _artifacts(path):
        if entry.is_dir(follow_symlinks=False):
            import shutil

            shutil.rmtree(entry)
        else:
            Path(entry).unlink(missing_ok=True)


def _remove_emptied(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        (path / MARKER).unlink()
    with contextlib.suppress(FileNotFoundError):
        path.rmdir()


class FolderNamer:
    """Makes transactions' folders, with names that sort in the order in which they were made.

    A name starts with a stamp, the time in UTC. A shared counter file holds the last stamp, so the
    order survives a clock that goes back. The clock in turn covers for a lost counter.
    """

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
    """A name that sorts by `position`. A forked child counts on its own, so it adds its pid."""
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
