"""The bytes and the text of dense constants. They may be a model's weights, so are rarely copied.

An integer is "odd" if it is not 8, 16, 32 or 64 bits wide. xDSL gives each 1, 2, 4 or 8 bytes, and
extends its sign. MLIR gives it the fewest bytes that hold it, with the spare bits clear. MLIR 22
packs `i1` by the bit, and later releases do not.
"""

import math
from typing import Any, TypeGuard

from xdsl.dialects.builtin import ComplexType, DenseIntOrFPElementsAttr, IntegerType, Signedness, i1
from xdsl.ir import Attribute

# Beyond this many elements xDSL itself prints hexadecimal, which is exact and quick.
_MOST_LISTED_ELEMENTS = 100
# xDSL and each release of MLIR read a list alike, but not the hexadecimal of `i1` or `i24`.
_MOST_LISTED_ODD_INTEGERS = 1 << 16
_LOW_BIT_AS_DIGIT = bytes(b"01"[byte & 1] for byte in range(256))
_DIGIT_AS_BYTE = bytes.maketrans(b"01", b"\0\1")


def is_listed(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether its elements are written one by one, and not as a string of hexadecimal digits."""
    return len(attribute) <= _MOST_LISTED_ELEMENTS


def differs_in_mlir(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether MLIR would misread xDSL's bytes for this constant, written as hexadecimal.

    A huge constant whose elements have the same size in both is taken not to differ, though MLIR
    would clear their spare bits.
    """
    if (integer := odd_integer(attribute.get_element_type())) is None:
        return False
    has_same_size = integer.width.data > max(1, 8 * integer.compile_time_size - 8)
    return not has_same_size or len(attribute) <= _MOST_LISTED_ODD_INTEGERS


def literal(attribute: DenseIntOrFPElementsAttr, *, as_hex: bool) -> str:
    """The text inside `dense<...>`, for a constant that xDSL's printer would not list."""
    data, element_type = shortest_data(attribute), attribute.get_element_type()
    count = len(data) // element_type.compile_time_size
    if as_hex or not odd_integer(element_type) or count > _MOST_LISTED_ODD_INTEGERS:
        return f'"0x{_to_mlir(data, element_type).hex().upper()}"'
    items = [str(value) for value in element_type.unpack(data, count)]
    if element_type == i1:
        items = ["false" if item == "0" else "true" for item in items]
    for size in attribute.get_shape()[::-1] if count > 1 else ():
        items = [f"[{','.join(items[at : at + size])}]" for at in range(0, len(items), size)]
    return items[0]


def is_long_and_odd(attribute: Attribute) -> TypeGuard[DenseIntOrFPElementsAttr]:
    """Whether it is a long constant of odd width, such as a mask of `i1`. See `comes_back`."""
    return (
        type(attribute) is DenseIntOrFPElementsAttr
        and type(attribute.get_element_type()) is IntegerType
        and not is_listed(attribute)
        and fills_its_type(attribute)
        and differs_in_mlir(attribute)
    )


def comes_back(attribute: DenseIntOrFPElementsAttr, *, as_hex: bool) -> bool:
    """Whether parsing its `literal` would give the same bytes, found without parsing it."""
    data, integer = shortest_data(attribute), odd_integer(attribute.get_element_type())
    assert integer is not None
    count = len(data) // integer.compile_time_size
    if as_hex or count > _MOST_LISTED_ODD_INTEGERS:
        parsed = from_either(_to_mlir(data, integer), attribute.type, is_mlirs=False)
        return parsed == attribute.data.data
    return all(integer.normalized_value(n) == n for n in set(integer.unpack(data, count)))


def fills_its_type(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether it has the right number of bytes. xDSL checks this only as it parses."""
    shape, size = attribute.get_shape(), attribute.get_element_type().compile_time_size
    return min(shape, default=1) > 0 and len(attribute.data.data) == math.prod(shape) * size


def is_splat(dense: DenseIntOrFPElementsAttr) -> bool:
    """Whether it has elements, all the same. Unlike xDSL's test, this copies nothing."""
    data = dense.data.data
    return bool(data) and data.startswith(memoryview(data)[len(data) // len(dense) :])


def shortest_data(attribute: DenseIntOrFPElementsAttr) -> bytes:
    """The bytes of the first element if all are alike, and otherwise the bytes of all."""
    data = attribute.data.data
    return data[: len(data) // len(attribute)] if is_splat(attribute) else data


def odd_integer(element_type: Any) -> IntegerType | None:
    """The integer in `element_type`, if xDSL and MLIR lay it out differently. Else None."""
    part = element_type.element_type if isinstance(element_type, ComplexType) else element_type
    if not isinstance(part, IntegerType):
        return None
    width = part.width.data
    is_odd = 0 < width < 64 and width not in (8, 16, 32) and (width > 1 or part is element_type)
    return part if is_odd else None


def _to_mlir(data: bytes, element_type: Any) -> bytes:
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
