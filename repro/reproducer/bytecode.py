"""MLIR bytecode with a reproducer's trailer in it. This file imports no xDSL.

MLIR's Python bindings cannot add a resource to bytecode, so the trailer goes at the start of the
text that names the bytecode's producer. Any tool of that project still reads the IR.
"""

import re

BYTECODE_MAGIC = b"ML\xefR"
IN_BYTECODE = "<the IR is MLIR bytecode, which only --tool reads>"
"""Stands for the IR where only the trailer has been read."""

_PRODUCER_AT = len(BYTECODE_MAGIC) + 1  # The version, one byte, comes between.
_TRAILER = re.compile(rb"\n\{-#\n[ -~\n]*?\n#-\}\n")
# Blobs are aligned by their offset in the file, so they may move only by whole pages.
_PAGE = 4096


def with_trailer(bytecode: bytes, trailer: str) -> bytes:
    """The new trailer hides any that the bytecode has already."""
    text, view = trailer.encode(), memoryview(bytecode)
    return b"".join([view[:_PRODUCER_AT], text, b" " * (-len(text) % _PAGE), view[_PRODUCER_AT:]])


def trailer_in(bytecode: bytes) -> str:
    """Empty for bytecode that `with_trailer` did not make."""
    found = _TRAILER.match(bytecode, _PRODUCER_AT)
    return found[0].decode() if found else ""
