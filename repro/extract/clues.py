"""What a log says about a failure: the assertion or error, and the pass that was running."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile

from repro.display import shorten
from repro.extract.writer_lines import Numbered, WriterLines
from repro.failure.tool_output import diagnostic, is_caret, last_words

MAY_BE_CLUE = re.compile(
    r"error: |Assertion |LLVM ERROR: |UNREACHABLE|SUMMARY: |Pipeline failed while|Stack dump"
    r"|Program arguments: "
)

_FAILED_PASS = re.compile(
    r"Pipeline failed while executing (.*?)(?:: reproducer gen|: failed to|$)"
)
_ANNOUNCEMENT = "Failures have been detected while processing"
_WITHOUT_PLACE = re.compile(r"LLVM ERROR: |UNREACHABLE|SUMMARY: ")
_MOST_LOOKED_AT = 200


class Clues:
    def __init__(self, lines: WriterLines, places: Sequence[int]) -> None:
        """`places` are the indices of the lines that match `MAY_BE_CLUE`."""
        self._lines, self._places = lines, places

    def around(self, first: int, anchor: int, anchors: Sequence[int]) -> list[str]:
        """For the reproducer that starts at `first`. `anchors` are those of all in the log."""
        here = bisect_left(anchors, anchor)
        previous = self._own_anchor(anchors, range(here - 1, -1, -1), -1)
        following = self._own_anchor(anchors, range(here + 1, len(anchors)), len(self._lines.log))
        before, after = list(self.before(first, previous)), list(self._after(anchor, following))
        cause = self.cause_among(before)
        if cause is None and following == len(self._lines.log):
            cause = self.cause_among(after[::-1])
        # MLIR names the pass after the reproducer, unless a script prints the file later.
        is_named_first = any(_FAILED_PASS.search(line) for _, line in self.before(anchors[0], -1))
        notes = (_FAILED_PASS.search(line) for _, line in (before if is_named_first else after))
        passes = [f"failed in {note[1].strip('[]')}" for note in notes if note][:1]
        return [shorten(text, lines=1, width=2000) for text in (*passes, *(cause or ())[1:])]

    def before(self, index: int, stop: int = -1) -> Iterator[Numbered]:
        """The nearest first."""
        end = bisect_left(self._places, index)
        places = self._places[max(0, end - _MOST_LOOKED_AT) : end][::-1]
        return self._own(takewhile(lambda at: at > stop, places))

    def cause_among(self, backwards: Sequence[Numbered]) -> tuple[int, str] | None:
        """The last assertion or the like, or else the last error."""
        for at, line in backwards:
            start = found.start() if (found := _WITHOUT_PLACE.search(line)) else 0
            if words := last_words(line.lstrip()) or (
                not diagnostic(line) and '"' not in line[:start] and last_words(line[start:])
            ):
                return at, words
        for at, line in backwards:
            severity, message = diagnostic(line.lstrip()) or (None, "")
            if severity == "error" and _ANNOUNCEMENT not in message:
                return at, f"error: {message}"
        return None

    def _after(self, index: int, stop: int) -> Iterator[Numbered]:
        start = bisect_left(self._places, index + 1)
        places = self._places[start : start + _MOST_LOOKED_AT]
        return self._own(takewhile(lambda at: at < stop, places))

    def _own(self, places: Iterator[int]) -> Iterator[Numbered]:
        for at in places:
            is_echo = at + 1 < len(self._lines.log) and is_caret(self._lines.at(at + 1) or "")
            if not is_echo and (line := self._lines.at(at)) is not None:
                yield at, line

    def _own_anchor(self, anchors: Sequence[int], order: range, default: int) -> int:
        nearby = (anchors[index] for index in order[:_MOST_LOOKED_AT])
        return next((at for at in nearby if self._lines.at(at) is not None), default)
