"""`repro extract`: take reproducers out of a pasted log."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from repro.reproducer.logs.lines import LogLines
from repro.reproducer.logs.log import Log
from repro.system.files import PathLike, numbered, refuse_to_overwrite, write_output
from repro.system.literals import SPLIT_MARKER
from repro.system.long_text import Chunks


def extract(log: PathLike, output: PathLike) -> list[Path]:
    """Write each reproducer in `log` to `output`, numbered if there are several.

    A reproducer that is beyond repair is logged as a warning, or raised if there is no other.
    """
    with (
        nullcontext(sys.stdin.buffer) if log == "-" else open(log, "rb") as stream,
        LogLines("<stdin>" if log == "-" else os.fspath(log)) as lines,
    ):
        found = Log(lines, stream).reproducers()
        target = os.fspath(output)
        paths = [numbered(target, n + 1) if len(found) > 1 else target for n in range(len(found))]
        for path in paths:
            refuse_to_overwrite(log, path)
        for number, (path, reproducer) in enumerate(zip(paths, found, strict=True)):
            if number and path == "-":
                write_output(f"{SPLIT_MARKER}\n", path)
            write_output(Chunks(partial(reproducer.chunks, lines)), path)
    return [Path(path) for path in paths]
