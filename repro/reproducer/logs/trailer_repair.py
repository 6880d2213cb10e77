"""Mend a `{-# ... #-}` block that a terminal has wrapped or a log has cut short."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

from repro.errors import ReproError
from repro.reproducer.trailer import CutOffError, format_trailer, split_trailers
from repro.system.literals import STRING

_STRING_OR_END = re.compile(rf'{STRING}|//.*+|(?P<end>#-\}})|(?P<unclosed>")')
_PIPELINE = re.compile(r'\s*+"?pipeline"?\s*+:\s*+"')
_BLOCK_LINE = re.compile(r'\s*+(#-\}|//|["},]|\{(?!-#)|[\w.]++\s*+:\s*+(["{]|true|false|$)|$)')
_NEXT_OPTION = re.compile(r"[A-Za-z][\w-]*+=")
_OUTER_ANCHOR = "builtin.module("
_PIECES_AT_ONCE = 1000
_JOINED = "joined a string that was broken across lines"

Shorten = Callable[[str], str]
"""Puts short marks in place of the data in a long text: see `LogLines.shorten`."""


def repair_trailer(lines: Iterator[str], shorten: Shorten, remarks: list[str]) -> str:
    """The mended block that `lines` begin with. Each repair is noted in `remarks`."""
    block, is_closed = _join_strings(lines, shorten, remarks)
    text = "\n".join(block) + "\n"
    try:
        split_trailers(text, "the block")
    except CutOffError as error:
        groups = error.complete.get("external_resources", {})
        if "pipeline" not in groups.get("mlir_reproducer", {}):
            raise ReproError("the log is cut off before the end of the pipeline") from None
        remarks.append("the closing block is cut off; kept the entries that were complete")
        groups = {name: group for name, group in groups.items() if group}
        return format_trailer(error.complete | {"external_resources": groups})
    ours = takewhile(lambda line: is_closed and line.lstrip().startswith("// xdsl-repro:"), lines)
    return "\n" + text + "".join(f"{line.strip()}\n" for line in ours)


def _join_strings(
    lines: Iterator[str], shorten: Shorten, remarks: list[str]
) -> tuple[list[str], bool]:
    """The lines of the block, each string on one, and whether its end was among them."""
    block: list[str] = []
    wrapped: _WrappedLine | None = None
    for line in lines:
        if line.lstrip().startswith(("```", "~~~")):
            break
        if wrapped is None:
            if block and not _BLOCK_LINE.match(line):
                break
            kind = _WrappedPipeline if _PIPELINE.match(line) else _WrappedLine
            wrapped = kind(shorten)
        elif wrapped.is_whole() and not line.lstrip().startswith('"'):
            break
        elif _JOINED not in remarks:
            remarks.append(_JOINED)
        has_ended = wrapped.add(line)
        if not wrapped.is_in_string:
            block.append(wrapped.text())
            wrapped = None
        if has_ended:
            return block, True
    if wrapped is not None:
        block.append(wrapped.text().rstrip() + '"' if wrapped.is_whole() else wrapped.text())
    return block, False


class _WrappedLine:
    """A line of the block, which goes on over the lines of the log until its string is closed."""

    def __init__(self, shorten: Shorten) -> None:
        self._shorten = shorten
        self._joined: list[str] = []
        self._pieces: list[str] = []
        self._opening = ""
        """Put before the next piece to scan it: the open quote, and a split escape's backslash."""

    @property
    def is_in_string(self) -> bool:
        return bool(self._opening)

    def is_whole(self) -> bool:
        """Whether the string lacks only its closing quote."""
        return False

    def add(self, piece: str) -> bool:
        """Add the next line of the log. True if the block ends there; the rest of it is dropped."""
        text, skipped = self._opening + piece, len(self._opening)
        stop = next((found for found in _STRING_OR_END.finditer(text) if found.lastgroup), None)
        has_ended = bool(stop and stop["end"])
        backslashes = len(text) - len(text.rstrip("\\"))
        self._opening = '"' + "\\" * (backslashes % 2) if stop and not has_ended else ""
        self._pieces.append(text[skipped : stop.end() if stop and has_ended else None])
        if len(self._pieces) == _PIECES_AT_ONCE:
            self._joined.append(self._shorten("".join(self._pieces)))
            self._pieces = []
        return has_ended

    def text(self) -> str:
        return "".join(self._joined + self._pieces)


class _WrappedPipeline(_WrappedLine):
    """The pipeline's line. Wrapping may have lost a space, which matters only between options."""

    _braces = _parentheses = 0
    _head = _option = ""
    """The first characters of the line, and the last of the word that it ends with."""
    _option_has_value = False

    def is_whole(self) -> bool:
        """Whether the bracket of the outer anchor is closed, after which nothing can follow."""
        is_anchored = self._head.partition(":")[2].lstrip(' "').startswith(_OUTER_ANCHOR)
        return is_anchored and self._parentheses == 0

    def add(self, piece: str) -> bool:
        if self.is_in_string:
            piece = self._rejoined(piece)
        self._head = (self._head + piece[:1000]).lstrip()[: len(_OUTER_ANCHOR) + 20]
        self._braces += piece.count("{") - piece.count("}")
        self._parentheses += piece.count("(") - piece.count(")")
        word = piece[max(piece.rfind(" "), piece.rfind("{")) + 1 :]
        if word != piece:
            self._option, self._option_has_value = "", False
        self._option = (self._option + word)[-200:]
        self._option_has_value |= "=" in word
        return super().add(piece)

    def _rejoined(self, piece: str) -> str:
        if self._braces > 1 and re.match(r"\w", self._option[-1:]) and re.match(r"\s*+\w", piece):
            raise ReproError(
                "the pipeline is broken across lines inside an option's value, after "
                f"'{self._option}', and there may have been a space there; join the lines by hand"
            )
        piece = piece.lstrip()
        is_between_options = self._braces == 1 and self._option_has_value
        return f" {piece}" if is_between_options and _NEXT_OPTION.match(piece) else piece
