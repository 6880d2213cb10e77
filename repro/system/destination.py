"""Where a reproducer goes: a path, standard output, or a stream that a function opens."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

from repro.errors import ReproError
from repro.literals import escape_controls
from repro.long_text import Chunks, LongText
from repro.system.atomic import is_special, write_atomically

Destination: TypeAlias = (
    str | os.PathLike[str] | Callable[[], IO[str] | AbstractContextManager[IO[str]]]
)


def path_of(destination: Destination) -> Path | None:
    if callable(destination) or destination == "-":
        return None
    return Path(destination)


def name_of(destination: Destination) -> str:
    if callable(destination):
        return "the stream given by the host"
    return "standard output" if destination == "-" else os.fspath(destination)


def deliver(text: str | LongText | Chunks, destination: Destination) -> None:
    """A stream on a named file is closed. Any other may be one that the host still needs."""
    path, text = path_of(destination), LongText(text) if isinstance(text, str) else text
    if destination == "-" or (path is not None and is_special(path)):
        raw = text  # It may lead to a terminal.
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


def cannot_write(path: str | os.PathLike[str], error: OSError) -> ReproError:
    return ReproError(f"cannot write '{path}': {os_cause(error)}")


def os_cause(error: BaseException) -> str:
    """Without the file name, which may be that of a temporary file."""
    if isinstance(error, FileExistsError):
        return f"'{error.filename}' is not a folder"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"{type(error).__name__}: {error}"
