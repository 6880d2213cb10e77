"""Find a reproducer's two parts among the lines of a log: the IR, none of which may be lost, and
the `{-# ... #-}` block, which is mended if a terminal has wrapped it or the log has cut it short.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain, takewhile

from repro.errors import ReproError
from repro.reproducer.logs.lines import Numbered
from repro.reproducer.reading import is_prose
from repro.reproducer.trailer import CutOffError, format_trailer, split_trailers
from repro.system.literals import STRING, STRING_OR_COMMENT

MODULE = re.compile(r'(?<![\w.("])(builtin\.)?module(?= *+[{@]| attributes)|"builtin\.module"\(')

_ALIAS = re.compile(r"([#!][\w$.-]++) = ")
_ALIAS_USE = re.compile(r"(?<![\w%])[#!][A-Za-z_][\w$]*+(?![.<])")
_TOP_LEVEL_OP = re.compile(
    r'\s*+(%[^=]++= )?("\w++\.[\w.]++"\(|\w++\.[\w.]++ [^@]*+@|func @|module\b)'
)
_ELISION = re.compile(r"\s*+[\[(<]?(\.\.\.|\N{HORIZONTAL ELLIPSIS})")
_IGNORED = re.compile(STRING_OR_COMMENT)
_NOT_BRACKETS = re.compile(rf"{STRING_OR_COMMENT}|->|[<>]=")
_MOST_LINES_OF_AN_ALIAS = 1000

_STRING_OR_END = re.compile(rf'{STRING}|//.*+|(?P<end>#-\}})|(?P<unclosed>")')
_PIPELINE = re.compile(r'\s*+"?pipeline"?\s*+:\s*+"')
_ANCHORED = re.compile(rf"{_PIPELINE.pattern} *+builtin\.module\(")
_BLOCK_LINE = re.compile(r'\s*+(#-\}|//|["},]|\{(?!-#)|[\w.]++\s*+:\s*+(["{]|true|false|$)|$)')
_NEXT_OPTION = re.compile(r"[A-Za-z][\w-]*+=")
_FENCES = ("```", "~~~")
_PIECES_AT_ONCE = 1000
_JOINED = "joined a string that was broken across lines"

Shorten = Callable[[str], str]
"""Puts short marks in place of the data in a long text: see `LogLines.shorten`."""


def without_prose(lines: Iterable[Numbered]) -> Iterator[Numbered]:
    """Leave out the lines that are messages, not IR."""
    for at, line in lines:
        if not is_prose(line) or MODULE.search(line) or _ALIAS.search(line):
            yield at, line


def ir_start(backwards: Iterable[Numbered], landmarks: Container[int]) -> tuple[int, int]:
    """The line and column where the IR begins, found by walking back over whole ops and aliases."""
    start = (0, 0)
    depth, has_ops, has_module = 0, False, False
    for at, line in backwards:
        if depth == 0 and is_around_ops(line):
            if "// -----" in line or line.lstrip().startswith("// xdsl-repro:"):
                break
            start = at, 0
            continue
        module = MODULE.search(line) if "module" in line else None
        if depth == 0:
            closes = line.lstrip().startswith("}") and depth_change(line) <= 0
            if has_module or not (closes or _TOP_LEVEL_OP.match(line) or module):
                # Only the first line of a logged message may have a prefix.
                if has_ops and (alias := _ALIAS.search(line)):
                    start = at, alias.start()
                break
        if at in landmarks:
            break
        if module and depth + depth_change(line[module.start() :]) == 0:
            depth, has_ops, has_module = 0, True, True
            if line[: module.start()].strip():
                start = at, module.start()
                break
            start = at, 0
            continue
        if line.lstrip().startswith((*_FENCES, "#-}")):
            break
        depth += depth_change(line)
        start = at, 0
        has_ops |= depth == 0
    if depth or not has_ops:
        raise ReproError("the beginning of the IR is cut off")
    return start


def ir_end(forwards: Iterable[Numbered], stops: Container[int], *, is_one_op: bool) -> int:
    """The index of the last line of the IR that begins here. It does not run on into `stops`."""
    last, depth, has_ops = 0, 0, False
    for at, line in forwards:
        if at in stops:
            break
        if depth == 0 and not is_around_ops(line):
            is_op = not has_ops if is_one_op else _TOP_LEVEL_OP.match(line)
            if has_ops and not is_op:
                break
            has_ops |= bool(is_op)
        last, depth = at, depth + depth_change(line)
    if depth or not has_ops:
        raise ReproError("the end of the IR is cut off")
    return last


def lost_aliases(ir: Iterable[str], earlier: Iterable[str]) -> list[str]:
    """The definitions of aliases that `ir` uses and lacks, found in the `earlier` lines.

    Those run backwards. Raises if a definition or a part of the IR is gone.
    """
    is_defined: dict[str, bool] = {}

    def note(line: str) -> None:
        if "#" in line or "!" in line:
            code = _IGNORED.sub('""', line)
            for alias in _ALIAS_USE.findall(code):
                is_defined.setdefault(alias, False)
            is_defined.update(dict.fromkeys(_ALIAS.findall(code), True))

    for line in ir:
        if _ELISION.match(line):
            raise ReproError(f"part of the IR is cut off: {line.strip()[:200]}")
        note(line)
    fetched: list[str] = []
    following: deque[str] = deque(maxlen=_MOST_LINES_OF_AN_ALIAS)
    for line in () if all(is_defined.values()) else earlier:
        following.appendleft(line)
        if (found := _ALIAS.match(line.lstrip())) and is_defined.get(found[1]) is False:
            if (definition := _whole_definition(following)) is None:
                break
            fetched.append(definition)
            note(definition)
    if alias := next((name for name, known in is_defined.items() if not known), None):
        raise ReproError(f"the definition of {alias} is cut off, or broken across lines")
    return fetched[::-1]


def _whole_definition(lines: Iterable[str]) -> str | None:
    """The alias definition that `lines` start with. None if a line break may have split a word."""
    taken: list[str] = []
    depth = 0
    for line in lines:
        is_split = taken and not (taken[-1].rstrip()[-1:] in ",<([{" or line.lstrip()[:1] in ">)]}")
        if is_split:
            return None
        taken.append(line)
        code = _NOT_BRACKETS.sub("", line)
        depth += sum(map(code.count, "<([{")) - sum(map(code.count, ">)]}"))
        if depth == 0:
            return "\n".join(taken)
    return None


def is_around_ops(line: str) -> bool:
    """Whether the line is blank, a comment or an alias, as may stand between top-level ops."""
    code = line.lstrip()
    return not code or code[:2] == "//" or bool(_ALIAS.match(code))


def depth_change(line: str) -> int:
    if "{" not in line and "}" not in line:
        return 0
    code = _IGNORED.sub("", line)
    return code.count("{") - code.count("}")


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
    lines = takewhile(lambda line: not line.lstrip().startswith(_FENCES), lines)
    for line in lines:
        if block and not _BLOCK_LINE.match(line):
            break
        pieces = _pipeline_pieces(line, lines) if _PIPELINE.match(line) else chain([line], lines)
        text, stop = _whole_line(pieces, shorten, remarks)
        if stop == "unclosed" and _ANCHORED.match(text) and text.count("(") == text.count(")"):
            text = text.rstrip() + '"'  # The pipeline lacks only its closing quote.
        block.append(text)
        if stop is not None:
            return block, stop == "end"
    return block, False


def _whole_line(
    pieces: Iterator[str], shorten: Shorten, remarks: list[str]
) -> tuple[str, str | None]:
    """One line of the block, which goes on over the `pieces` until its string is closed.

    With it comes "end" if the block ends there, or "unclosed" if the pieces ran out in the string.
    """
    joined: list[str] = []
    batch: list[str] = []
    opening = ""  # Put before a piece to scan it: the open quote, and a split escape's backslash.
    for piece in pieces:
        if opening and _JOINED not in remarks:
            remarks.append(_JOINED)
        text = opening + piece
        stop = next((found for found in _STRING_OR_END.finditer(text) if found.lastgroup), None)
        if stop is None or stop["end"]:
            last = text[len(opening) : stop and stop.end()]
            return "".join([*joined, *batch, last]), stop and "end"
        backslashes = len(text) - len(text.rstrip("\\"))
        opening = '"' + "\\" * (backslashes % 2)
        batch.append(piece)
        if len(batch) == _PIECES_AT_ONCE:
            joined.append(shorten("".join(batch)))
            batch = []
    return "".join(joined + batch), "unclosed"


def _pipeline_pieces(piece: str, lines: Iterator[str]) -> Iterator[str]:
    """The pipeline's line. Wrapping may have lost a space, which matters only between options."""
    counts: Counter[str] = Counter()
    head, last_word, has_value = "", "", False
    yield piece
    for line in lines:
        counts.update(piece)
        head = (head + piece[:1000]).lstrip()[:100]
        *earlier, word = piece.replace("{", " ").rsplit(" ", 1)
        last_word = (word if earlier else last_word + word)[-200:]
        has_value = "=" in word or (has_value and not earlier)
        piece, braces = line.lstrip(), counts["{"] - counts["}"]
        if _ANCHORED.match(head) and counts["("] == counts[")"] and not piece.startswith('"'):
            return  # Nothing can follow the bracket that closes the outer anchor.
        if braces > 1 and re.match(r"\w\w", last_word[-1:] + piece[:1]):
            raise ReproError(
                "the pipeline is broken across lines inside an option's value, after "
                f"'{last_word}', and there may have been a space there; join the lines by hand"
            )
        if braces == 1 and has_value and _NEXT_OPTION.match(piece):
            piece = f" {piece}"
        yield piece
