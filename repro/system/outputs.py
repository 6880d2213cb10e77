"""Checks on the files that the commands write."""

import os

from repro.errors import ReproError
from repro.long_text import Chunks
from repro.system.destination import cannot_write, deliver

PathLike = str | os.PathLike[str]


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
    try:
        deliver(text, output)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(output, error) from error
