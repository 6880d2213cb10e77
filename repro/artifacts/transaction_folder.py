"""One transaction on disk (format 1): a folder of artifacts, its marker file, and their names.

The marker says that the folder is ours and what became of it. It holds one JSON object a line and
is only appended to, so a death damages at most its last line. The transaction's process locks it
for as long as the transaction is open; others lock it only for a moment, to read it.
"""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from repro.system.descriptors import HeldFile
from repro.system.guard import warn

_FORMAT = 1
MARKER = ".transaction"


class FaultLog:
    """Warns of each kind of fault the 1st, 10th, 100th... time that it happens."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, object], int] = {}

    @contextlib.contextmanager
    def attempt(self, action: str, subject: object) -> Iterator[None]:
        """Log an exception from the block, and carry on after it."""
        try:
            yield
        except Exception as error:
            self.report(action, subject, error)

    def report(self, action: str, subject: object, cause: Exception | str) -> None:
        # Logging can fail too: the host may be out of memory or of stack.
        with contextlib.suppress(Exception):
            kind = action, getattr(cause, "errno", None) or type(cause)
            count = self._counts[kind] = self._counts.get(kind, 0) + 1
            if str(count).rstrip("0") == "1":
                warn(
                    "cannot %s %s: %s%s",
                    action,
                    subject,
                    cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}",
                    f" ({count} times so far)" if count > 1 else "",
                )


class LockFile(HeldFile):
    """A small file that is its own lock, between threads and processes alike.

    It is locked from a successful `try_lock` until `close`. The system releases the lock when its
    holder dies, or when other code closes our descriptor. A forked child neither holds nor releases
    its parent's locks.
    """

    locked = False

    def __init__(self, path: Path, *, create: bool = True) -> None:
        flags = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0)
        super().__init__(path, flags | (os.O_CREAT if create else 0))
        self.path = path

    def try_lock(self) -> bool:
        with contextlib.suppress(BlockingIOError, PermissionError):  # Someone else holds it.
            self._set_lock(True)
            self.locked = True
        return self.locked

    def contents(self) -> bytes:
        self.seek(0)
        return self.readall()

    def overwrite(self, data: bytes) -> None:
        self.seek(0)
        self.write(data)
        self.truncate()

    def close(self) -> None:
        try:
            if self.locked and self.descriptor.is_ours:
                # Closing is not enough while a child that is starting has a copy of the descriptor.
                self._set_lock(False)
        finally:
            super().close()

    def __del__(self) -> None:
        """Stay open: in a dropped cycle, this may come before the transaction is settled."""

    def _set_lock(self, held: bool) -> None:
        # Not the filelock package: importing some of its releases makes the host's `os.fork()`
        # raise whenever two threads fork at once.
        if sys.platform == "win32":
            import msvcrt

            self.seek(0)
            msvcrt.locking(self.fileno(), msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.flock(self, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


class LiveFolder:
    """The folder of an open transaction. Its marker stays locked until `keep` or `remove`."""

    def __init__(self, path: Path, faults: FaultLog) -> None:
        self.path = path
        with contextlib.ExitStack() as undo:
            undo.callback(_remove_emptied, path)
            self._marker = undo.enter_context(LockFile(path / MARKER))
            # Where locks do not work, the caps cannot take one either, and so drop nothing.
            with faults.attempt("lock", self._marker.path):
                self._marker.try_lock()
            self.record(format=_FORMAT, folder=path.name, pid=os.getpid())
            undo.pop_all()

    def record(self, **facts: object) -> None:
        self._marker.seek(0, os.SEEK_END)
        self._marker.write(f"{json.dumps(facts)}\n".encode())

    def keep(self) -> None:
        with self._marker:
            self.record(settled=True)

    def remove(self) -> None:
        with self._marker:
            _remove_artifacts(self.path)
            # Empty the marker, or once unlocked it would look like that of a dead process.
            self._marker.overwrite(b"")
        _remove_emptied(self.path)


class EndedFolder:
    """A transaction that was kept, or whose process died."""

    def __init__(self, path: Path, facts: dict[str, object]) -> None:
        self.path = path
        self.size = sum(map(_size, artifacts_in(path)))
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
        with LockFile(path / MARKER, create=False) as marker:
            # An empty marker is brand new. Leave the lock free for the process that made it.
            if not marker.seek(0, os.SEEK_END):
                return None
            if not marker.try_lock():
                raise StillLiveError
            facts: dict[str, object] = {}
            for line in marker.contents().splitlines():
                with contextlib.suppress(ValueError, TypeError):
                    facts |= json.loads(line)
        # A folder that somebody renamed or copied is theirs now.
        if facts.get("format") != _FORMAT or facts.get("folder") != path.name:
            return None
        return EndedFolder(path, facts)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None


def artifacts_in(path: Path) -> list[os.DirEntry[str]]:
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
    for entry in artifacts_in(path):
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


def artifact_name(
    position: int, label: str, extension: str, index: int | None, forked_pid: int | None
) -> str:
    """A name that sorts by `position`. A forked child counts on its own, so it adds its pid."""
    # A letter sorts after every digit, which keeps the order once four digits run out.
    name = f"{position:04}" if position < 10_000 else f"x{position:012}"
    if forked_pid is not None:
        name += f".{forked_pid}"
    name += f"-{sanitise(label, 100)}"
    if index is not None:
        name += f"-{sanitise(index, 20)}"
    return f"{name}.{sanitise(extension, 30).lstrip('.')}".rstrip(".")


def sanitise(text: object, length: int) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", str(text)[:length])
