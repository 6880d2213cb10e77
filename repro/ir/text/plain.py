"""Spell the attributes whose text is known to parse back, so that it need not be checked.

These are the commonest attributes, the largest, and those that are only raw text.
"""

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import (
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    NoneAttr,
    Signedness,
    StringAttr,
    i8,
    i16,
    i32,
    i64,
)
from xdsl.ir import Attribute, BuiltinAttribute, Data, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from repro.compat import dense
from repro.compat.links import LOCATION_CLASSES
from repro.ir.text.parts import MOST_DECIMAL_BITS
from repro.system.literals import quote, quote_bytes


class RawAttribute(Data[str], BuiltinAttribute):
    """An attribute of an outside tool, held as the text that the tool printed."""

    name = "repro.raw"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        parser.raise_error("raw text has no syntax of its own")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)

    print_builtin = print_parameter


class RawType(RawAttribute, TypeAttribute):
    """A type of an outside tool, held as the text that the tool printed."""


TextOf = Callable[[Attribute], str]


def plain_text(
    attribute: Attribute, text_of: TextOf, hex_of: Callable[[DenseIntOrFPElementsAttr], str]
) -> str | None:
    """The text of `attribute`, or None if it has to be printed and checked.

    `text_of` spells a part, and `hex_of` the digits of a dense constant.
    """
    if type(attribute) is StringAttr:
        return quote(attribute.data) if attribute.data.isascii() else None
    if type(attribute) is BytesAttr:
        return None if _is_utf8(attribute.data) else quote_bytes(attribute.data)
    if type(attribute) is DenseArrayBase and attribute.elt_type in (i8, i16, i32, i64):
        items = ", ".join(map(str, attribute.get_values()))
        return f"array<{text_of(attribute.elt_type)}{': ' if items else ''}{items}>"
    if type(attribute) is IndexType:
        return "index"
    if type(attribute) is IntegerType and attribute.signedness.data is Signedness.SIGNLESS:
        width = attribute.width.data
        return f"i{width}" if type(width) is int and 0 < width <= 64 else None
    if type(attribute) is IntegerAttr:
        return _integer(attribute, text_of)
    if type(attribute) in LOCATION_CLASSES:
        return (inner := _inner_location(attribute, text_of)) and f"loc({inner})"
    if isinstance(attribute, RawAttribute):
        return attribute.data
    if type(attribute) is FunctionType:
        parts = (attribute.inputs.data, attribute.outputs.data)
        if all(isinstance(part, TypeAttribute) for types in parts for part in types):
            return function_type(*([text_of(part) for part in types] for types in parts))
    if type(attribute) is DenseIntOrFPElementsAttr and type(attribute.data.data) is bytes:
        is_hex = not dense.is_listed(attribute) and dense.fills_its_type(attribute)
        is_hex = is_hex and not dense.differs_in_mlir(attribute)
        return f"dense<{hex_of(attribute)}> : {text_of(attribute.type)}" if is_hex else None
    return None


def function_type(inputs: list[str], outputs: list[str]) -> str:
    if len(outputs) == 1 and outputs[0][0] != "(":
        return f"({', '.join(inputs)}) -> {outputs[0]}"
    return f"({', '.join(inputs)}) -> ({', '.join(outputs)})"


def _is_utf8(data: bytes) -> bool:
    """Bytes that are valid UTF-8 would be parsed back as a string."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _integer(attribute: IntegerAttr[Any], text_of: TextOf) -> str | None:
    kind, number = attribute.type, attribute.value.data
    if type(number) is int and (
        type(kind) is IndexType
        or (
            type(kind) is IntegerType
            and kind.width.data > 1
            and kind.normalized_value(number) == number
        )
    ):
        digits = hex(number) if number.bit_length() > MOST_DECIMAL_BITS else number
        return f"{digits} : {text_of(kind)}"
    return None


def _inner_location(location: Any, text_of: TextOf) -> str | None:
    """The text inside `loc(...)`, or None if it might not parse back."""

    def inner(parts: Any) -> list[str] | None:
        if not all(type(part) in LOCATION_CLASSES for part in parts):
            return None
        return [text[4:-1] if text[:4] == "loc(" else text for text in map(text_of, parts)]

    if type(location) is FileLineColLoc:
        name, line, column = location.filename.data, location.line.data, location.column.data
        is_plain = type(line) is type(column) is int and min(line, column) >= 0
        return f"{quote(name)}:{line}:{column}" if is_plain and name.isprintable() else None
    match type(location).__name__:
        case "UnknownLoc":
            return "unknown"
        case "NameLoc" if location.desc.data.isprintable():
            if type(location.location) is NoneAttr:
                return quote(location.desc.data)
            if texts := inner([location.location]):
                return f"{quote(location.desc.data)}({texts[0]})"
        case "CallSiteLoc" if texts := inner([location.callee, location.caller]):
            return f"callsite({texts[0]} at {texts[1]})"
        case "FusedLoc" if texts := inner(location.locations.data):
            metadata = location.metadata
            spelled = "" if type(metadata) is NoneAttr else f"<{text_of(metadata)}>"
            return f"fused{spelled}[{', '.join(texts)}]"
    return None
