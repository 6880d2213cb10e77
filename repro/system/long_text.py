"""Text whose long hexadecimal literals are kept beside it, so that a model's weights are neither
copied nor scanned on their way to a file or from one.
"""

import io
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import itemgetter

from repro.system.fields import Frozen

SHORTEST_CUT = 1024
"""A literal of fewer characters stays in the text."""

CHUNK = 1 << 18

# A dense constant, or a blob in the closing block.
_LONG_LITERAL = rf'"(?:(?<=dense<")|(?<=: "))(?=0x[0-9A-Fa-f]{{{SHORTEST_CUT}}})'
_LONGEST_START = SHORTEST_CUT + len('dense<"0x')

Hex = str | bytes
"""What stands between the quotes of `"0x..."`: those characters, or the bytes that they spell."""


class LongText(Frozen):
    """A text in two parts: its long hexadecimal literals, and all the rest."""

    skeleton: str
    """The text, with `""` for each literal that was cut out."""
    cuts: tuple[tuple[int, Hex], ...] = ()
    """Each literal after its offset in the skeleton, in order."""

    @staticmethod
    def of(text: "str | LongText") -> "LongText":
        return LongText(text) if isinstance(text, str) else text

    @staticmethod
    def join(parts: "Iterable[str | LongText]") -> "LongText":
        skeletons, size = [], 0
        cuts: list[tuple[int, Hex]] = []
        for part in map(LongText.of, parts):
            cuts += [(size + offset, literal) for offset, literal in part.cuts]
            skeletons.append(part.skeleton)
            size += len(part.skeleton)
        return LongText("".join(skeletons), tuple(cuts))

    @staticmethod
    def gather(chunks: Iterator[str]) -> "LongText":
        """Cuts the literals out as the text goes by, so that it is held only once."""
        parts: list[str | LongText] = []
        text, position = "", 0

        def up_to_quote() -> Iterator[str]:
            nonlocal text, position
            while text and (end := text.find('"', position)) < 0:
                yield text[position:]
                text, position = next(chunks, ""), 0
            if text:
                yield text[position:end]
                position = end

        for chunk in chunks:
            text, position = text + chunk, 0
            while found := re.compile(_LONG_LITERAL).search(text, position):
                parts.append(text[position : found.end()])
                position = found.end()
                literal = joined(up_to_quote())
                is_cut = bool(text) and is_long_hex(literal)
                parts.append(LongText("", ((0, literal),)) if is_cut else literal)
            # The start of a literal may straddle two chunks.
            kept = max(position, len(text) - _LONGEST_START)
            parts.append(text[position:kept])
            text = text[kept:]
        return LongText.join([*parts, text])

    @property
    def size(self) -> int:
        """Of the whole text, in characters."""
        sizes = (len(cut) if isinstance(cut, str) else 2 + 2 * len(cut) for _, cut in self.cuts)
        return len(self.skeleton) + sum(sizes)

    def between(self, start: int, end: int) -> "LongText":
        """By offsets in the skeleton."""
        first, last = (bisect_left(self.cuts, at, key=itemgetter(0)) for at in (start, end))
        cuts = tuple((at - start, literal) for at, literal in self.cuts[first:last])
        return LongText(self.skeleton[start:end], cuts)

    def chunks(self) -> Iterator[str]:
        """The whole text, a little at a time."""
        position = 0
        for offset, literal in self.cuts:
            yield self.skeleton[position:offset]
            if isinstance(literal, str):
                yield from _chunks(literal)
            else:
                yield "0x"
                for start in range(0, len(literal), CHUNK):
                    yield literal[start : start + CHUNK].hex().upper()
            position = offset
        yield self.skeleton[position:]

    def __str__(self) -> str:
        return joined(self.chunks())


class Chunks(Frozen):
    """Text that is made a little at a time, each time that it is written."""

    chunks: Callable[[], Iterable[str]]


class Cutter:
    """For building text out of strings: a mark stands for each long literal until the end."""

    def __init__(self) -> None:
        self._mark = os.urandom(8).hex()
        self._literals: list[Hex] = []

    def quoted(self, literal: Hex) -> str:
        self._literals.append(literal)
        return f'"{self._mark}{len(self._literals) - 1}{self._mark}"'

    def finish(self, text: str) -> LongText:
        if not self._literals:
            return LongText(text)
        pieces = text.split(self._mark)
        return LongText.join(
            LongText("", ((0, self._literals[int(piece)]),)) if index % 2 else piece
            for index, piece in enumerate(pieces)
        )


def joined(chunks: Iterable[str]) -> str:
    """`str.join` would need twice the memory, but CPython grows a string in place.

    Under a debugger it copies instead, so the string grows by a share of its length each time.
    """
    text, batch, size = "", [], 0
    for chunk in chain(chunks, [None]):
        if chunk is not None:
            batch.append(chunk)
            size += len(chunk)
        if chunk is None or size > len(text) // 16:
            text += "".join(batch)
            batch, size = [], 0
    return text


def is_long_hex(text: str) -> bool:
    """Whether `text` is worth cutting out, and needs no escape."""
    is_long = len(text) >= SHORTEST_CUT and text.startswith("0x") and text.isascii()
    return is_long and all(chunk.encode().isalnum() for chunk in _chunks(text))


def bytes_of(literal: Hex) -> bytes:
    """Raises ValueError unless it is pairs of hexadecimal digits."""
    if isinstance(literal, bytes):
        return literal
    data = io.BytesIO()
    for at in range(2, len(literal), CHUNK):
        data.write(bytes.fromhex(literal[at : at + CHUNK]))
    return data.getvalue()


def _chunks(text: str) -> Iterator[str]:
    return (text[at : at + CHUNK] for at in range(0, len(text), CHUNK))
