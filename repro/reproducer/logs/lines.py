"""A log's lines: cleaned, kept in a temporary file, and read back without a logger's prefix."""

import functools
import io
import os
import re
import tempfile
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Self

from repro.errors import ReproError
from repro.limits import MAX_FILE_BYTES
from repro.reproducer.failure.tool_output import CARET, DUMP_MARK

_LANDMARK = re.compile(r"\{-#\s*+(?:$|\w+_resources)|// configuration: ++--?pass-pipeline=")
_MAY_BE_CLUE = re.compile(
    r"error: |Assertion |LLVM ERROR: |UNREACHABLE|SUMMARY: |Pipeline failed while|Stack dump"
    r"|Program arguments: "
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")
# Web pages indent with no-break spaces.
_INDENT = re.compile(r"[ \xa0]*+")
# What a constant's digits are made of. None of it can open or close a string or a region.
_DATA = re.compile(r"(?<![\w., +\[\]-])[\w., +\[\]-]{1024,}+", re.ASCII)
_KEPT_OF_DATA = 128
"""Characters left in place at each end of a run of data, which may begin with a logger's prefix."""
_PIECE = 1 << 16


class LogLines:
    """All the lines of a log, without colours, in a temporary file so that a log may be huge.

    In a line, a short mark stands for each long run of data until `expand` puts that back.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.landmarks: dict[int, int] = {}
        """For the index of each landmark, the column at which its trailer or header starts."""
        self.headers = array("L")
        """The indices of the lines that head an IR dump."""
        self.clues = array("L")
        """The indices of the lines that may say which pass failed, or why."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._blocks: list[tuple[int, int]] = []
        self._starts = [0]
        """The index of each block's first line. The last block is `_newest`, not yet stored."""
        self._newest: list[str] = []
        self._newest_size = 0
        self._block = functools.lru_cache(maxsize=4)(self._read_block)
        self._secret = os.urandom(8).hex()
        self._mark = re.compile(rf"{self._secret}x(\d+)x(\d+)x")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._starts[-1] + len(self._newest)

    def __getitem__(self, index: int) -> str:
        block = bisect_right(self._starts, index) - 1
        lines = self._newest if block == len(self._blocks) else self._block(block)
        return lines[index - self._starts[block]]

    def read(self, stream: IO[bytes]) -> None:
        """Take in the log, and note the lines that matter."""
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        pieces: list[str] = []
        size = 0
        try:
            while piece := text.readline(_PIECE):
                if (size := size + len(piece)) > MAX_FILE_BYTES:
                    most = f"{MAX_FILE_BYTES >> 30} GiB"
                    raise ReproError(f"{self.name} is larger than {most}, the limit")
                pieces.append(self.shorten(_COLOUR.sub("", piece) if "\x1b" in piece else piece))
                if piece[-1] == "\n":
                    self._add("".join(pieces)[:-1])
                    pieces.clear()
            self._add("".join(pieces))
        finally:
            text.detach()

    def shorten(self, text: str) -> str:
        """`text` with a mark in place of each long run of data."""
        return _DATA.sub(self._set_aside, text) if len(text) > 1024 else text

    def expand(self, text: str) -> Iterator[str]:
        position = 0
        for mark in self._mark.finditer(text) if self._secret in text else ():
            yield text[position : mark.start()]
            yield self._fetch(int(mark[1]), int(mark[2]))
            position = mark.end()
        yield text[position:]

    def _set_aside(self, run: re.Match[str]) -> str:
        data = run[0]
        if self._secret in data:
            return data
        offset, size = self._store(data[_KEPT_OF_DATA:-_KEPT_OF_DATA])
        return f"{data[:_KEPT_OF_DATA]}{self._secret}x{offset}x{size}x{data[-_KEPT_OF_DATA:]}"

    def _add(self, line: str) -> None:
        if "\xa0" in line and (indent := _INDENT.match(line)):
            line = " " * indent.end() + line[indent.end() :]
        if ("{-#" in line or "// configuration" in line) and (found := _LANDMARK.search(line)):
            self.landmarks[len(self)] = found.start()
        elif DUMP_MARK in line:
            self.headers.append(len(self))
        elif (":" in line or "UNREACHABLE" in line) and _MAY_BE_CLUE.search(line):
            self.clues.append(len(self))
        self._newest.append(line)
        self._newest_size += len(line) + 1
        if self._newest_size > _PIECE:
            self._starts.append(len(self))
            self._blocks.append(self._store("\n".join(self._newest)))
            self._newest, self._newest_size = [], 0

    def _store(self, text: str) -> tuple[int, int]:
        return self._file.seek(0, os.SEEK_END), self._file.write(text.encode())

    def _fetch(self, offset: int, size: int) -> str:
        self._file.seek(offset)
        return self._file.read(size).decode()

    def _read_block(self, number: int) -> list[str]:
        return self._fetch(*self._blocks[number]).split("\n")


# These never backtrack, so a line that does not match fails in linear time.
_CLOCK = r"(?<!\d)(?>\d++(?:[-:.,/T]\d++)++|\d++(?= ?m?s\b))"
_NUMBER = r"\d++"
_WORD = r"[\w.]++"


def prefix_patterns(prefix: str, *, has_many_writers: bool) -> Iterator[re.Pattern[str]]:
    """Guesses at what a logger puts before each line, given one `prefix`. The likeliest first.

    Clock times vary from line to line. Other words may vary too, or may name the writer, so with
    many writers the strictest guess comes first.
    """
    stem = prefix.rstrip()
    guesses = [_CLOCK, _NUMBER, _WORD] if re.search(r"\d", stem) else [_CLOCK]
    for varying in guesses if has_many_writers else reversed(guesses):
        parts = re.split(varying, stem.lstrip())
        fixed = (r"\s++".join(map(re.escape, re.split(r"\s+", part))) for part in parts)
        body = rf"\s*+{varying}".join(fixed).replace(r"\s++\s*+", r"\s++")
        yield re.compile(rf"\s*+{body}\s{{0,{len(prefix) - len(stem)}}}")


def without_clock(prefix: str) -> str:
    return re.sub(_CLOCK, "", prefix).strip()


Numbered = tuple[int, str]
"""A line's index in the log, and its text."""

# A writer has finished once the others have written this many lines and reproducers without it.
# Otherwise a wrong guess at a prefix would cost a search of the whole log, for each reproducer.
_MOST_LINES_OF_OTHERS = 2000
_MOST_REPRODUCERS_OF_OTHERS = 4
_MOST_LOOKED_AT = 200


@dataclass(frozen=True)
class WriterLines:
    """The lines of one writer: those that start with `prefix`, given without it."""

    log: LogLines
    prefix: re.Pattern[str] | None
    """None if every line is the writer's as it stands."""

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
            lines, reproducers = lines + 1, reproducers + (index in self.log.landmarks)
            if lines > _MOST_LINES_OF_OTHERS and reproducers > _MOST_REPRODUCERS_OF_OTHERS:
                return

    def nearest(self, places: Sequence[int], span: range) -> Iterator[Numbered]:
        """The writer's lines among the first `places` that `span` comes to, in either direction."""
        low, high = (span.start, span.stop) if span.step > 0 else (span.stop + 1, span.start + 1)
        within = range(bisect_left(places, low), bisect_left(places, high))[:: span.step]
        for number in within[:_MOST_LOOKED_AT]:
            if (line := self.at(places[number])) is not None:
                yield places[number], line

    def clues(self, span: range) -> list[Numbered]:
        """Without the lines of source that a diagnostic quotes."""
        return [
            (at, line)
            for at, line in self.nearest(self.log.clues, span)
            if not (at + 1 < len(self.log) and CARET.match(self.at(at + 1) or ""))
        ]
