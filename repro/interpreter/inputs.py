"""Seeded inputs for a function, and stored inputs fitted to its arguments."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    ShapedType,
)
from xdsl.ir import Operation

from repro.interpreter.arrays import MAX_ELEMENTS, has_shape, stated_layout
from repro.interpreter.data import Datum, Input
from repro.interpreter.values import (
    FLOAT_FORMATS,
    CannotRun,
    bit_width,
    element_type,
    fitter,
    type_text,
)
from repro.ir.symbols import walk

_SMALL = 16
_FRESH_ELEMENTS = 509
"""A larger array repeats its first elements. This is a prime, so that the rows still differ."""

_STYLES = ("positive", "small", "zero", "mixed", "tiny", "edge", "mixed", "positive", "constant")


def constants_in(ops: Iterable[Operation]) -> list[Any]:
    """The constants in `ops`. An input that equals one often takes a path of its own."""
    numbers = (
        attribute.value.data
        for root in ops
        for op in walk(root)
        if isinstance(attribute := op.properties.get("value"), IntegerAttr | FloatAttr)
    )
    return list(dict.fromkeys(number for number in numbers if math.isfinite(number)))


def seeded_inputs(types: Sequence[Any], constants: Sequence[Any]) -> Iterator[Input]:
    """Endless inputs, some repeated. The first are the likeliest to be defined and quick."""
    rng, layout_rng = random.Random(0), random.Random(1)
    for turn in count():
        style = _STYLES[turn % len(_STYLES)]
        # Dynamic sizes are mostly equal, because ops often need them to agree.
        size = 4 if turn < 3 else rng.choice((0, 1, 2, 3, 4, 5, 8, None, None))
        data = [_Draw(rng, type, constants).datum(style, size) for type in types]
        # Every other input is dense, because a function may cast a dynamic layout to that.
        for at, type in enumerate(types if turn % 2 else ()):
            data[at] = data[at]._replace(layout=_layout(layout_rng, type, data[at].shape))
        yield tuple(data)


def _layout(rng: random.Random, type: Any, shape: Any) -> tuple[int, ...] | None:
    """A memref's offset and strides, with gaps and in any order where its type leaves them open."""
    if not isinstance(type, MemRefType) or isinstance(type.layout, NoneAttr):
        return None
    stated = stated_layout(type)
    if stated is None or None not in stated:
        return None
    strides = {axis: stride for axis, stride in enumerate(stated[1:]) if stride is not None}
    # Each open stride steps over all that the earlier ones reach, so no two elements share a place.
    reach = sum(max(shape[axis] - 1, 0) * stride for axis, stride in strides.items())
    for axis in rng.sample(range(len(shape)), len(shape)):
        if axis not in strides:
            strides[axis] = reach + rng.randint(1, 3)
            reach += max(shape[axis] - 1, 0) * strides[axis]
    offset = rng.randint(1, 5) if stated[0] is None else stated[0]
    if offset + reach >= MAX_ELEMENTS:
        return None
    return offset, *(strides[axis] for axis in range(len(shape)))


class _Draw:
    """Draws random arguments of one type, in one of the `_STYLES`."""

    def __init__(self, rng: random.Random, type: Any, constants: Sequence[Any]) -> None:
        self._rng, self._type, self._constants = rng, type, constants
        self._element = element_type(type)

    def datum(self, style: str, size: int | None) -> Datum:
        if not isinstance(self._type, ShapedType):
            return Datum(type_text(self._type), None, (self._number(style),))
        shape = tuple(
            stated if stated != DYNAMIC_INDEX else self._rng.randint(1, 6) if size is None else size
            for stated in self._type.get_shape()
        )
        if (total := math.prod(shape)) > MAX_ELEMENTS:
            raise CannotRun(f"{self._type} has more than {MAX_ELEMENTS:,} elements")
        if style in ("mixed", "zero"):
            # One NaN among many elements would hide what becomes of the rest.
            style = self._rng.choice(("small", "random", style))
        fresh = [self._number(style) for _ in range(min(total, _FRESH_ELEMENTS))]
        return Datum(
            type_text(self._type), shape, tuple((fresh * (total // _FRESH_ELEMENTS + 1))[:total])
        )

    def _number(self, style: str) -> Any:
        rng = self._rng
        if style == "mixed":
            style = rng.choice(("small", "tiny", "edge", "random", "constant"))
        if style == "constant" and self._constants:
            number = rng.choice(self._constants) + rng.choice((0, 0, 0, 1, -1))
        elif style in ("edge", "random"):
            is_float = self._element in FLOAT_FORMATS
            number = self._wide_float(style) if is_float else self._wide_integer(style)
        else:
            low, high = {"zero": (0, 0), "tiny": (-1, 2), "positive": (1, 4)}.get(style, (-9, 9))
            number = rng.randint(low, high)
            if self._element in FLOAT_FORMATS and style not in ("zero", "tiny"):
                number += rng.choice((0, 0.5, 0.25, 0.1))
        return fitter(self._element)(number if self._element in FLOAT_FORMATS else int(number))

    def _wide_integer(self, style: str) -> int:
        # An index has 32 bits on some targets, and passes assume that index arithmetic fits.
        bits = 32 if isinstance(self._element, IndexType) else bit_width(self._element)
        rng, top = self._rng, 1 << bits - 1
        if style == "random":
            return rng.choice((1, -1)) * rng.getrandbits(
                rng.choice((bits - 1, rng.randrange(bits)))
            )
        power = 1 << rng.randrange(bits) >> 1
        return rng.choice((0, 1, -1, top - 1, -top, 1 - top, bits - 1, bits, power, power - 1))

    def _wide_float(self, style: str) -> float:
        rng, (epsilon, smallest, largest) = self._rng, FLOAT_FORMATS[self._element]
        if style == "random":
            return rng.uniform(-1, 1) * 10.0 ** rng.randint(-3, 4)
        sizes = (0.0, 0.0, 1.0, math.inf, largest, smallest, smallest * epsilon, 2 / epsilon)
        return math.nan if rng.random() < 0.15 else rng.choice((1, -1)) * rng.choice(sizes)


def fits(input: Input, types: Sequence[Any]) -> bool:
    """Whether an input, perhaps from a file that someone edited, suits these arguments."""
    return len(input) == len(types) and all(map(_datum_fits, input, types))


def _datum_fits(datum: Datum, type: Any) -> bool:
    shape, kind = datum.shape or (), float if element_type(type) in FLOAT_FORMATS else int
    return (
        datum.type == type_text(type)
        and (datum.shape is not None) == isinstance(type, ShapedType)
        and (datum.shape is None or has_shape(type, shape))
        and (datum.layout is None or _layout_fits(datum.layout, type))
        and len(datum.elements) == math.prod(shape)
        and all(isinstance(number, kind | int) for number in datum.elements)
    )


def _layout_fits(layout: Sequence[int], type: Any) -> bool:
    if not isinstance(type, MemRefType) or (stated := stated_layout(type)) is None:
        return False
    return len(stated) == len(layout) and all(
        each in (None, number) for each, number in zip(stated, layout, strict=True)
    )


def inputs_like(known: Input, types: Sequence[Any]) -> Iterator[Input]:
    """Inputs made of the arguments of `known`, for a function whose signature has been edited."""
    if fits(known, types):
        yield known
        return
    rng, others = random.Random(0), seeded_inputs(types, [])
    choices = [[datum for datum in known if _datum_fits(datum, type)] for type in types]
    for turn in range(12 if any(choices) else 0):
        unused, arguments = list(known), []
        for alike, other in zip(choices, next(others), strict=True):
            # The first try keeps the arguments in their order.
            left = [datum for datum in unused if datum in alike][: 1 if turn == 0 else None]
            arguments.append(rng.choice(left) if left else other)
            if left:
                unused.remove(arguments[-1])
        yield tuple(arguments)


def is_small(input: Input) -> bool:
    return all(abs(number) <= _SMALL for datum in input for number in datum.elements)
