"""IR for people and for stock xDSL tools, where that need not be exact."""

import io
import re
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from repro.compat.parsers.file_parser import drop_unkept_locations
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

_LOCATION_ALIAS = re.compile(r"^[ \t]*#[\w$.-]+ *= *loc\(.*\n?", re.MULTILINE)
_POSITION = rf"({STRING}):(\d+)(?::(\d+))?(?: to \d*:\d+)?"
_FUSED_METADATA = rf"\bfused<(?:{STRING}|[^<>\"]|<[^<>]*>)*+>"
_RESPELLED = re.compile(rf"{_POSITION}(?=[),\]]| at )|{_FUSED_METADATA}|{STRING_OR_COMMENT}")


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

    text = drop_unkept_locations(text)
    aliases = [line.rstrip("\n") + "\n" for line in _LOCATION_ALIAS.findall(text)]
    # A location's metadata may use other aliases, but it is dropped.
    hoisted = "".join(aliases) + _LOCATION_ALIAS.sub("", text)
    return escape_controls(_RESPELLED.sub(respell, hoisted)).strip("\n") + "\n"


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
