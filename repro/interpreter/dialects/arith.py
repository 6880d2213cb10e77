"""`arith` and `math`.

xDSL's own functions know no poison, flags or vectors. Also, `constant-fold-interp` folds with them,
so a fault in one would be on both sides of a comparison, and go unseen.
"""

import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.interpreter import PythonValues
from xdsl.ir import Attribute, Operation

from repro.interpreter.arrays import Array, allocate, as_array, is_shaped
from repro.interpreter.elementwise import Formula, plain, with_width
from repro.interpreter.machine import Machine, runs
from repro.interpreter.values import (
    FLOAT_FORMATS,
    Poison,
    Undefined,
    bit_width,
    boxer,
    element_type,
    first_poison,
    fits_signed,
    fitter,
    unsigned,
)

Unary = Callable[[Any], Any]
Binary = Callable[[Any, Any], Any]


def _overflowing(function: Binary, is_shift: bool = False) -> Formula:
    """An integer op that gives poison if it overflows against its `nsw` or `nuw` flag."""

    def for_op(op: Any) -> Binary:
        bits, flags = bit_width(op.result.type), {flag.value for flag in op.overflow_flags.data}

        def checked(a: int, b: int) -> int | Poison:
            if is_shift and unsigned(b, bits) >= bits:
                return Poison(f"{op.name} shifts by the width or more")
            if is_shift:
                b = unsigned(b, bits)
            if "nsw" in flags and not fits_signed(function(a, b), bits):
                return Poison(f"{op.name} overflows under nsw")
            if "nuw" in flags and function(unsigned(a, bits), unsigned(b, bits)) >> bits:
                return Poison(f"{op.name} overflows under nuw")
            return int(function(a, b))

        return checked if flags or is_shift else function

    return Formula(for_op)


def _shift_right(is_signed: bool, bits: int, a: int, b: int) -> int | Poison:
    if unsigned(b, bits) >= bits:
        return Poison(f"arith.shr{'s' if is_signed else 'u'}i shifts by the width or more")
    return (a if is_signed else unsigned(a, bits)) >> unsigned(b, bits)


def _division(function: Binary, is_signed: bool) -> Formula:
    def divide(bits: int, a: Any, b: Any) -> Any:
        if isinstance(b, Poison):
            return b.value
        if b == 0:
            raise Undefined("divides by zero")
        if isinstance(a, Poison):
            return a
        if not is_signed:
            return function(unsigned(a, bits), unsigned(b, bits))
        if b == -1 and not fits_signed(-a, bits):
            raise Undefined("divides the least integer by -1")
        return function(a, b)

    return with_width(divide, takes_poison=True)


def _towards_zero(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _upwards(a: int, b: int) -> int:
    return -(-a // b)


def _on_unsigned(function: Callable[..., Any]) -> Formula:
    return with_width(lambda bits, *numbers: function(*(unsigned(n, bits) for n in numbers)))


def _halves(bits: int, number: int) -> tuple[int, int]:
    return number, number >> bits


def _divide_floats(a: float, b: float) -> float:
    if b != 0:
        return a / b
    return math.nan if a == 0 else a * math.copysign(math.inf, b)


def _signed_order(number: float) -> tuple[float, float]:
    return number, math.copysign(1, number)


def _extremum(choose: Callable[..., float], a: float, b: float) -> float:
    """`minimumf` or `maximumf`: a NaN wins, and -0.0 is less than 0.0."""
    return math.nan if math.isnan(a) or math.isnan(b) else choose(a, b, key=_signed_order)


def _extreme_number(choose: Callable[..., float], a: float, b: float) -> float:
    """`minnumf` or `maxnumf`: as `_extremum`, but a NaN loses."""
    return b if math.isnan(a) else a if math.isnan(b) else _extremum(choose, a, b)


def _are_opposite_zeros(a: float, b: float) -> bool:
    return a == b == 0 and _signed_order(a) != _signed_order(b)


_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)


def _compare_integers(op: Any) -> Binary:
    predicate, bits = op.predicate.value.data, bit_width(op.lhs.type)
    test = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)[predicate]
    return test if predicate < 6 else lambda a, b: test(unsigned(a, bits), unsigned(b, bits))


def _compare_floats(op: Any) -> Binary:
    """In order, the predicates are false, six ordered tests, ord, six unordered, uno, true."""
    predicate = op.predicate.value.data
    never, always = (lambda a, b: False), (lambda a, b: True)
    test: Binary = (never, *_FLOAT_TESTS, always, *_FLOAT_TESTS, never, always)[predicate]
    return lambda a, b: predicate >= 8 if math.isnan(a) or math.isnan(b) else test(a, b)


def _to_integer(is_signed: bool, op: Operation) -> Callable[[float], int | Poison]:
    bits = bit_width(op.results[0].type)

    def convert(number: float) -> int | Poison:
        if math.isfinite(number):
            whole = int(number)
            if fits_signed(whole, bits) if is_signed else whole >> bits == 0:
                return whole
        return Poison(f"{op.name} is given a number out of range")

    return convert


def _to_float(is_signed: bool, op: Operation) -> Callable[[int], float]:
    bits, is_double = bit_width(op.operands[0].type), bit_width(op.results[0].type) == 64

    def convert(number: int) -> float:
        size = abs(number) if is_signed else unsigned(number, bits)
        # Rounding twice, to a double and then to the type, could differ from rounding once.
        # A last bit that is set if any lost bit was keeps the second rounding right.
        lost = 0 if is_double else max(size.bit_length() - 53, 0)
        size = (size >> lost | bool(unsigned(size, lost))) << lost
        return float(-size if is_signed and number < 0 else size)

    return convert


def _bitcast(op: Operation) -> Callable[[Any], Any]:
    source, target = element_type(op.operands[0].type), element_type(op.results[0].type)
    size = bit_width(source) // 8

    def convert(number: Any) -> Any:
        if source in FLOAT_FORMATS:
            number = int.from_bytes(source.pack((number,)), "little")
        if target in FLOAT_FORMATS:
            return target.unpack(unsigned(number, 8 * size).to_bytes(size, "little"), 1)[0]
        return number

    return convert


def _same(number: Any) -> Any:
    return number


def _as_in_c(function: Unary, poles: dict[int, float] | None = None, is_odd: bool = False) -> Unary:
    """`function`, returning NaN, an infinity or its value in `poles` where Python would raise."""

    def total(x: Any) -> Any:
        try:
            return function(x)
        except ValueError:
            return (poles or {}).get(x, math.nan)
        except OverflowError:
            return math.copysign(math.inf, x) if is_odd else math.inf

    return total


def _approximate(function: Callable[..., float], is_near_one: bool = False) -> Formula:
    return plain(function, is_approximate=True, is_near_one=is_near_one)


def _rounding(function: Callable[[float], int]) -> Formula:
    return plain(lambda x: math.copysign(function(x), x) if math.isfinite(x) else x)


def _half_away_from_zero(x: float) -> int:
    return math.floor(abs(Fraction(x)) + Fraction(1, 2))


def _power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (ValueError, OverflowError):
        if x < 0 and y % 1:
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


def _integer_power(bits: int, base: int, exponent: int) -> int | Poison:
    if exponent >= 0:
        return pow(base, exponent, 1 << bits)
    if base == 0:
        return Poison("math.ipowi raises zero to a negative power")
    return base ** (exponent % 2) if abs(base) == 1 else 0


def _fused_multiply_add(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


_square_root = _as_in_c(math.sqrt)
_IN_PYTHON = "acos acosh asin asinh atan cbrt cos cosh erf exp exp2 sin tan tanh"

FORMULAS: dict[str, Formula] = {
    "arith.addi": _overflowing(operator.add),
    "arith.subi": _overflowing(operator.sub),
    "arith.muli": _overflowing(operator.mul),
    "arith.shli": _overflowing(operator.lshift, is_shift=True),
    "arith.shrsi": with_width(partial(_shift_right, True)),
    "arith.shrui": with_width(partial(_shift_right, False)),
    "arith.andi": plain(operator.and_),
    "arith.ori": plain(operator.or_),
    "arith.xori": plain(operator.xor),
    "arith.divsi": _division(_towards_zero, is_signed=True),
    "arith.divui": _division(operator.floordiv, is_signed=False),
    "arith.floordivsi": _division(operator.floordiv, is_signed=True),
    "arith.ceildivsi": _division(_upwards, is_signed=True),
    "arith.ceildivui": _division(_upwards, is_signed=False),
    "arith.remsi": _division(lambda a, b: a - b * _towards_zero(a, b), is_signed=True),
    "arith.remui": _division(operator.mod, is_signed=False),
    "arith.minsi": plain(min),
    "arith.maxsi": plain(max),
    "arith.minui": _on_unsigned(min),
    "arith.maxui": _on_unsigned(max),
    "arith.addui_extended": with_width(lambda n, a, b: _halves(n, unsigned(a, n) + unsigned(b, n))),
    "arith.mului_extended": with_width(lambda n, a, b: _halves(n, unsigned(a, n) * unsigned(b, n))),
    "arith.mulsi_extended": with_width(lambda n, a, b: _halves(n, a * b)),
    "arith.cmpi": Formula(_compare_integers),
    "arith.addf": plain(operator.add),
    "arith.subf": plain(operator.sub),
    "arith.mulf": plain(operator.mul),
    "arith.divf": plain(_divide_floats),
    "arith.negf": plain(operator.neg),
    "arith.minimumf": plain(partial(_extremum, min)),
    "arith.maximumf": plain(partial(_extremum, max)),
    "arith.minnumf": plain(partial(_extreme_number, min), is_erratic=_are_opposite_zeros),
    "arith.maxnumf": plain(partial(_extreme_number, max), is_erratic=_are_opposite_zeros),
    "arith.cmpf": Formula(_compare_floats),
    "arith.index_cast": plain(_same),
    "arith.trunci": plain(_same),
    "arith.extsi": plain(_same),
    "arith.extui": _on_unsigned(_same),
    "arith.extf": plain(_same),
    "arith.truncf": plain(_same),
    "arith.fptosi": Formula(partial(_to_integer, True)),
    "arith.fptoui": Formula(partial(_to_integer, False)),
    "arith.sitofp": Formula(partial(_to_float, True)),
    "arith.uitofp": Formula(partial(_to_float, False)),
    "arith.bitcast": Formula(_bitcast, is_erratic=lambda number: number != number),
    "math.absf": plain(abs),
    "math.absi": plain(abs),
    "math.copysign": plain(math.copysign, is_erratic=lambda size, sign: math.isnan(sign)),
    "math.ceil": _rounding(math.ceil),
    "math.floor": _rounding(math.floor),
    "math.trunc": _rounding(math.trunc),
    "math.round": _rounding(_half_away_from_zero),
    "math.roundeven": _rounding(round),
    "math.ctlz": with_width(lambda bits, a: bits - unsigned(a, bits).bit_length()),
    "math.cttz": with_width(lambda bits, a: (a & -a).bit_length() - 1 if a else bits),
    "math.ctpop": with_width(lambda bits, a: unsigned(a, bits).bit_count()),
    "math.ipowi": with_width(_integer_power),
    "math.fma": plain(_fused_multiply_add, is_fused=True),
    "math.sqrt": plain(_square_root),
    "math.rsqrt": _approximate(lambda x: _divide_floats(1, _square_root(x))),
    "math.powf": _approximate(_power),
    "math.fpowi": _approximate(_power),
    "math.atan2": _approximate(math.atan2),
    "math.atanh": _approximate(_as_in_c(math.atanh, poles={1: math.inf, -1: -math.inf})),
    "math.sinh": _approximate(_as_in_c(math.sinh, is_odd=True)),
    # MLIR lowers these two to `exp(x) - 1` and `log(1 + x)`.
    "math.expm1": _approximate(_as_in_c(math.expm1), is_near_one=True),
    "math.log1p": _approximate(_as_in_c(math.log1p, poles={-1: -math.inf}), is_near_one=True),
    "math.log": _approximate(_as_in_c(math.log, poles={0: -math.inf})),
    "math.log2": _approximate(_as_in_c(math.log2, poles={0: -math.inf})),
    "math.log10": _approximate(_as_in_c(math.log10, poles={0: -math.inf})),
    **{f"math.{name}": _approximate(_as_in_c(getattr(math, name))) for name in _IN_PYTHON.split()},
    "vector.fma": plain(_fused_multiply_add, is_fused=True),
}


def dense_array(machine: Machine, dense: DenseIntOrFPElementsAttr[Any], type: Any) -> Array:
    machine.spend(len(dense) // 4)
    fit = fitter(type.element_type)
    return allocate(type, type.get_shape(), [fit(number) for number in dense.get_values()])


@runs("arith.constant")
def _constant(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    value, type = op.value, op.result.type
    if isinstance(value, IntegerAttr | FloatAttr):
        return (boxer(type)(value.value.data),)
    if isinstance(value, DenseIntOrFPElementsAttr):
        return (dense_array(machine, value, type),)
    return (machine.value_for_attribute(value, type),)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    return condition if isinstance(condition, Poison) else a if condition else b


@runs("arith.select")
def _select(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    if not is_shaped(args[0]):
        return (_choose(*args),)
    arrays = [as_array(arg) for arg in args]
    if any(array.shape != arrays[0].shape for array in arrays):
        raise Undefined("has operands of different shapes")
    elements = list(map(_choose, *(array.data for array in arrays)))
    return (allocate(op.result.type, arrays[0].shape, elements),)


_KINDS: dict[str, Any] = {
    **dict.fromkeys(("add", "addi", "addf"), operator.add),
    **dict.fromkeys(("mul", "muli", "mulf"), operator.mul),
    **dict.fromkeys(("and", "andi"), operator.and_),
    **dict.fromkeys(("or", "ori"), operator.or_),
    **dict.fromkeys(("xor", "xori"), operator.xor),
    **dict.fromkeys(("mins", "minsi", "minu", "minui"), min),
    **dict.fromkeys(("maxs", "maxsi", "maxu", "maxui"), max),
    "minimumf": partial(_extremum, min),
    "maximumf": partial(_extremum, max),
    "minnumf": partial(_extreme_number, min),
    "maxnumf": partial(_extreme_number, max),
    "assign": lambda old, new: new,
}

ATOMIC_KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)
"""In the order in which MLIR 22 numbers them."""


def combine(kind: str, type: Attribute, old: Any, new: Any) -> Any:
    """One step of a reduction or an atomic update, whose `kind` is as MLIR names it."""
    if (poison := first_poison([new] if kind == "assign" else [old, new])) is not None:
        return poison
    if kind.startswith(("minu", "maxu")):
        old, new = unsigned(old, bit_width(type)), unsigned(new, bit_width(type))
    return fitter(type)(_KINDS[kind](old, new))


def note_regrouping(machine: Machine, kind: str, type: Attribute, terms: Iterable[Any]) -> None:
    """Make the run erratic if some grouping of a reduction's `terms` overflows or underflows.

    `kind` is the reduction's, or the name of the op that joins its terms.
    """
    if (format := FLOAT_FORMATS.get(type)) is None:
        return
    sizes = [abs(term) for term in terms if isinstance(term, float) and 0 < abs(term) < math.inf]
    # The factors of 2 leave room for the rounding of partial results.
    if "mul" in kind:
        machine.is_erratic |= math.prod(size for size in sizes if size > 1) > format.largest / 2
        least = math.prod(size for size in sizes if size < 1)
        machine.is_erratic |= least < 2 * format.smallest_normal
    elif any(word in kind for word in ("add", "sub", "fma")):
        machine.is_erratic |= sum(sizes) > format.largest / 2
