"""Dense constants, which may be a model's weights: nothing here copies one."""

import math

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr

from repro.long_text import CHUNK

# Beyond this many elements xDSL itself prints hexadecimal, which is exact and quick.
_MOST_LISTED_ELEMENTS = 100


def is_listed(attribute: DenseIntOrFPElementsAttr) -> bool:
    """Whether its elements are written one by one, and not as a string of hexadecimal digits."""
    return len(attribute) <= _MOST_LISTED_ELEMENTS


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
