"""`repro extract`: take reproducers out of a pasted log."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from repro.errors import ReproError
from repro.ir.literals import STRING_OR_COMMENT
from repro.reproducer.destination import numbered
from repro.reproducer.reading import OLD_HEADER, decode, parse_reproducer, read_bytes
from repro.triage.files import refuse_to_overwrite, write_output
from repro.triage.trailer_repair import repair_trailer

_log = logging.getLogger("repro")

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ANCHOR = re.compile(r"\{-#\s*$|\{-#\s*\w+_resources|// configuration: +--?pass-pipeline=")
_CLOCK = r"\d+(?:[-:.,/T]\d+)+|\d+(?= ?m?s\b)"
_MODULE = re.compile(r'(?<![\w.("])(builtin\.)?module(?= *[{@]| attributes)|"builtin\.module"\(')
_ALIAS = re.compile(r"[#!][\w$.-]+ = ")
_TOP_LEVEL_OP = re.compile(r'\s*(%\S.* = )?("\w+\.[\w.]+"\(|\w+\.[\w.]+ .*@|func @|module\b)')
_IGNORED = re.compile(STRING_OR_COMMENT)


def extract(log: str | os.PathLike[str], output: str | os.PathLike[str]) -> list[Path]:
    """Write each reproducer in `log` to `output`, numbered if there are several.

    One that is beyond repair is logged as a warning, or raised if there is no other.
    """
    data, name = read_bytes(log)
    lines = _COLOUR.sub("", decode(data, name, errors="replace")).split("\n")
    texts, problems = [], []
    for index, line in enumerate(lines):
        if found := _ANCHOR.search(line):
            try:
                texts += _take(lines, index, found.start(), f"{name}:{index + 1}")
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
    return f"{name} holds no reproducer"


def _take(lines: list[str], index: int, column: int, place: str) -> list[str]:
    """The reproducer whose trailer or old header is at this place, if it is one."""
    errors = []
    for before, after in _without_prefix(lines, index, lines[index][:column]):
        remarks: list[str] = []
        try:
            if OLD_HEADER.search(after[0]):
                text = "\n".join(_ir_after(after)) + "\n"
            elif (trailer := repair_trailer(after, remarks)) is None:
                return []
            else:
                text = "\n".join(_ir_before(before)).strip("\n") + "\n" + trailer
            parse_reproducer(text, "the reproducer")
        except ReproError as error:
            errors.append(error)
            continue
        for remark in remarks:
            _log.warning("%s: %s", place, remark)
        return [text]
    raise ReproError(f"{place}: {errors[-1]}")


def _without_prefix(
    lines: list[str], index: int, prefix: str
) -> Iterator[tuple[list[str], list[str]]]:
    """The lines before and from `index`, under each guess at what the logger put before them.

    Clock times vary from line to line. Other numbers may name the worker, whose lines are mixed
    with those of others; or they may vary too.
    """
    if not prefix.strip() or _MODULE.search(prefix):
        yield [*lines[:index], prefix], [lines[index][len(prefix) :], *lines[index + 1 :]]
        return
    stem = prefix.rstrip()
    gap = len(prefix) - len(stem)
    for varying in (_CLOCK, r"\d+"):
        fixed = (re.sub(r"(\\\s)+", r"\\s+", re.escape(part)) for part in re.split(varying, stem))
        number = rf"\s*(?:{varying})"
        pattern = re.compile(
            number.join(fixed).removeprefix(r"\s+").join((r"\s*", rf"\s{{0,{gap}}}"))
        )

        def strip(part: list[str], pattern: re.Pattern[str] = pattern) -> list[str]:
            return [line[found.end() :] for line in part if (found := pattern.match(line))]

        yield strip(lines[:index]), strip(lines[index:])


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
