"""Integers, floats and poison, and the ways in which a run ends without a result.

xDSL's interpreter passes a number as an attribute in newer releases, and as itself in older ones.
"""

import math
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, NoReturn

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IndexType, IntegerType, Signedness
from xdsl.ir import Attribute

from repro.compat.interpreter import scalars_are_attributes, unchecked_maker

INDEX_BITS = 64
SCALARS_ARE_ATTRIBUTES = scalars_are_attributes()


class Stop(Exception):
    """Ends a run early. Its message completes a sentence that begins with the op's name."""

    op_name: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.op_name, super().__str__())))


class Undefined(Stop):
    """The program has undefined behaviour on this input."""


class OutOfSteps(Stop):
    """The run has used its budget."""


class CannotRun(Stop):
    """The fault is the interpreter's, not the program's."""


@dataclass(frozen=True)
class Poison:
    """The result of, say, too wide a shift. A pass may add such an op if nothing depends on it.

    It takes the place of a scalar or an array, and raises `Undefined` when its value is read.
    """

    cause: str

    @property
    def value(self) -> NoReturn:
        raise Undefined(f"depends on poison ({self.cause})")

    def __bool__(self) -> bool:
        return self.value


def first_poison(values: Iterable[Any]) -> Poison | None:
    for value in values:
        if value.__class__ is Poison:
            return value
    return None


class FloatFormat(NamedTuple):
    epsilon: float
    smallest_normal: float
    largest: float


def _format(fraction_bits: int, largest_exponent: int) -> FloatFormat:
    epsilon = 2.0**-fraction_bits
    return FloatFormat(
        epsilon, 2.0 ** (1 - largest_exponent), (2 - epsilon) * 2.0**largest_exponent
    )


FLOAT_FORMATS: dict[Attribute, FloatFormat] = {
    builtin.BFloat16Type(): _format(7, 127),
    builtin.f16: _format(10, 15),
    builtin.f32: _format(23, 127),
    builtin.f64: _format(52, 1023),
}


def is_scalar(type: Attribute) -> bool:
    if isinstance(type, IntegerType):
        return type.bitwidth > 0
    return isinstance(type, IndexType) or type in FLOAT_FORMATS


@lru_cache(maxsize=256)
def type_text(type: Attribute) -> str:
    return str(type)


def element_type(type: Attribute) -> Any:
    return type.get_element_type() if isinstance(type, builtin.ContainerType) else type


def bit_width(type: Attribute) -> int:
    element = element_type(type)
    return INDEX_BITS if isinstance(element, IndexType) else int(element.bitwidth)


def unsigned(number: int, bits: int) -> int:
    return number & ((1 << bits) - 1)


def fits_signed(number: int, bits: int) -> bool:
    return -(1 << bits - 1) <= number < 1 << bits - 1


def _round_by_packing(packer: struct.Struct, number: float) -> float:
    try:
        rounded: float = packer.unpack(packer.pack(number))[0]
    except OverflowError:
        return math.copysign(math.inf, number)
    return rounded


def _round_to_format(format: FloatFormat, number: float) -> float:
    if not math.isfinite(number):
        return number
    size = min(abs(number), 2 * format.largest)
    last_place = math.ldexp(format.epsilon, math.frexp(max(size, format.smallest_normal))[1] - 1)
    size = round(size / last_place) * last_place
    return math.copysign(size if size <= format.largest else math.inf, number)


@cache
def fitter(type: Any) -> Callable[[Any], Any]:
    """A function that wraps or rounds a number to `type`.

    Signless integers come out signed, so a true `i1` is -1.
    """
    if not is_scalar(type):
        raise CannotRun(f"has the type {type}")
    if isinstance(type, builtin.BFloat16Type):  # `struct` has no code for it.
        return partial(_round_to_format, FLOAT_FORMATS[type])
    if type in FLOAT_FORMATS:
        return partial(_round_by_packing, struct.Struct(type.format))
    mask = (1 << bit_width(type)) - 1
    is_unsigned = isinstance(type, IntegerType) and type.signedness.data == Signedness.UNSIGNED
    half = 0 if is_unsigned else (mask + 1) // 2
    return lambda number: ((number + half) & mask) - half


@cache
def boxer(type: Attribute) -> Callable[[Any], Any]:
    """A function that makes the interpreter's value of `type` from a number. Poison stays."""
    fit = fitter(type)
    if not SCALARS_ARE_ATTRIBUTES:
        return lambda number: number if number.__class__ is Poison else fit(number)
    make = unchecked_maker(IntegerType(INDEX_BITS) if isinstance(type, IndexType) else type)
    return lambda number: number if number.__class__ is Poison else make(fit(number))


box_index = boxer(IndexType())


def unbox(value: Any) -> Any:
    """The number in a scalar. Poison stays poison."""
    return value.value.data if SCALARS_ARE_ATTRIBUTES and value.__class__ is not Poison else value


def number_in(value: Any) -> Any:
    """The number in a scalar. Poison raises `Undefined`."""
    return value.value.data if SCALARS_ARE_ATTRIBUTES or value.__class__ is Poison else value


def integers(values: Iterable[Any]) -> list[int]:
    """The numbers in indices, sizes or bounds. Poison there raises `Undefined`."""
    return list(map(number_in, values))
