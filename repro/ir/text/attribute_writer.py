"""Text for attributes, each distinct one printed once and checked by parsing it back.

An attribute that does not come back exactly is written as an alias, with its structure in the
notes. Other tools read the alias's approximate text; we read the structure.
"""

import math
from collections.abc import Hashable, Iterator
from io import StringIO

from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    UnregisteredAttr,
)
from xdsl.ir import Attribute, BuiltinAttribute, TypeAttribute
from xdsl.printer import Printer

from repro.compat.contexts import Definition, define, namesake, stock_context
from repro.display import printable, shorten
from repro.ir.text import values
from repro.ir.text.fingerprint import Fingerprints
from repro.ir.text.raw import RawAttribute
from repro.literals import hide_split_marker, name_or_quoted, quote, quote_bytes
from repro.system.origins import is_from_xdsl, origin_of

# Beyond this many elements xDSL itself prints hexadecimal, which is exact and quick.
_MOST_LISTED_ELEMENTS = 100


class _AttributePrinter(Printer):
    """xDSL's printer, less the spellings that its own parser misreads."""

    dense_as_hex = False
    handles: list[tuple[str, str]]
    _in_array = False

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self.print_string(quote_bytes(bytestring))

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        self.handles.append((dialect, handle))
        self.print_string(name_or_quoted(handle))

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isfinite(value):
            spellings = (f"{value:.{digits}e}" for digits in (6, 8, 16))
            self.print_string(next(text for text in spellings if _rounds_to(text, value, type)))
        elif self._in_array and math.isinf(value):
            # xDSL reads no hexadecimal in an array, but both it and MLIR overflow to infinity.
            self.print_string("1.0e999" if value > 0 else "-1.0e999")
        else:
            super().print_float(value, type)

    def print_attribute(self, attribute: Attribute) -> None:
        self._in_array = self._in_array or isinstance(attribute, DenseArrayBase)
        if isinstance(attribute, DenseIntOrFPElementsAttr) and len(attribute):
            self._print_dense(attribute)
        else:
            super().print_attribute(attribute)
        self._in_array = self._in_array and not isinstance(attribute, DenseArrayBase)

    def _print_dense(self, attribute: DenseIntOrFPElementsAttr) -> None:
        count, data = len(attribute), attribute.data.data
        if count <= _MOST_LISTED_ELEMENTS and not self.dense_as_hex:
            super().print_attribute(attribute)
            return
        first = data[: len(data) // count]
        digits = (first if data == first * count else data).hex().upper()
        self.print_string(f'dense<"0x{digits}"> : ')
        self.print_attribute(attribute.type)


def _rounds_to(text: str, value: float, type: AnyFloat) -> bool:
    try:
        return float(text) == value or type.unpack(type.pack((float(text),)), 1)[0] == value
    except (OverflowError, NotImplementedError):  # xDSL cannot pack every float type.
        return False


def function_type(inputs: list[str], outputs: list[str]) -> str:
    if len(outputs) == 1 and outputs[0][0] != "(":
        return f"({', '.join(inputs)}) -> {outputs[0]}"
    return f"({', '.join(inputs)}) -> ({', '.join(outputs)})"


class AttributeWriter:
    def __init__(self) -> None:
        self.aliases: dict[str, list[object]] = {}
        self.handles: list[tuple[str, str]] = []
        self.missing: list[str] = []
        self.dialect_origins: dict[str, list[str]] = {}
        self.has_unregistered = False
        self._fingerprints = Fingerprints()
        self._texts: dict[Hashable, str] = {}
        self._classes: set[type] = set()
        self._classes_checked = 0
        self._ctx = stock_context()
        self._ctx.allow_unregistered = True

    def texts(self, attributes: list[Attribute]) -> list[str]:
        methods, known = self._fingerprints, self._texts.get
        return [
            known(key := methods[attribute.__class__](attribute)) or self._new_text(attribute, key)
            for attribute in attributes
        ]

    def text(self, attribute: Attribute) -> str:
        return self.texts([attribute])[0]

    def type_texts(self, types: list[Attribute]) -> list[str]:
        """xDSL lets any attribute be the type of a value, but parses only types there."""
        texts = self.texts(types)
        if all(issubclass(cls, TypeAttribute) for cls in set(map(type, types))):
            return texts
        for index, (attribute, text) in enumerate(zip(types, texts, strict=True)):
            if not isinstance(attribute, TypeAttribute):
                if ("type", text) not in self._texts:
                    self._texts["type", text] = self._alias("!", attribute, "none")
                texts[index] = self._texts["type", text]
        return texts

    def _new_text(self, attribute: Attribute, key: Hashable) -> str:
        text = self._texts[key] = self._plain(attribute) or self._checked(attribute, key)
        return text

    def note_class(self, cls: Definition) -> None:
        """Record where `cls` came from, unless any xDSL tool knows it."""
        if cls in self._classes:
            return
        self._classes.add(cls)
        if issubclass(cls, UnregisteredAttr):
            self.has_unregistered = True
        elif issubclass(cls, RawAttribute):
            return
        elif not is_from_xdsl(cls) or not (
            issubclass(cls, BuiltinAttribute) or namesake(self._ctx, cls) is cls
        ):
            define(self._ctx, cls)
            origins = self.dialect_origins.setdefault(cls.name.partition(".")[0], [])
            if (origin := origin_of(cls)) not in origins:
                origins.append(origin)

    def _plain(self, attribute: Attribute) -> str | None:
        """The text of those attributes that come in their thousands and need no check."""
        if type(attribute) is StringAttr and attribute.data.isascii():
            return quote(attribute.data)
        if isinstance(attribute, RawAttribute):
            return attribute.data
        if type(attribute) is FunctionType:
            parts = (attribute.inputs.data, attribute.outputs.data)
            if all(isinstance(part, TypeAttribute) for types in parts for part in types):
                return function_type(*([self.text(part) for part in types] for types in parts))
        if type(attribute) is FileLineColLoc and attribute.filename.data.isprintable():
            line, column = attribute.line.data, attribute.column.data
            if type(line) is type(column) is int and min(line, column) >= 0:
                return f"loc({quote(attribute.filename.data)}:{line}:{column})"
        if type(attribute) is IntegerAttr and type(number := attribute.value.data) is int:
            kind = attribute.type
            if type(kind) is IndexType or (
                type(kind) is IntegerType
                and kind.width.data > 1
                and kind.normalized_value(number) == number
            ):
                return f"{number} : {self.text(kind)}"
        return None

    def _checked(self, attribute: Attribute, key: Hashable) -> str:
        if self._classes_checked != len(self._fingerprints):
            self._classes_checked = len(self._fingerprints)
            for cls in self._fingerprints.attribute_classes():
                self.note_class(cls)
        is_type = isinstance(attribute, TypeAttribute)
        approximate = "none" if is_type else "unit"
        for text in self._spellings(attribute):
            # An unregistered attribute's body is raw text, and may span lines.
            approximate = printable(text).replace("\n", " ")
            if printable(text) == text and self._parses_to(text, key):
                return text
        return self._alias("!" if is_type else "#", attribute, approximate)

    def _alias(self, sigil: str, attribute: Attribute, approximate: str) -> str:
        try:
            structure = values.encode(attribute)
        except values.UnstorableError as error:
            self.missing.append(
                f"the exact value of the attribute {shorten(approximate, lines=1, width=80)}, "
                f"which holds {error} and does not parse back as it was"
            )
            return approximate
        alias = f"{sigil}exact{len(self.aliases)}"
        self.aliases[alias] = [approximate, structure]
        return alias

    def _spellings(self, attribute: Attribute) -> Iterator[str]:
        for dense_as_hex in (False, True):
            printer = _AttributePrinter(stream := StringIO())
            printer.dense_as_hex, printer.handles = dense_as_hex, self.handles
            try:
                printer.print_attribute(attribute)
            except Exception:  # Any dialect's printer or parser may be what is broken.
                continue
            yield hide_split_marker(stream.getvalue())

    def _parses_to(self, text: str, key: Hashable) -> bool:
        from repro.compat.exact_parser import parse_attribute_alone

        try:
            return self._fingerprints.of(parse_attribute_alone(self._ctx, text)) == key
        except Exception:
            return False
