"""The bytes of a dense constant whose integers are not 8, 16, 32 or 64 bits wide.

xDSL gives each 1, 2, 4 or 8 bytes, and extends its sign. MLIR gives it the fewest bytes that hold
it, with the spare bits clear. MLIR 22 packs `i1` by the bit, and later releases do not.
"""

import math
from typing import Any

from xdsl.dialects.builtin import ComplexType, IntegerType, Signedness

_LOW_BIT_AS_DIGIT = bytes(b"01"[byte & 1] for byte in range(256))
_DIGIT_AS_BYTE = bytes.maketrans(b"01", b"\0\1")


def odd_integer(element_type: Any) -> IntegerType | None:
    """The integer in `element_type`, if xDSL and MLIR lay it out differently. Else None."""
    part = element_type.element_type if isinstance(element_type, ComplexType) else element_type
    if not isinstance(part, IntegerType):
        return None
    width = part.width.data
    is_odd = 0 < width < 64 and width not in (8, 16, 32) and (width > 1 or part is element_type)
    return part if is_odd else None


def to_mlir(data: bytes, element_type: Any) -> bytes:
    """MLIR's bytes for xDSL's `data`, which may be the one element of a splat.

    If both give an element the same number of bytes, `data` is returned as it is.
    """
    if (integer := odd_integer(element_type)) is None:
        return data
    if integer.width.data == 1:
        bits = data.translate(_LOW_BIT_AS_DIGIT)[::-1]
        if len(data) == 1:  # A splat fills its whole byte.
            bits *= 8
        return int(bits, 2).to_bytes(-(-len(bits) // 8), "little")
    xdsl_size, mlir_size = _sizes(integer)
    if xdsl_size == mlir_size:
        return data
    narrow = bytearray(len(data) // xdsl_size * mlir_size)
    for place in range(mlir_size):
        narrow[place::mlir_size] = data[place::xdsl_size]
    mask = (1 << _top_bits(integer)) - 1
    top = slice(mlir_size - 1, None, mlir_size)
    narrow[top] = narrow[top].translate(bytes(byte & mask for byte in range(256)))
    return bytes(narrow)


def from_either(data: bytes, shaped_type: Any, *, is_mlirs: bool) -> bytes | None:
    """xDSL's bytes for all the elements, or None if `data` has a size that neither would write.

    Where the size fits both, `is_mlirs` says whose they are.
    """
    integer = odd_integer(element_type := shaped_type.element_type)
    assert integer is not None
    count, parts = math.prod(shaped_type.get_shape()), 1 if integer is element_type else 2
    xdsl_size, mlir_size = _sizes(integer)
    fits_xdsl = len(data) in (xdsl_size * parts, xdsl_size * parts * count)
    if fits_xdsl and not (is_mlirs and xdsl_size == mlir_size):
        return data if len(data) > xdsl_size * parts else data * count
    if integer.width.data == 1 and len(data) == -(-count // 8):
        bits = f"{int.from_bytes(data, 'little'):0{8 * len(data)}b}"[::-1][:count]
        data = bits.encode().translate(_DIGIT_AS_BYTE)
    if len(data) not in (mlir_size * parts, mlir_size * parts * count):
        return None
    wide = _widened(data, integer)
    return wide if len(data) > mlir_size * parts else wide * count


def _widened(data: bytes, integer: IntegerType) -> bytes:
    """xDSL's bytes for MLIR's `data`: each element is padded, and its sign extended."""
    xdsl_size, mlir_size = _sizes(integer)
    bits, top = _top_bits(integer), data[mlir_size - 1 :: mlir_size]
    sign = 0 if integer.signedness.data is Signedness.UNSIGNED else 1 << (bits - 1)
    values = [(byte % (1 << bits) ^ sign) - sign for byte in range(256)]
    wide = bytearray(len(top) * xdsl_size)
    for place in range(xdsl_size):
        if place < mlir_size - 1:
            wide[place::xdsl_size] = data[place::mlir_size]
        else:
            shift = 8 * (place - mlir_size + 1)
            wide[place::xdsl_size] = top.translate(bytes(value >> shift & 255 for value in values))
    return bytes(wide)


def _sizes(integer: IntegerType) -> tuple[int, int]:
    """The bytes that one element takes in xDSL, and in MLIR."""
    return integer.compile_time_size, -(-integer.width.data // 8)


def _top_bits(integer: IntegerType) -> int:
    """How many of the integer's bits are in its last byte."""
    return (integer.width.data - 1) % 8 + 1
