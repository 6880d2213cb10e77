"""Spell dense constants. They may be a model's weights, so their bytes are rarely copied."""

import math
from typing import TypeGuard

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerType, i1
from xdsl.ir import Attribute

from repro.compat.dense_layout import from_either, odd_integer, to_mlir

# Beyond this many elements xDSL itself prints hexadecimal, which is exact and quick.
_MOST_LISTED_ELEMENTS = 100
# xDSL and each release of MLIR read a list alike, but not the hexadecimal of `i1` or `i24`.
_MOST_LISTED_ODD_INTEGERS = 1 << 16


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
        return f'"0x{to_mlir(data, element_type).hex().upper()}"'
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
        parsed = from_either(to_mlir(data, integer), attribute.type, is_mlirs=False)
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
