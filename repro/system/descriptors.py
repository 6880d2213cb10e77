"""Descriptors that we hold while other people's code runs, which may close them or fork.

After `os.closerange`, the number of a descriptor of ours may come to mean a file of the host's.
"""

import contextlib
import errno
import io
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from types import MethodType

_open: set["Descriptor"] = set()
_fork_callbacks: list[weakref.ref[Callable[[], None]]] = []


class Descriptor:
    """Owns a descriptor, which counts as ours only while it is the same file in this process."""

    def __init__(self, number: int) -> None:
        self._number, self._pid = _out_of_the_way(number), os.getpid()
        self._file = os.fstat(self._number)
        _open.add(self)

    @property
    def is_ours(self) -> bool:
        return self._pid == os.getpid() and self._is_open()

    def fileno(self) -> int:
        if not self.is_ours:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        return self._number

    def close(self) -> None:
        is_open = self._is_open()
        _open.discard(self)
        if is_open:
            os.close(self._number)

    def _is_open(self) -> bool:
        try:
            return self in _open and os.path.samestat(os.fstat(self._number), self._file)
        except OSError:
            return False


class HeldFile(io.RawIOBase):
    """An unbuffered file that is opened again if someone else has closed its descriptor."""

    def __init__(self, path: Path, flags: int) -> None:
        """`flags` are for `os.open`."""
        flags |= getattr(os, "O_BINARY", 0)
        self._path, self._flags = path.absolute(), flags & ~os.O_CREAT
        self.descriptor = Descriptor(os.open(path, flags, 0o666))

    def fileno(self) -> int:
        if not (self.descriptor.is_ours or self.closed):
            self.descriptor.close()
            self.descriptor = Descriptor(os.open(self._path, self._flags))
        return self.descriptor.fileno()

    def read(self, size: int = -1) -> bytes:
        return self.readall() if size < 0 else os.read(self.fileno(), size)

    def write(self, data: bytes) -> int:  # type: ignore[override]
        """Unlike other raw files, this never writes only a part."""
        write_all(self.fileno(), data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return os.lseek(self.fileno(), offset, whence)

    def truncate(self, size: int | None = None) -> int:
        os.ftruncate(self.fileno(), size := self.tell() if size is None else size)
        return size

    def close(self) -> None:
        super().close()
        if hasattr(self, "descriptor"):  # Python also closes a file that failed to open.
            self.descriptor.close()


def write_all(number: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(number, rest) :]


def _out_of_the_way(number: int) -> int:
    """Move a descriptor to a high number, which a new file is unlikely to be given later."""
    if sys.platform == "win32":
        return number
    import fcntl

    try:
        lowest = min(os.sysconf("SC_OPEN_MAX"), 1024) * 3 // 4
        moved = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, lowest)
    except OSError:
        return number
    os.close(number)
    return moved


def after_fork(callback: Callable[[], None]) -> None:
    """Call this function or method in each forked child. It is held weakly, so give no lambda.

    `os.register_at_fork` holds a callback, and so its module, until the very end of the process.
    If that module imports `typing`, whose caches hold xDSL's classes, those outlive Python's usual
    clean-up, and the exit is slower. For the same reason, this module must not import `typing`.
    """
    is_method = isinstance(callback, MethodType)
    _fork_callbacks.append(weakref.WeakMethod(callback) if is_method else weakref.ref(callback))


def _in_forked_child() -> None:
    # The child must not keep its parent's locks held and pipes open.
    for descriptor in list(_open):
        with contextlib.suppress(OSError):
            descriptor.close()
    for reference in _fork_callbacks:
        if callback := reference():
            callback()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_forked_child)
