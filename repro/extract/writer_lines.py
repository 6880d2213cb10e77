"""The lines that one writer put in a log, without the prefix that its logger gave them."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from repro.extract.log_lines import LogLines

Numbered = tuple[int, str]
"""A line after its index in the log."""

# A writer has finished once the others have written this many lines and reproducers without it.
# Otherwise a wrong guess at a prefix would cost a search of the whole log, for each reproducer.
_MOST_LINES_OF_OTHERS = 2000
_MOST_REPRODUCERS_OF_OTHERS = 4


@dataclass(frozen=True)
class WriterLines:
    log: LogLines
    prefix: re.Pattern[str] | None
    """None if every line is the writer's as it stands."""
    anchors: Container[int]
    """The lines that hold the start of a trailer, or an old reproducer's header."""

    def at(self, index: int) -> str | None:
        line = self.log[index]
        if self.prefix is None:
            return line
        found = self.prefix.match(line)
        return line[found.end() :] if found else None

    def after(self, index: int) -> Iterator[Numbered]:
        return self.among(range(index + 1, len(self.log)))

    def before(self, index: int) -> Iterator[Numbered]:
        """The nearest first."""
        return self.among(range(index - 1, -1, -1))

    def among(self, indices: range) -> Iterator[Numbered]:
        lines = reproducers = 0
        for index in indices:
            if (line := self.at(index)) is not None:
                lines = reproducers = 0
                yield index, line
                continue
            lines, reproducers = lines + 1, reproducers + (index in self.anchors)
            if lines > _MOST_LINES_OF_OTHERS and reproducers > _MOST_REPRODUCERS_OF_OTHERS:
                return
