"""IR for people, for stock xDSL tools and for lit, where that need not be exact."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from repro.compat.links import OPS_HAVE_LOCATIONS
from repro.display import one_line, shell_command
from repro.errors import ReproError
from repro.ir.symbols import walk
from repro.ir.text.model import IRText, Notes
from repro.limits import room_to_print
from repro.system.literals import (
    STRING,
    STRING_OR_COMMENT,
    escape_controls,
    hide_split_marker,
    unquote_bytes,
)

_DEEPEST_DROPPED_LOCATION = 16
_LOCATION_ALIAS = re.compile(r"^[ \t]*#[\w$.-]+ *= *loc\(.*\n?", re.MULTILINE)
_POSITION = rf"({STRING}):(\d+)(?::(\d+))?(?: to \d*:\d+)?"
_FUSED_METADATA = rf"\bfused<(?:{STRING}|[^<>\"]|<[^<>]*>)*+>"
_RESPELLED = re.compile(rf"{_POSITION}(?=[),\]]| at )|{_FUSED_METADATA}|{STRING_OR_COMMENT}")

# lit obeys these wherever they stand in a line, and `END.` if nothing follows it.
_LIT_KEYWORD = "(?:RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE)"
_LIT_DIRECTIVE = re.compile(rf"{_LIT_KEYWORD}:|END\.(?=[^\S\n]*+$)", re.MULTILINE)
_STRING_COMMENT_OR_NAME = re.compile(rf"{STRING_OR_COMMENT}|[%^@][\w$.-]++:")
# lit replaces these in a command, and has no escape for them.
_LIT_ALWAYS_REPLACES = re.compile(r"%\(line *(?:[+-] *\d+)?\)|#_MARKER_#")


def custom_form(module: ModuleOp, exact: IRText) -> IRText:
    """`module` as xdsl-opt prints it. The caller must check that it still means the same."""
    stream = io.StringIO()
    with room_to_print():
        Printer(stream).print_op(module)
    notes = Notes(unregistered=exact.notes.unregistered if exact.notes else [])
    return replace(exact, source=hide_split_marker(stream.getvalue()) + "\n", notes=notes)


def for_stock_xdsl(text: str) -> str:
    """Respell what xDSL's own parser refuses or misreads: MLIR's locations, and escaped UTF-8."""

    def respell(found: re.Match[str]) -> str:
        if found[1]:
            return f"{_unescaped(found[1])}:{found[2]}:{found[3] or 0}"
        if found[0].startswith("fused"):
            return "fused"
        return _unescaped(found[0]) if re.fullmatch(STRING, found[0]) else found[0]

    text = text if OPS_HAVE_LOCATIONS else _without_locations(text)
    aliases = [line.rstrip("\n") + "\n" for line in _LOCATION_ALIAS.findall(text)]
    # A location's metadata may use other aliases, but it is dropped.
    hoisted = "".join(aliases) + _LOCATION_ALIAS.sub("", text)
    return escape_controls(_RESPELLED.sub(respell, hoisted)).strip("\n") + "\n"


def _without_locations(text: str) -> str:
    """For a release whose ops keep no locations: its parser refuses most."""
    inside = ""
    for _ in range(_DEEPEST_DROPPED_LOCATION):
        inside = rf'(?:{STRING}|[^()"]|\({inside}\))*+'
    # After `=` or `,` a location is the value of an attribute.
    pattern = rf"({STRING_OR_COMMENT})|^#loc\d* = loc\(.*\n?|(?<![=,]) loc\({inside}\)"
    return re.sub(pattern, r"\1", text, flags=re.MULTILINE)


def _unescaped(literal: str) -> str:
    """xDSL takes a string for bytes if it has both an escape and a non-ASCII character."""
    if "\\" not in literal:
        return literal
    try:
        text = unquote_bytes(literal).decode()
    except ValueError:
        return literal
    is_plain = text.isprintable() and not re.search(r'["\\]|// -----', text)
    return f'"{text}"' if is_plain else literal


def lit_test(command: Sequence[str], ir: str) -> str:
    """A test in which lit finds `command`, with `%s` for the test's path, and no other directive.

    Raises `ReproError` if the command or the IR cannot be spelled in such a way.
    """
    for word in command:
        if not word.isprintable() or _LIT_ALWAYS_REPLACES.search(word):
            raise ReproError(f"lit would not pass on '{one_line(word)}' as it is")
    words = (word if word == "%s" else word.replace("%", "%%") for word in command)
    ir = _STRING_COMMENT_OR_NAME.sub(lambda token: _without_directives(token[0]), ir)
    if left := _LIT_DIRECTIVE.search(ir):
        raise ReproError(f"lit would take the '{left[0]}' in the IR for a directive")
    return f"// RUN: {shell_command(words)}\n\n{ir}"


def _without_directives(token: str) -> str:
    """In a string, a directive's last character is escaped. Elsewhere a space goes before it."""

    def respell(directive: re.Match[str]) -> str:
        keyword, mark = directive[0][:-1], directive[0][-1]
        return f"{keyword}\\{ord(mark):02X}" if token.startswith('"') else f"{keyword} {mark}"

    return _LIT_DIRECTIVE.sub(respell, token)


def meaning(module: ModuleOp) -> list[object]:
    """The IR without names, locations, use order and the order of dictionaries."""
    numbers: dict[int, int] = {}
    return [
        (
            op.name,
            op.properties,
            op.attributes,
            op.result_types,
            [[block.arg_types for block in region.blocks] for region in op.regions],
            [
                numbers.setdefault(id(x), len(numbers))
                for x in (*op.operands, *op.successors, *op.results)
            ],
        )
        for op in walk(module)
    ]
