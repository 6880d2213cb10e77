"""`repro extract`: take reproducers out of a pasted log."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from repro.display import plural
from repro.errors import ReproError
from repro.extract.log_prefix import prefix_patterns, without_clock
from repro.extract.trailer_repair import repair_trailer
from repro.literals import STRING_OR_COMMENT
from repro.reproducer.reading import OLD_HEADER, is_prose, parse_reproducer, read_text
from repro.system.destination import numbered
from repro.system.outputs import refuse_to_overwrite, write_output

_log = logging.getLogger("repro")

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ANCHOR = re.compile(r"\{-#\s*$|\{-#\s*\w+_resources|// configuration: +--?pass-pipeline=")
_MODULE = re.compile(r'(?<![\w.("])(builtin\.)?module(?= *[{@]| attributes)|"builtin\.module"\(')
_ALIAS = re.compile(r"[#!][\w$.-]+ = ")
_TOP_LEVEL_OP = re.compile(r'\s*(%\S.* = )?("\w+\.[\w.]+"\(|\w+\.[\w.]+ .*@|func @|module\b)')
_ALIAS_USE = re.compile(r"(?<![\w%])[#!][A-Za-z_][\w$]*+(?![.<])")
_ELISION = re.compile(r"\s*[\[(<]?(\.\.\.|\N{HORIZONTAL ELLIPSIS})")
_IGNORED = re.compile(STRING_OR_COMMENT)


def extract(log: str | os.PathLike[str], output: str | os.PathLike[str]) -> list[Path]:
    """Write each reproducer in `log` to `output`, numbered if there are several.

    One that is beyond repair is logged as a warning, or raised if there is no other.
    """
    coloured, name = read_text(log, errors="replace")
    log_text = _COLOUR.sub("", coloured)
    # Web pages indent with no-break spaces.
    lines = re.sub(r"(?m)^[ \xa0]+", lambda run: " " * len(run[0]), log_text).split("\n")
    prefixes = {
        at: line[: m.start()] for at, line in enumerate(lines) if (m := _ANCHOR.search(line))
    }
    has_rivals = len(set(map(without_clock, prefixes.values()))) > 1
    texts, problems = [], []
    for index, prefix in prefixes.items():
        try:
            texts += _take(lines, index, prefix, has_rivals, f"{name}:{index + 1}")
        except ReproError as error:
            problems.append(str(error))
    if not texts:
        raise ReproError("\n".join(problems) or _why_none(lines, name))
    for problem in problems:
        _log.warning("skipped %s", problem)
    target = os.fspath(output)
    paths = [numbered(target, n + 1) if len(texts) > 1 else target for n in range(len(texts))]
    for path in paths:
        refuse_to_overwrite(log, path)
    for number, (path, text) in enumerate(zip(paths, texts, strict=True)):
        write_output(("// -----\n" if number and path == "-" else "") + text, path)
    return [Path(path) for path in paths]


def _why_none(lines: list[str], name: str) -> str:
    for index, line in enumerate(lines):
        if _MODULE.search(line):
            return (
                f"{name}:{index + 1}: a module begins here, but no pipeline follows it: the "
                "log is cut off before the {-# ... #-} block, or this is not a reproducer"
            )
    if "\0" in lines[0]:
        return f"{name} is not UTF-8 text; save it as UTF-8"
    return f"{name} holds no reproducer"


def _take(lines: list[str], index: int, prefix: str, has_rivals: bool, place: str) -> list[str]:
    """The reproducer whose trailer or old header is at this place, if it is one."""
    errors = []
    for numbered_lines in _without_prefix(lines, index, prefix, has_rivals):
        before = [(at, line) for at, line in numbered_lines if at < index]
        after = [line for at, line in numbered_lines if at >= index]
        remarks: list[str] = []
        try:
            if OLD_HEADER.search(after[0]):
                text = "\n".join(_ir_after(after)) + "\n"
            elif (trailer := repair_trailer(after, remarks)) is None:
                return []
            else:
                ir = _ir_before([line for _, line in before])
                text = "\n".join(_with_aliases(ir, [line for _, line in before])).strip("\n")
                text += "\n" + trailer
                taken = {at for at, _ in before[len(before) - len(ir) :]}
                if left_out := [
                    n for n in range(min(taken), index) if n not in taken and lines[n].strip()
                ]:
                    remarks.append(
                        f"left out {plural(len(left_out), 'line')} of other output from within "
                        f"the IR, the first being line {left_out[0] + 1}"
                    )
            parse_reproducer(text, "the reproducer")
        except ReproError as error:
            errors.append(error)
            continue
        for remark in remarks:
            _log.warning("%s: %s", place, remark)
        return [text]
    raise ReproError(f"{place}: {errors[-1 if has_rivals else 0]}")


def _without_prefix(
    lines: list[str], index: int, prefix: str, has_rivals: bool
) -> Iterator[list[tuple[int, str]]]:
    """The lines that may be the reproducer's, by their index, under each guess at the prefix."""

    def without_prose(found: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
        # A string in the trailer may be wrapped anywhere, so only the IR is sifted.
        return [
            (at, line)
            for at, line in found
            if at >= index or not is_prose(line) or _MODULE.search(line) or _ALIAS.search(line)
        ]

    if not prefix.strip() or _MODULE.search(prefix):
        rest = [(index, lines[index][len(prefix) :]), *enumerate(lines[index + 1 :], index + 1)]
        yield without_prose([*enumerate(lines[:index]), (index - 1, prefix), *rest])
        return
    for pattern in prefix_patterns(prefix, has_rivals=has_rivals):
        matches = ((at, line, pattern.match(line)) for at, line in enumerate(lines))
        yield without_prose((at, line[found.end() :]) for at, line, found in matches if found)


def _with_aliases(ir: list[str], earlier: list[str]) -> list[str]:
    """Fetch the aliases that other output has cut off from the IR, and check that none is lost."""
    if cut := next(filter(_ELISION.match, ir), None):
        raise ReproError(f"part of the IR is cut off: {cut.strip()}")
    fetched: list[str] = []
    while True:
        code = _IGNORED.sub('""', "\n".join(fetched + ir))
        defined = set(re.findall(r"([#!][\w$.-]+) = ", code))
        if (alias := next((a for a in _ALIAS_USE.findall(code) if a not in defined), None)) is None:
            return fetched + ir
        line = next(
            (line for line in reversed(earlier) if line.lstrip().startswith(f"{alias} = ")), ""
        )
        if not line or any(line.count(a) != line.count(b) for a, b in ("{}", "[]", "()")):
            raise ReproError(f"the definition of {alias} is cut off, or broken across lines")
        fetched.insert(0, line)


def _depth_change(line: str) -> int:
    code = _IGNORED.sub("", line)
    return code.count("{") - code.count("}")


def _is_around_ops(line: str) -> bool:
    return not line.strip() or bool(_ALIAS.match(line.lstrip())) or line.lstrip()[:2] == "//"


def _ir_before(lines: list[str]) -> list[str]:
    """Walk back over whole top-level ops, and the aliases around them."""
    kept: list[str] = []
    depth, has_ops, has_module = 0, False, False
    for line in reversed(lines):
        if depth == 0 and not _is_around_ops(line):
            closes = line.lstrip().startswith("}") and _depth_change(line) <= 0
            if has_module or not (closes or _TOP_LEVEL_OP.match(line) or _MODULE.search(line)):
                # Only the first line of a logged message may have a prefix.
                if has_ops and (alias := _ALIAS.search(line)):
                    kept.append(line[alias.start() :])
                break
        elif depth == 0:
            if "// -----" in line or line.lstrip().startswith("// xdsl-repro:"):
                break
            kept.append(line)
            continue
        module = _MODULE.search(line)
        if module and depth + _depth_change(line[module.start() :]) == 0:
            kept.append(line[module.start() :] if line[: module.start()].strip() else line)
            depth, has_ops, has_module = 0, True, True
            if line[: module.start()].strip():
                break
            continue
        if line.lstrip().startswith(("```", "~~~", "#-}")):
            break
        depth += _depth_change(line)
        kept.append(line)
        has_ops |= depth == 0
    if depth or not has_ops:
        raise ReproError("the beginning of the IR is cut off")
    return kept[::-1]


def _ir_after(lines: list[str]) -> list[str]:
    """An old reproducer has its pipeline in a comment above the IR."""
    depth, has_ops = 0, False
    for count, line in enumerate(lines):
        is_op = _TOP_LEVEL_OP.match(line)
        if (
            depth == 0
            and has_ops
            and (OLD_HEADER.search(line) or not (is_op or _is_around_ops(line)))
        ):
            return lines[:count]
        depth += _depth_change(line)
        has_ops |= bool(is_op)
    if depth:
        raise ReproError("the end of the IR is cut off")
    return lines
