"""xDSL's parser, extended to the locations that MLIR prints and to deep nesting.

Whatever xDSL's own parser accepts within our limits gives the same IR here.
"""

import contextvars
import math
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, IntAttr, ModuleOp, NoneAttr, StringAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input, Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, MLIRToken, MLIRTokenKind

from repro.compat.links import OPS_HAVE_LOCATIONS, UNKNOWN_LOCATION
from repro.limits import MAX_DENSE_BYTES, MAX_REGION_DEPTH
from repro.system.literals import unquote_bytes

T = TypeVar("T")

_REGIONS_PER_STACK = 16
_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*(?=loc\b)", re.MULTILINE)

_LEAST_COPIED_SPLAT = 4096
_NOT_A_SPLAT = (
    MLIRTokenKind.L_SQUARE,
    MLIRTokenKind.GREATER,
    MLIRTokenKind.STRING_LIT,
    MLIRTokenKind.BYTES_LIT,
)
_COMMON_TOKEN = re.compile(
    r"[ \n]*+(?:([A-Za-z_][A-Za-z0-9_$.]*)|(%(?:[0-9]+|[A-Za-z$._-][A-Za-z0-9$._-]*))|([:,()}<>=]))"
)
_KINDS = {1: MLIRTokenKind.BARE_IDENT, 2: MLIRTokenKind.PERCENT_IDENT}


class QuickLexer(MLIRLexer):
    """xDSL's lexer, with one regular expression for the commonest tokens."""

    # xDSL's pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def lex(self) -> MLIRToken:
        found = _COMMON_TOKEN.match(self.input.content, self.pos)
        if found is None or (group := found.lastindex) is None:
            return super().lex()
        start, self.pos = found.span(group)
        kind = _KINDS.get(group) or KIND_BY_PUNCTUATION_SPELLING[found[group]]
        return Token(kind, Span(start, self.pos, self.input))


class Utf8Lexer(QuickLexer):
    """A literal whose escapes spell UTF-8 is a string, where xDSL takes it for bytes."""

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT:
            try:
                MLIRTokenKind.STRING_LIT.get_string_literal_value(token.span)
            except UnicodeDecodeError:
                return token
            token.kind = MLIRTokenKind.STRING_LIT
        return token


@dataclass
class _DenseLiteral:
    """The dense constant that is being parsed."""

    is_splat: bool
    whole_type: Any = None
    """The real type, if xDSL was told that the constant has only one element."""


class FileParser(Parser):
    """Reads what MLIR's tools print, and bounds the depth and memory that a file can ask for."""

    lexer_class: type[MLIRLexer] = QuickLexer

    def __init__(self, ctx: Context, text: str, name: str = "<unknown>") -> None:
        super().__init__(ctx, "", name)
        self._parser_state = ParserState(self.lexer_class(Input(text, name)))
        self._depth = self._dense_bytes = 0
        self._literal = _DenseLiteral(is_splat=False)
        self._read_ahead: dict[int, int] | None = None
        """The start and end of each location alias that was parsed ahead of its turn."""

    @property
    def place(self) -> str:
        """The file, line and column that the parser has reached."""
        return str(self._current_token.span.get_location())

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            return super().parse_module(allow_implicit_module)
        except RecursionError:
            pass
        self.raise_error("an attribute, type or location is nested too deeply")

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        parse = super().parse_optional_region
        if self._current_token.kind is not MLIRTokenKind.L_BRACE:
            return None
        if self._depth == MAX_REGION_DEPTH:
            self.raise_error(f"regions are nested more than {MAX_REGION_DEPTH} deep, the limit")
        self._depth += 1
        try:
            if self._depth % _REGIONS_PER_STACK:
                return parse(arguments)
            return _on_new_stack(lambda: parse(arguments))
        finally:
            self._depth -= 1

    if not OPS_HAVE_LOCATIONS:

        def parse_operation(self) -> Operation:
            """Such a release skips the location of an op only in generic form."""
            op = super().parse_operation()
            self.parse_optional_location()
            return op

        def parse_comma_separated_list(
            self, delimiter: Parser.Delimiter, parse: Callable[[], T], context_msg: str = ""
        ) -> list[T]:
            """Nor does it skip the location of a function's argument."""

            def parse_located() -> T:
                item = parse()
                self.parse_optional_location()
                return item

            each = parse_located if delimiter is self.Delimiter.PAREN else parse
            return super().parse_comma_separated_list(delimiter, each, context_msg)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        """xDSL expands a splat an element at a time, so have it build one, and copy the bytes."""
        start, outer = self.pos, self._literal
        self.parse_punctuation("<", " in dense attribute")
        self._literal = literal = _DenseLiteral(self._current_token.kind not in _NOT_A_SPLAT)
        self._resume_from(start)
        try:
            given = None if type is None else self._admit_dense_type(type)
            parsed = super().parse_dense_int_or_fp_elements_attr(given)
        finally:
            self._literal = outer
        if (whole := literal.whole_type) is None:
            return parsed
        data = parsed.data.data * math.prod(whole.get_shape())
        return builtin.DenseIntOrFPElementsAttr(whole, builtin.BytesAttr(data))

    def _parse_dense_literal_type(self) -> Any:
        return self._admit_dense_type(super()._parse_dense_literal_type())

    def _admit_dense_type(self, shaped: Any) -> Any:
        """Count a constant's bytes against the limit, and return the type that xDSL is to build."""
        elements = max(0, math.prod(shaped.get_shape()))
        self._dense_bytes += elements * shaped.element_type.compile_time_size
        if self._dense_bytes > MAX_DENSE_BYTES + len(self.lexer.input.content):
            self.raise_error(
                f"the dense constants add up to over {MAX_DENSE_BYTES >> 30} GiB, the limit"
            )
        if not self._literal.is_splat or elements < _LEAST_COPIED_SPLAT:
            return shaped
        self._literal.whole_type = shaped
        return builtin.TensorType(shaped.element_type, [1])

    def _parse_alias_def(self) -> None:
        if self._read_ahead and self.pos in self._read_ahead:
            self._resume_from(self._read_ahead[self.pos])
        else:
            super()._parse_alias_def()  # type: ignore[no-untyped-call]

    def _read_location_aliases(self) -> None:
        """Parse all the location aliases ahead, as MLIR defines most of them after the module."""
        self._read_ahead = {}
        resume = self.pos
        for found in _LOCATION_ALIAS.finditer(self.lexer.input.content, resume):
            self._resume_from(found.end())
            self.attribute_aliases[found[1]] = self.parse_attribute()
            self._read_ahead[found.start(1)] = self.pos
        self._resume_from(resume)

    def parse_optional_location(self) -> Any:
        if not self.parse_optional_keyword("loc"):
            return None
        with self.in_parens():
            return self._parse_inner_location()

    def _parse_inner_location(self) -> Attribute:
        token = self._current_token
        if token.kind in (MLIRTokenKind.STRING_LIT, MLIRTokenKind.BYTES_LIT):
            self._consume_token()
            name = StringAttr(unquote_bytes(token.text).decode(errors="replace"))
            return self._parse_named_location(name)
        if token.kind is MLIRTokenKind.HASH_IDENT:
            if token.text not in self.attribute_aliases and self._read_ahead is None:
                self._read_location_aliases()
            if not isinstance(aliased := self.parse_attribute(), builtin.LocationAttr):
                self.raise_error("Expected location alias.")
            return aliased
        if self.parse_optional_keyword("unknown"):
            return UNKNOWN_LOCATION
        if self.parse_optional_keyword("callsite"):
            with self.in_parens():
                callee = self._parse_inner_location()
                self.parse_keyword("at")
                return _location("CallSiteLoc", callee, self._parse_inner_location())
        if self.parse_optional_keyword("fused"):
            metadata: Attribute = NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(
                self.Delimiter.SQUARE, self._parse_inner_location
            )
            return _location("FusedLoc", ArrayAttr(parts), metadata)
        if self.parse_optional_identifier() is not None:
            self.raise_error("Unsupported location type.")
        self.raise_error("Unexpected location syntax.")

    def _parse_named_location(self, name: StringAttr) -> Attribute:
        if self.parse_optional_punctuation("("):
            inner = self._parse_inner_location()
            self.parse_punctuation(")")
            return _location("NameLoc", name, inner)
        if not self.parse_optional_punctuation(":"):
            return _location("NameLoc", name, NoneAttr())
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0
        # xDSL has no ranges, so a range becomes its start.
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer(False, False)
            self.parse_punctuation(":")
            self.parse_integer(False, False)
        return FileLineColLoc(name, IntAttr(line), IntAttr(column))


def _location(kind: str, *parameters: Attribute) -> Attribute:
    """A location of a kind that the installed release lacks is read as unknown."""
    return getattr(builtin, kind)(*parameters) if hasattr(builtin, kind) else UNKNOWN_LOCATION


def _on_new_stack(work: Callable[[], T]) -> T:
    """Call `work` in a new thread, and wait for it.

    The recursion limit counts by thread, so this gains depth without changing the host's limit.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    thread.join()
    if errors:
        raise errors[0]
    return results[0]
