"""Guess what a logger put before each line, from the prefix of one line."""

import re
from collections.abc import Iterator

# No part gives back what it has matched, so a line that does not fit fails in linear time.
_CLOCK = r"(?<!\d)(?>\d++(?:[-:.,/T]\d++)++|\d++(?= ?m?s\b))"
_NUMBER = r"\d++"
_WORD = r"[\w.]++"


def prefix_patterns(prefix: str, *, has_rivals: bool) -> Iterator[re.Pattern[str]]:
    """The likeliest first. `has_rivals` means that other workers wrote reproducers to this log.

    Clock times vary from line to line. Other words may too, or may name the worker.
    """
    stem = prefix.rstrip()
    guesses = [_CLOCK, _NUMBER, _WORD] if re.search(r"\d", stem) else [_CLOCK]
    for varying in guesses if has_rivals else reversed(guesses):
        parts = re.split(varying, stem.lstrip())
        fixed = (r"\s++".join(map(re.escape, re.split(r"\s+", part))) for part in parts)
        body = rf"\s*+{varying}".join(fixed).replace(r"\s++\s*+", r"\s++")
        yield re.compile(rf"\s*+{body}\s{{0,{len(prefix) - len(stem)}}}")


def without_clock(prefix: str) -> str:
    return re.sub(_CLOCK, "", prefix).strip()
