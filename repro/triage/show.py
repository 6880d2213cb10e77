"""`repro show`: what a reproducer holds, without loading any pass or dialect."""

from typing import Literal

from repro.report.summary import summary
from repro.reproducer.reading import decode, parse_reproducer, read_bytes
from repro.system.outputs import PathLike


def show(path: PathLike, *, format: Literal["text", "json", "markdown", "ir"] = "text") -> str:
    """A summary for people or for scripts, a bug report, or the IR alone."""
    data, name = read_bytes(path)
    text = decode(data, name)
    return summary(parse_reproducer(text, name), len(data), text, format)
