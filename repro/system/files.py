"""Write files: atomically, to any kind of destination, or ahead of the work that they record."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

from repro.errors import ReproError, os_cause
from repro.system.literals import escape_controls
from repro.system.long_text import Chunks, LongText

PathLike: TypeAlias = str | os.PathLike[str]
Destination: TypeAlias = PathLike | Callable[[], IO[str] | AbstractContextManager[IO[str]]]
"""A path, `-` for standard output, or a function that opens a text stream."""

_DESCRIPTOR_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")
_PENDING_ATTEMPTS = 3
_MOST_STEM_BYTES = 200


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


def path_of(destination: Destination) -> Path | None:
    if callable(destination) or destination == "-":
        return None
    return Path(destination)


def name_of(destination: Destination) -> str:
    if callable(destination):
        return "the stream given by the host"
    return "standard output" if destination == "-" else os.fspath(destination)


def deliver(text: str | LongText | Chunks, destination: Destination) -> None:
    """Write `text`. Of streams, only one on a named file is closed: the host may need others."""
    path, text = path_of(destination), LongText(text) if isinstance(text, str) else text
    if destination == "-" or (path is not None and is_special(path)):
        raw = text  # The destination may be a terminal, which would obey control characters.
        text = Chunks(lambda: map(escape_controls, raw.chunks()))
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text)
        return
    opened: Any = destination() if callable(destination) else sys.stdout
    is_file = isinstance(opened, io.TextIOWrapper) and os.path.isfile(
        str(getattr(opened, "name", ""))
    )
    ours_to_close = (is_file and opened is not sys.stdout) or not hasattr(opened, "write")
    with opened if ours_to_close else nullcontext(opened) as stream:
        for chunk in text.chunks():
            stream.write(chunk)
        stream.flush()


def numbered(path: str, number: int) -> str:
    """`crash.mlir` becomes `crash.2.mlir`."""
    stem, extension = os.path.splitext(path)
    return path if path == "-" or is_special(Path(path)) else f"{stem}.{number}{extension}"


def cannot_write(path: PathLike, error: OSError) -> ReproError:
    return ReproError(f"cannot write '{path}': {os_cause(error)}")


def refuse_to_overwrite(source: PathLike, output: PathLike) -> None:
    try:
        is_same = os.path.samestat(os.stat(0 if source == "-" else source), os.stat(output))
    except OSError:
        return
    if is_same and os.path.isfile(output):
        raise ReproError(
            f"'{output}' is the input, which is never overwritten; choose another name"
        )


def write_output(text: str | Chunks, output: PathLike) -> None:
    """`deliver` for a command's `-o`, where a failure is an error for the user."""
    try:
        deliver(text, output)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(output, error) from error


class PendingFile:
    """`<stem>.pending-<unique>.mlir` beside a destination. It appears whole, and then grows."""

    def __init__(self, destination: Path, data: bytes | LongText) -> None:
        stem = os.fsdecode(os.fsencode(destination.stem)[:_MOST_STEM_BYTES])
        name = f"{stem}.pending-{os.getpid()}-{os.urandom(4).hex()}.mlir"
        self.path = destination.absolute().with_name(name)
        self._made_folders: list[Path] = []
        for attempts_left in reversed(range(_PENDING_ATTEMPTS)):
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
