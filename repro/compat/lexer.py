"""xDSL's lexer, with a short cut for the commonest tokens."""

import re

from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import (
    KIND_BY_PUNCTUATION_SPELLING,
    MLIRLexer,
    MLIRToken,
    MLIRTokenKind,
)

_COMMON_TOKEN = re.compile(
    r"[ \n]*+(?:([A-Za-z_][A-Za-z0-9_$.]*)|(%(?:[0-9]+|[A-Za-z$._-][A-Za-z0-9$._-]*))|([:,()}<>=]))"
)
_KINDS = {1: MLIRTokenKind.BARE_IDENT, 2: MLIRTokenKind.PERCENT_IDENT}


class QuickLexer(MLIRLexer):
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
