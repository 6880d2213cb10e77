"""Dense constants, which may be a model's weights: nothing here copies one."""

import math

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, i1

from repro.compat.dense_layout import odd_integer, to_mlir
from repro.long_text import CHUNK

# Beyond this many elements xDSL itself prints hexadecimal, which is exact and quick.
_MOST_LISTED_ELEMENTS = 100
# xDSL and each release of MLIR read a list alike, but not the hexadecimal of `i1` or `i24`.
_MOST_LISTED_ODD_INTEGERS = 1 << 16


def is_listed(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether its elements are written one by one, and not as a string of hexadecimal digits."""
    return len(attribute) <= _MOST_LISTED_ELEMENTS


def differs_in_mlir(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether xDSL's bytes will not do as its hexadecimal.

    A huge one with elements of MLIR's size is let pass, though MLIR would clear their spare bits.
    """
    if (integer := odd_integer(attribute.get_element_type())) is None:
        return False
    has_same_size = integer.width.data > max(1, 8 * integer.compile_time_size - 8)
    return not has_same_size or len(attribute) <= _MOST_LISTED_ODD_INTEGERS


def literal(attribute: DenseIntOrFPElementsAttr, *, as_hex: bool) -> str:
    """What stands in `dense<...>`, for one that xDSL's printer would not list."""
    data, element_type = shortest_data(attribute), attribute.get_element_type()
    count = len(data) // element_type.compile_time_size
    if as_hex or not odd_integer(element_type) or count > _MOST_LISTED_ODD_INTEGERS:
        return f'"0x{to_mlir(data, element_type).hex().upper()}"'
    items = [str(value) for value in element_type.unpack(data, count)]
    if element_type == i1:
        items = ["false" if item == "0" else "true" for item in items]
    for size in attribute.get_shape()[::-1] if count > 1 else ():
        items = [f"[{','.join(items[at : at + size])}]" for at in range(0, len(items), size)]
    return items[0]


def fills_its_type(attribute: DenseIntOrFPElementsAttr) -> bool:
    """xDSL's verifier does not check this, but its parser does."""
    shape, size = attribute.get_shape(), attribute.get_element_type().compile_time_size
    return min(shape, default=1) > 0 and len(attribute.data.data) == math.prod(shape) * size


def shortest_data(attribute: DenseIntOrFPElementsAttr) -> bytes:
    """The first element if all are alike, and otherwise all."""
    data = attribute.data.data
    first = data[: len(data) // len(attribute)]
    run = first * min(len(attribute), CHUNK // len(first))
    is_splat = all(
        data.startswith(run[: len(data) - at], at) for at in range(0, len(data), len(run))
    )
    return first if is_splat else data
