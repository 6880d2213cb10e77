"""A log's lines, cleaned and kept in a temporary file, so that its size costs no memory."""

import functools
import io
import os
import re
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from typing import IO, Self

from repro.errors import ReproError
from repro.limits import MAX_FILE_BYTES

_COLOUR = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")
# Web pages indent with no-break spaces.
_INDENT = re.compile(r"[ \xa0]*+")
# What a constant's digits are made of. None of it can open or close a string or a region.
_DATA = re.compile(r"(?<![\w., +\[\]-])[\w., +\[\]-]{1024,}+", re.ASCII)
_KEPT_OF_DATA = 128
"""At each end of a run of data that is set aside, as it may begin with a logger's prefix."""
_PIECE = 1 << 16


class LogLines:
    """In a line, a short mark stands for each long run of data until `expand` puts that back."""

    def __init__(self, name: str) -> None:
        self.name = name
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

    def read(self, stream: IO[bytes]) -> Iterator[str]:
        """Take in the log, and yield each line as it comes."""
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
                    yield self._add("".join(pieces)[:-1])
                    pieces.clear()
            yield self._add("".join(pieces))
        finally:
            text.detach()

    def shorten(self, text: str) -> str:
        return _DATA.sub(self._set_aside, text) if len(text) > 1024 else text

    def is_shortened(self, text: str) -> bool:
        return self._secret in text

    def expand(self, text: str) -> Iterator[str]:
        position = 0
        for mark in self._mark.finditer(text) if self.is_shortened(text) else ():
            yield text[position : mark.start()]
            yield self._fetch(int(mark[1]), int(mark[2]))
            position = mark.end()
        yield text[position:]

    def _set_aside(self, run: re.Match[str]) -> str:
        data = run[0]
        if self.is_shortened(data):
            return data
        offset, size = self._store(data[_KEPT_OF_DATA:-_KEPT_OF_DATA])
        return f"{data[:_KEPT_OF_DATA]}{self._secret}x{offset}x{size}x{data[-_KEPT_OF_DATA:]}"

    def _add(self, line: str) -> str:
        if "\xa0" in line and (indent := _INDENT.match(line)):
            line = " " * indent.end() + line[indent.end() :]
        self._newest.append(line)
        self._newest_size += len(line) + 1
        if self._newest_size > _PIECE:
            self._starts.append(len(self))
            self._blocks.append(self._store("\n".join(self._newest)))
            self._newest, self._newest_size = [], 0
        return line

    def _store(self, text: str) -> tuple[int, int]:
        return self._file.seek(0, os.SEEK_END), self._file.write(text.encode())

    def _fetch(self, offset: int, size: int) -> str:
        self._file.seek(offset)
        return self._file.read(size).decode()

    def _read_block(self, number: int) -> list[str]:
        return self._fetch(*self._blocks[number]).split("\n")
