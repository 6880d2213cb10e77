"""Write a file so that it appears whole or not at all, even if the process is killed."""

import contextlib
import os
import stat
from pathlib import Path
from typing import IO

from repro.long_text import Chunks, LongText

_DESCRIPTOR_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")


def is_special(path: Path) -> bool:
    """Whether `path` is a device, a pipe or the like, which a rename would destroy."""
    try:
        # /dev/stdout and /dev/fd/1 may lead to a regular file that the shell has open.
        return not stat.S_ISREG(path.stat().st_mode) or str(path.parent) in _DESCRIPTOR_FOLDERS
    except OSError:
        return False


def write_atomically(path: Path, data: bytes | LongText | Chunks) -> None:
    """Replace `path` by `data`. Its folder must exist. A symbolic link is written through."""
    if is_special(path):
        with path.open("ab") as stream:
            _write(stream, data)
        return
    target = Path(os.path.realpath(path))
    staged = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        if not _stage_unnamed(staged, data):
            with staged.open("wb") as stream:
                _write(stream, data)
        with contextlib.suppress(FileNotFoundError):
            staged.chmod(stat.S_IMODE(target.stat().st_mode))
        staged.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            staged.unlink()
        raise


def _write(stream: IO[bytes], data: bytes | LongText | Chunks) -> None:
    stream.writelines([data] if isinstance(data, bytes) else map(str.encode, data.chunks()))


def _stage_unnamed(staged: Path, data: bytes | LongText | Chunks) -> bool:
    """On Linux, name the file only once it is full, so that a kill leaves no torn temporary."""
    if not hasattr(os, "O_TMPFILE"):
        return False
    try:
        descriptor = os.open(staged.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return False
    with open(descriptor, "wb") as stream:
        _write(stream, data)
        stream.flush()
        try:
            # Any src_dir_fd makes Python call linkat, which can follow the /proc link.
            os.link(f"/proc/self/fd/{descriptor}", staged, src_dir_fd=descriptor)
        except OSError:
            return False
    return True
