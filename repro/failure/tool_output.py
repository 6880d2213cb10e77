"""The lines that a tool built on MLIR writes to standard error, and what each one means."""

import re
from typing import AnyStr, NamedTuple

OUT_OF_MEMORY = "out of memory: stopped for using more than"
"""Begins the line that we add to the output of a program that we had to stop."""

_LONGEST_LINE = 4000

DUMP_MARK = "// -----// IR Dump "

# MLIR 22 writes `Class (name)`, and later ones `Class: name{options}`.
_DUMP_HEADER = re.compile(
    rf"{DUMP_MARK}(Before|After) .*?( Failed)?(?:: | \()([\w.$+-]*+)(?:(\{{.*\}})|\))?"
    r"(?: \('([\w.$]++)' operation.*)? //----- //"
)
# Printed IR is indented or starts with one of these, so its strings are not taken for messages.
_NOT_IR = r"""(?![\s"%#!^}]|(?:builtin\.)?module |func\.func )"""
_DIAGNOSTIC = re.compile(rf"{_NOT_IR}(?:.*?: )??(error|warning|note|remark): ?(.*)")
_FATAL = re.compile(
    rf"{_NOT_IR}(?:.*?: )??(Assertion [`'](?=.*' failed\.$).*|Assertion failed: .*)"
    r"|(LLVM ERROR: .*|UNREACHABLE executed.*|terminate called .*|  what\(\): .*"
    rf"|SUMMARY: \w+Sanitizer: .*|{OUT_OF_MEMORY}.*)"
)
_CRASH_BANNER = re.compile(r"PLEASE submit a bug report|Please report issues to|Stack dump")
_CARET = re.compile(r"[ \t~]*+\^~*+$")


class DumpHeader(NamedTuple):
    is_before: bool
    has_failed: bool
    pass_name: str
    """Empty for a pass that has no name in pipelines."""
    options: str | None
    """In braces. None if the header does not tell, which MLIR 22's never does."""
    op: str | None
    """What the pass runs on, if the dump is of the whole module around that."""


def clipped(line: AnyStr) -> AnyStr:
    """Only the two ends of a long line are looked at, which bounds the time that one takes."""
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else line[:half] + line[-half:]


def dump_header(line: str) -> DumpHeader | None:
    """`line` starts with the header, if it is one."""
    if (found := _DUMP_HEADER.match(clipped(line))) is None:
        return None
    tells_options = line[found.start(3) - 1] != "(" and len(line) <= _LONGEST_LINE
    options = (found[4] or "") if tells_options else None
    return DumpHeader(found[1] == "Before", bool(found[2]), found[3], options, found[5])


def diagnostic(line: str) -> tuple[str, str] | None:
    """Its severity and its message."""
    found = _DIAGNOSTIC.match(clipped(line))
    return found and (found[1], found[2])


def last_words(line: str, previous: str = "") -> str | None:
    """What a program says as it gives up: a failed assertion, or the like."""
    if (found := _FATAL.match(line := clipped(line))) is None:
        return None
    if found[1] and _DIAGNOSTIC.match(line, 0, found.start(1)):
        return None
    words = (found[1] or found[2]).strip()
    # `llvm_unreachable` prints its message on a line of its own.
    is_explained = words.startswith("UNREACHABLE") and previous[:1].isalpha()
    return f"{previous.strip()}: {words}" if is_explained and not diagnostic(previous) else words


def is_crash_banner(line: str) -> bool:
    return bool(_CRASH_BANNER.match(line))


def is_caret(line: str) -> bool:
    """Under a diagnostic, MLIR echoes the line of source and then points into it."""
    return bool(_CARET.match(line))


def last_pass_line(pass_name: str) -> str:
    """We add it to the output of a crash that gave no message, and is not put down to this pass."""
    return f"(the last pass to begin was '{pass_name}')"
