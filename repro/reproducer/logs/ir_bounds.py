"""Find where IR begins and ends among the lines of a log, and check that none of it is lost."""

import re
from collections import deque
from collections.abc import Container, Iterable, Iterator

from repro.errors import ReproError
from repro.reproducer.logs.lines import Numbered
from repro.reproducer.reading import is_prose
from repro.system.literals import STRING_OR_COMMENT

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
        if line.lstrip().startswith(("```", "~~~", "#-}")):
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
