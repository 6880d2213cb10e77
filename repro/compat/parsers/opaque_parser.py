"""A parser for any MLIR project's generic form, which takes types and attributes as raw text."""

import re
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp, UnregisteredOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import stock_context
from repro.compat.parsers.exact_parser import ExactParser
from repro.compat.parsers.shape_parser import ShapeParser
from repro.system.literals import STRING

MakeRaw = Callable[[str], Attribute]

_PIECE = re.compile(rf"{STRING}?|->|<=|[\w.]++|.", re.DOTALL)
_WHOLE = "repro.whole_properties"
"""MLIR lets an op's properties be any attribute, where xDSL needs a dictionary.

Such an attribute is kept under this key. The key follows its text too, to mark where that ends.
"""
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
# Parsed for real, as reductions look into them: function types, strings, symbols and segment sizes.
_UNDERSTOOD = re.compile(r'\(|("[ !#-\[\]-~]*"|@[\w$.]+|array<i32[-:, 0-9]*>)[,}]')


class OpaqueParser(ShapeParser):
    """Needs no dialects: every op is unregistered, but for modules and unrealized casts."""

    def __init__(self, text: str, raw_attribute: MakeRaw, raw_type: MakeRaw) -> None:
        super().__init__(stock_context(), text, "<the tool's generic form>", None)
        self._raw_attribute, self._raw_type = raw_attribute, raw_type
        self._op_classes |= {cls.name: cls for cls in (ModuleOp, UnrealizedConversionCastOp)}

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if name not in self._op_classes:
            self._op_classes[name] = UnregisteredOp.with_name(name)
        return self._op_classes[name]

    def parse_optional_properties_dict(self) -> dict[str, Attribute]:
        if self._text.startswith("<", self.pos) and not self._text.startswith("<{", self.pos):
            self._resume_from(self.pos + 1)
            whole = self._take_raw(">")
            self.parse_punctuation(">")
            return {_WHOLE: self._raw_attribute(f"{whole} {_WHOLE}")}
        return super().parse_optional_properties_dict()

    def parse_optional_type(self) -> Any:
        if self._current_token.kind is MLIRTokenKind.L_PAREN:
            return self.parse_function_type()
        return self._raw_type(self._take_raw(",) \n}"))

    def _parse_optional_block_arg_list(self, block: Any) -> Any:
        # xDSL reads the type of a block argument as an attribute.
        self.parse_attribute = self.parse_type  # type: ignore[method-assign]
        try:
            return super()._parse_optional_block_arg_list(block)
        finally:
            del self.parse_attribute

    def parse_optional_attribute(self) -> Attribute | None:
        found = _UNDERSTOOD.match(self._text, self.pos)
        if found is None:
            return self._raw_attribute(self._take_raw(",}"))
        if found[0] == "(":
            return self.parse_function_type()
        self._resume_from(found.end(1))
        return ExactParser(self.ctx, found[1], "", None).parse_attribute()

    def parse_optional_location(self) -> Any:
        if self._current_token.text != "loc":
            return None
        return self._raw_attribute(self._take_raw(",) \n"))

    def _take_raw(self, stop_at: str) -> str:
        """Consume and return the text up to the first of the characters `stop_at`."""
        text, start = self._text, self.pos
        if (end := end_of_raw(text, start, stop_at)) == len(text):
            self.raise_error("the brackets of this attribute or type are never closed")
        self._resume_from(end)
        return text[start:end]


def end_of_raw(text: str, start: int, stop_at: str) -> int:
    """The index of the first of the characters `stop_at` outside brackets and strings."""
    expected: list[str] = []
    for piece in _PIECE.finditer(text, start):
        if not expected and piece[0] in stop_at:
            return piece.start()
        if piece[0] in _CLOSERS:
            expected.append(_CLOSERS[piece[0]])
        elif expected[-1:] == [piece[0]]:
            expected.pop()
    return len(text)


def with_whole_properties(text: str) -> str:
    """Respell the properties that `OpaqueParser` had to put in a dictionary."""
    return text.replace(f"<{{{_WHOLE} = ", "<").replace(f" {_WHOLE}}}>", ">")
