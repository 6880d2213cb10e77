"""Keep the dumper from failing or stalling its host: faults are logged, and waits are short."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from repro.system.descriptors import HeldFile
from repro.system.log import warn

_MOST_WAIT_SECONDS = 1.0
_POLL_SECONDS = 0.002
_OPEN_FLAGS = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0)


def _set_lock(file: HeldFile, held: bool) -> None:
    # Not the filelock package: importing some of its releases makes the host's `os.fork()` raise
    # whenever two threads fork at once.
    if sys.platform == "win32":
        import msvcrt

        file.seek(0)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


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


class LockFile:
    """A small file that is its own lock, between threads and processes alike.

    It is locked from a successful `try_lock` until `close`. The system releases the lock when its
    holder dies, or when other code closes our descriptor. A forked child neither holds nor releases
    its parent's locks.
    """

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        self.locked = False
        flags = _OPEN_FLAGS | (os.O_CREAT if create else 0)
        self._file = HeldFile(path, flags)

    def try_lock(self) -> bool:
        with contextlib.suppress(BlockingIOError, PermissionError):  # Someone else holds it.
            _set_lock(self._file, True)
            self.locked = True
        return self.locked

    def is_empty(self) -> bool:
        return self._file.seek(0, os.SEEK_END) == 0

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.readall()

    def append(self, data: bytes) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(data)

    def overwrite(self, data: bytes) -> None:
        self._file.seek(0)
        self._file.write(data)
        self._file.truncate()

    def close(self) -> None:
        try:
            if self.locked and self._file.descriptor.is_ours:
                # Closing is not enough while a child that is starting has a copy of the descriptor.
                _set_lock(self._file, False)
        finally:
            self._file.close()


class LockWaiter:
    """Waits briefly for a lock. After a timeout it stops waiting, until it gets the lock again."""

    def __init__(self, faults: FaultLog) -> None:
        self._faults = faults
        self._stuck = False

    def acquire(self, file: LockFile) -> bool:
        deadline = time.monotonic() + (0 if self._stuck else _MOST_WAIT_SECONDS)
        with self._faults.attempt("lock", file.path):
            while not file.try_lock() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            self._stuck = not file.locked
            if self._stuck:
                self._faults.report("lock", file.path, "it is still held; going on without it")
        return file.locked
