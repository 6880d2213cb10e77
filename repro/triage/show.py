"""`repro show`: what a reproducer holds, without loading any pass or dialect."""

import os
from typing import Literal

from repro.report.summary import summary
from repro.reproducer.reading import parse_reproducer, read_long_text
from repro.system.outputs import PathLike


def show(path: PathLike, *, format: Literal["text", "json", "markdown", "ir"] = "text") -> str:
    """A summary for people or for scripts, a bug report, or the IR alone."""
    text, name = read_long_text(path)
    size = os.path.getsize(name) if os.path.isfile(name) else text.size
    return summary(parse_reproducer(text, name), size, text, format)
