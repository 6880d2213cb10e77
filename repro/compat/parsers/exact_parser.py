"""A parser that reads literals as MLIR means them, where xDSL's reads something else.

A string of valid UTF-8 is a string, a hexadecimal number among floats is a bit pattern, and a
resource keeps its blob however often it is loaded.
"""

import json
import math
import re
from typing import Any

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerType,
    ModuleOp,
    Signedness,
)
from xdsl.ir import Attribute
from xdsl.parser import AttrParser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import Resources, store_blob
from repro.compat.dense import from_either, odd_integer
from repro.compat.parsers.file_parser import FileParser, Utf8Lexer
from repro.system.literals import unquote
from repro.system.long_text import LongText, bytes_of

_HEX_LITERAL = re.compile(r'<\s*+"((?:0x(?:[0-9A-Fa-f]{2})*+)?)"\s*+>')
_DECIMALS = re.compile(r":([-0-9, ]++)>")


def _float_bytes(text: str, type: AnyFloat) -> bytes:
    if text.lower().startswith("0x"):
        return int(text, 16).to_bytes(type.compile_time_size, "little")
    return type.pack((float(text),))


class _DenseElement(AttrParser._TensorLiteralElement):
    """An element of a dense constant, in which a hexadecimal float is a bit pattern."""

    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if self.value is True and type == IntegerType(1, Signedness.SIGNED):
            return -1  # MLIR prints it so.
        part = type.element_type if isinstance(type, ComplexType) else type
        if not isinstance(part, AnyFloat) or "0x" not in self.span.text:
            return super().to_type(parser, type)
        texts = [text.strip() for text in self.span.text.strip("()").split(",")]
        numbers = tuple(part.unpack(_float_bytes(text, part), 1)[0] for text in texts)
        return numbers[0] if part is type else numbers


class ExactParser(FileParser):
    """Also reads a `LongText`, whose long constants were cut out so that no lexer scans them."""

    lexer_class = Utf8Lexer
    reads_mlirs_text = False
    """Whether hexadecimal that fits both layouts is taken as MLIR's. See `compat.dense`."""

    def __init__(
        self, ctx: Context, text: str | LongText, name: str, resources: Resources | None
    ) -> None:
        """With no `resources`, handles are read and the blob tables are left alone."""
        super().__init__(ctx, LongText.of(text).skeleton, name)
        self._text, self._resources = self.lexer.input.content, resources
        self._cuts = dict(LongText.of(text).cuts)

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        module = super().parse_module(allow_implicit_module)
        if self._cuts:
            self.raise_error("a literal that was cut out is no dense constant")
        return module

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        """Takes over for hexadecimal that was cut out, or whose layout may be MLIR's."""
        start = self.pos
        if (found := _HEX_LITERAL.match(self._text, start)) is None:
            return super().parse_dense_int_or_fp_elements_attr(type)
        self._resume_from(found.end())
        if (shaped := type) is None:
            self.parse_punctuation(":")
            shaped = AttrParser._parse_dense_literal_type(self)
        is_odd = odd_integer(shaped.element_type) is not None
        if not is_odd and found.start(1) not in self._cuts:
            self._resume_from(start)
            return super().parse_dense_int_or_fp_elements_attr(type)
        data = bytes_of(self._cuts.pop(found.start(1), found[1]))
        if is_odd:
            self._admit_dense_type(shaped)
            whole = from_either(data, shaped, is_mlirs=self.reads_mlirs_text)
        else:
            size = math.prod(shaped.get_shape()) * shaped.element_type.compile_time_size
            whole = data if len(data) == size else None
        if whole is None:
            self.raise_error(f"{len(data)} bytes of hexadecimal do not fill the type {shaped}")
        return DenseIntOrFPElementsAttr(shaped, BytesAttr(whole))

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        if self._current_token.kind is not MLIRTokenKind.BYTES_LIT:
            return super()._parse_attribute_entry()
        # A key with a lone surrogate, as Python gives for a file name that is not UTF-8.
        key = unquote(self._current_token.text)
        self._current_token.kind = MLIRTokenKind.BARE_IDENT
        return key, super()._parse_attribute_entry()[1]

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        key = self.parse_identifier_or_str_literal(" for resource handle")
        if self._resources is None:
            return key
        return store_blob(interface, key, self._resources.get(dialect_name, {}).get(key, ""))

    def _parse_tensor_literal_element(self) -> AttrParser._TensorLiteralElement:
        if self._current_token.kind is not MLIRTokenKind.L_PAREN:
            element = super()._parse_tensor_literal_element()
            return _DenseElement(element.is_negative, element.value, element.span)
        # xDSL refuses a complex number with only one part in hexadecimal.
        opening = self._consume_token().span
        real, _ = self._parse_bool_int_or_float()
        self.parse_punctuation(",")
        imaginary, _ = self._parse_bool_int_or_float()
        end = self._parse_token(MLIRTokenKind.R_PAREN, "Expected ')'").span.end
        span = type(opening)(opening.start, end, opening.input)
        return _DenseElement(False, (real, imaginary), span)

    def _parse_builtin_densearray_attr(self) -> Any:
        start = self.pos
        self.parse_punctuation("<")
        element_type = self.parse_attribute()
        if (integers := self._parse_decimal_array(element_type)) is not None:
            return integers
        if not isinstance(element_type, AnyFloat) or not self.parse_optional_punctuation(":"):
            self._resume_from(start)
            return super()._parse_builtin_densearray_attr()
        numbers = self.parse_comma_separated_list(
            self.Delimiter.NONE, self._parse_bool_int_or_float
        )
        self.parse_punctuation(">")
        data = b"".join(_float_bytes(span.text, element_type) for _, span in numbers)
        return DenseArrayBase(element_type, BytesAttr(data))

    def _parse_decimal_array(self, type: Attribute) -> Attribute | None:
        """Parse the `: 1, -2>` of an array of integers at once, and not a token at a time.

        If a number is spelled another way, or xDSL would wrap or refuse it, consume nothing and
        return None.
        """
        found = _DECIMALS.match(self._text, self.pos)
        if found is None or not isinstance(type, IntegerType):
            return None
        try:
            numbers = json.loads(f"[{found[1]}]")
            ends = min(numbers), max(numbers)
        except ValueError:
            return None
        if any(type.normalized_value(end) != end for end in ends):
            return None
        self._resume_from(found.end())
        return DenseArrayBase(type, BytesAttr(type.pack(numbers)))
