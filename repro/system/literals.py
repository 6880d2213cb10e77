"""MLIR's string literals."""

import re

from repro.display import printable

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
"""Matches one literal. Possessive, so that an unclosed literal fails in linear time."""

STRING_OR_COMMENT = rf"{STRING}?|//[^\n]*+"
"""An unclosed literal is taken too, or a search would start again at each quote escaped in it."""

SPLIT_MARKER = "// -----"

_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")
_SPELLINGS = [chr(byte) if 32 <= byte < 127 else f"\\{byte:02X}" for byte in range(256)]
_SPELLINGS[ord('"')], _SPELLINGS[ord("\\")] = "\\22", "\\\\"
_ESCAPE = rb"(?s)\\([0-9A-Fa-f]{2}|.?)"
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def hide_split_marker(text: str) -> str:
    """`--split-input-file` cuts at its marker even inside a string."""
    return text.replace(SPLIT_MARKER, "/\\2F -----")


def quote_bytes(data: bytes) -> str:
    return hide_split_marker(f'"{data.decode("latin-1").translate(_SPELLINGS)}"')


def quote(text: str) -> str:
    return quote_bytes(text.encode(errors="surrogatepass"))


def escape_controls(text: str) -> str:
    """Control characters as MLIR's escapes: the same IR, and safe for a terminal."""
    return printable(text, quote)


def name_or_quoted(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def unquote_bytes(literal: str) -> bytes:
    """Raises ValueError for an escape that MLIR does not know."""

    def unescape(found: re.Match[bytes]) -> bytes:
        if len(found[1]) == 2:
            return bytes.fromhex(found[1].decode())
        if found[1] not in _NAMED_ESCAPES:
            raise ValueError(f"unknown escape '{found[0].decode(errors='replace')}' in a string")
        return _NAMED_ESCAPES[found[1]]

    return re.sub(_ESCAPE, unescape, literal[1:-1].encode())


def unquote(literal: str) -> str:
    return unquote_bytes(literal).decode(errors="surrogatepass")
