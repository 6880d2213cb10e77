"""`--summary FILE`: a Markdown section for a CI job's summary, from `triage` and `repro run`.

All text from a reproducer goes inside fences, where Markdown and HTML leave it alone.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from repro.display import labelled, one_line, printable, shorten
from repro.system.files import PathLike, cannot_write, is_special, write_atomically

# GitHub drops a step's summary that is over 1 MiB.
_MOST_BUGS = 50
_MOST_NAMES = 5


class Bug(NamedTuple):
    """One entry of a summary: all the files that have one signature."""

    signature: str
    cause: str
    made_by: Sequence[str]
    """The tests or commands that made its files."""
    command: str
    """What to run next."""
    rows: Sequence[tuple[str, str]] = ()
    """Anything more to say, as labels and texts."""


def append_summary(path: PathLike, title: str, bugs: Sequence[Bug], details: str = "") -> None:
    """`title` is Markdown, so it must hold no text of the user's. `details` may.

    This imports filelock, which makes forking from threads unsafe. Call it last, never in a host.
    """
    parts = [f"### {title}"]
    for number, bug in enumerate(bugs[:_MOST_BUGS], 1):
        rows = [("signature", one_line(bug.signature)), ("cause", bug.cause)]
        rows += [*made_by_rows(bug.made_by), *bug.rows]
        text = labelled(((label, shorten(text, lines=8)) for label, text in rows), indent="")
        parts += [f"#### Bug {number}", fenced(text, "text"), fenced(printable(bug.command), "sh")]
    if len(bugs) > _MOST_BUGS:
        parts.append(f"And {len(bugs) - _MOST_BUGS:,} more, which the job's log lists.")
    if details:
        parts.append(fenced(shorten(printable(details), lines=40, width=2000), "text"))
    # The first line end closes whatever another program left unfinished in the file.
    section = "\n" + "\n\n".join(parts) + "\n"
    if path == "-":
        sys.stdout.write(section)
        return
    try:
        _append(Path(path), section.encode())
    except OSError as error:
        raise cannot_write(os.fspath(path), error) from error


def _append(path: Path, data: bytes) -> None:
    if is_special(path):
        write_atomically(path, data)  # To a device or a pipe, that appends.
        return
    from filelock import FileLock

    # Parallel jobs may share the file, on a network disk where appending is not atomic.
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")), path.open("ab") as stream:
        stream.write(data)


def made_by_rows(made_by: Iterable[str]) -> list[tuple[str, str]]:
    """The row that names the first few tests or commands, if any are known."""
    names = [one_line(name) for name in dict.fromkeys(made_by) if name]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES:,} more"]
    return [("made by", "\n".join(names))] if names else []


def fenced(text: str, language: str) -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
