"""xDSL's printer, for one attribute at a time."""

import math
from collections.abc import Callable
from io import StringIO

from xdsl.dialects.builtin import AnyFloat, DenseArrayBase, DenseIntOrFPElementsAttr
from xdsl.ir import Attribute
from xdsl.printer import Printer

from repro.ir.text import dense
from repro.literals import hide_split_marker, name_or_quoted, quote_bytes


def print_attribute(
    attribute: Attribute,
    handles: list[tuple[str, str]],
    alias_of: Callable[[Attribute], str | None],
    *,
    dense_as_hex: bool,
) -> str:
    """Adds the resource handles that it meets to `handles`. `alias_of` is asked about each part."""
    printer = _AttributePrinter(stream := StringIO())
    printer.whole, printer.handles, printer.alias_of = attribute, handles, alias_of
    printer.dense_as_hex = dense_as_hex
    printer.print_attribute(attribute)
    return hide_split_marker(stream.getvalue())


class _AttributePrinter(Printer):
    """xDSL's printer, less the spellings that its own parser misreads."""

    whole: Attribute
    handles: list[tuple[str, str]]
    alias_of: Callable[[Attribute], str | None]
    dense_as_hex: bool
    _in_array = False

    def print_string_literal(self, string: str) -> None:
        self.print_bytes_literal(string.encode())  # Not every release keeps to MLIR's escapes.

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
        if attribute is not self.whole and (alias := self.alias_of(attribute)) is not None:
            self.print_string(alias)
            return
        self._in_array = self._in_array or isinstance(attribute, DenseArrayBase)
        if isinstance(attribute, DenseIntOrFPElementsAttr) and len(attribute):
            self._print_dense(attribute)
        else:
            super().print_attribute(attribute)
        self._in_array = self._in_array and not isinstance(attribute, DenseArrayBase)

    def _print_dense(self, attribute: DenseIntOrFPElementsAttr) -> None:
        if dense.is_listed(attribute) and not self.dense_as_hex:
            super().print_attribute(attribute)
            return
        self.print_string(f"dense<{dense.literal(attribute, as_hex=self.dense_as_hex)}> : ")
        self.print_attribute(attribute.type)


def _rounds_to(text: str, value: float, type: AnyFloat) -> bool:
    try:
        return float(text) == value or type.unpack(type.pack((float(text),)), 1)[0] == value
    except (OverflowError, NotImplementedError):  # xDSL cannot pack every float type.
        return False
