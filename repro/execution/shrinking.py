"""Simpler versions of an input."""

import math
import re
from collections.abc import Iterator
from typing import Any

from repro.execution.data import Datum, Input


def simpler_inputs(input: Input) -> Iterator[Input]:
    """Each is simpler in one argument or, for dynamic sizes, in all. The boldest come first."""
    sizes = [size for datum in input for size in datum.shape or ()]
    for size in (1, 2, 3):
        if size < max(sizes, default=0):
            resized = tuple(_resized(datum, size) for datum in input)
            if [datum.shape for datum in resized] != [datum.shape for datum in input]:
                yield resized
    for simplify in (_zeroed, _with_smaller_numbers):
        for at, datum in enumerate(input):
            for elements in simplify(datum):
                yield (*input[:at], datum._replace(elements=elements), *input[at + 1 :])


def _resized(datum: Datum, most: int) -> Datum:
    if datum.shape is None:
        return datum
    stated = re.findall(r"((?<!\d)\d++|\?)x", datum.type)
    pairs = zip(stated, datum.shape, strict=False)
    shape = tuple(min(size, most) if text == "?" else size for text, size in pairs)
    return Datum(datum.type, shape, datum.elements[: math.prod(shape)])


def _zeroed(datum: Datum) -> Iterator[tuple[Any, ...]]:
    """With all the elements that are not zero made so, then half of them, and so on."""
    places = [at for at, number in enumerate(datum.elements) if _rank(number) > _rank(0)]
    size = len(places)
    while size:
        for start in range(0, len(places), size):
            elements = list(datum.elements)
            for at in places[start : start + size]:
                elements[at] = type(elements[at])(0)
            yield tuple(elements)
        size //= 2


def _with_smaller_numbers(datum: Datum) -> Iterator[tuple[Any, ...]]:
    elements = datum.elements
    ones = tuple(type(number)(1) if _rank(number) > _rank(1) else number for number in elements)
    if len(elements) > 1 and any(_rank(number) > _rank(1) for number in elements):
        yield ones
    for at, number in enumerate(elements):
        for smaller in _smaller_numbers(number, datum.type):
            yield (*elements[:at], smaller, *elements[at + 1 :])


def _smaller_numbers(number: Any, type_text: str) -> list[Any]:
    candidates: list[Any] = [sign * size for size in range(1, 5) for sign in (1, -1)]
    if math.isfinite(number):
        whole, sign = int(abs(number)), int(math.copysign(1, number))
        powers = range(0, whole.bit_length(), max(1, whole.bit_length() // 32))
        candidates += [whole, sign * whole, *(sign << power for power in powers)]
        if isinstance(number, int):
            candidates += [sign * (whole - (whole >> power)) for power in powers[1:]]
    if isinstance(number, float):
        candidates = list(map(float, candidates))
    # A true `i1` is -1, and so is a 1 that is made to fit.
    if re.search(r"(^|[x<])i1\b", type_text):
        return []
    return sorted(
        {each for each in candidates if _rank(0) < _rank(each) < _rank(number)}, key=_rank
    )


def _rank(number: Any) -> tuple[int, Any, bool]:
    """Whole numbers before fractions, and those before infinities and NaN; then by size."""
    if not math.isfinite(number):
        return 2, 0, False
    return int(number != int(number)), abs(number), math.copysign(1, number) < 0
