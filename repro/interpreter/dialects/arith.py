"""`arith`.

xDSL's own functions know no poison, flags or vectors. Also, `constant-fold-interp` folds with them,
so a fault in one would be on both sides of a comparison, and go unseen.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Attribute, Operation

from repro.interpreter.arrays import Array, allocate, as_array, is_shaped
from repro.interpreter.elementwise import Formula, plain, with_width
from repro.interpreter.machine import Machine, first_poison
from repro.interpreter.scalars import (
    FLOAT_FORMATS,
    bit_width,
    boxer,
    element_type,
    fits_signed,
    fitter,
    unsigned,
)
from repro.interpreter.stops import Poison, Undefined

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


def divide_floats(a: float, b: float) -> float:
    if b != 0:
        return a / b
    return math.nan if a == 0 else a * math.copysign(math.inf, b)


def _signed_order(number: float) -> tuple[float, float]:
    return number, math.copysign(1, number)


def extremum(choose: Callable[..., float], a: float, b: float) -> float:
    """`minimumf` or `maximumf`: a NaN wins, and -0.0 is less than 0.0."""
    return math.nan if math.isnan(a) or math.isnan(b) else choose(a, b, key=_signed_order)


def extreme_number(choose: Callable[..., float], a: float, b: float) -> float:
    """`minnumf` or `maxnumf`: as `extremum`, but a NaN loses."""
    return b if math.isnan(a) else a if math.isnan(b) else extremum(choose, a, b)


def _are_opposite_zeros(a: float, b: float) -> bool:
    return a == b == 0 and _signed_order(a) != _signed_order(b)


_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)


def _compare_integers(op: arith.CmpiOp) -> Binary:
    predicate, bits = op.predicate.value.data, bit_width(op.lhs.type)
    test = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)[predicate]
    return test if predicate < 6 else lambda a, b: test(unsigned(a, bits), unsigned(b, bits))


def _compare_floats(op: arith.CmpfOp) -> Binary:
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


def _select(condition: Any, a: Any, b: Any) -> Any:
    return condition if isinstance(condition, Poison) else a if condition else b


def _same(number: Any) -> Any:
    return number


FORMULAS: dict[type[Operation], Formula] = {
    arith.AddiOp: _overflowing(operator.add),
    arith.SubiOp: _overflowing(operator.sub),
    arith.MuliOp: _overflowing(operator.mul),
    arith.ShLIOp: _overflowing(operator.lshift, is_shift=True),
    arith.ShRSIOp: with_width(partial(_shift_right, True)),
    arith.ShRUIOp: with_width(partial(_shift_right, False)),
    arith.AndIOp: plain(operator.and_),
    arith.OrIOp: plain(operator.or_),
    arith.XOrIOp: plain(operator.xor),
    arith.DivSIOp: _division(_towards_zero, is_signed=True),
    arith.DivUIOp: _division(operator.floordiv, is_signed=False),
    arith.FloorDivSIOp: _division(operator.floordiv, is_signed=True),
    arith.CeilDivSIOp: _division(_upwards, is_signed=True),
    arith.CeilDivUIOp: _division(_upwards, is_signed=False),
    arith.RemSIOp: _division(lambda a, b: a - b * _towards_zero(a, b), is_signed=True),
    arith.RemUIOp: _division(operator.mod, is_signed=False),
    arith.MinSIOp: plain(min),
    arith.MaxSIOp: plain(max),
    arith.MinUIOp: _on_unsigned(min),
    arith.MaxUIOp: _on_unsigned(max),
    arith.AddUIExtendedOp: with_width(lambda n, a, b: _halves(n, unsigned(a, n) + unsigned(b, n))),
    arith.MulUIExtendedOp: with_width(lambda n, a, b: _halves(n, unsigned(a, n) * unsigned(b, n))),
    arith.MulSIExtendedOp: with_width(lambda n, a, b: _halves(n, a * b)),
    arith.CmpiOp: Formula(_compare_integers),
    arith.AddfOp: plain(operator.add),
    arith.SubfOp: plain(operator.sub),
    arith.MulfOp: plain(operator.mul),
    arith.DivfOp: plain(divide_floats),
    arith.NegfOp: plain(operator.neg),
    arith.MinimumfOp: plain(partial(extremum, min)),
    arith.MaximumfOp: plain(partial(extremum, max)),
    arith.MinnumfOp: plain(partial(extreme_number, min), is_erratic=_are_opposite_zeros),
    arith.MaxnumfOp: plain(partial(extreme_number, max), is_erratic=_are_opposite_zeros),
    arith.CmpfOp: Formula(_compare_floats),
    arith.IndexCastOp: plain(_same),
    arith.TruncIOp: plain(_same),
    arith.ExtSIOp: plain(_same),
    arith.ExtUIOp: _on_unsigned(_same),
    arith.ExtFOp: plain(_same),
    arith.TruncFOp: plain(_same),
    arith.FPToSIOp: Formula(partial(_to_integer, True)),
    arith.FPToUIOp: Formula(partial(_to_integer, False)),
    arith.SIToFPOp: Formula(partial(_to_float, True)),
    arith.UIToFPOp: Formula(partial(_to_float, False)),
    arith.BitcastOp: Formula(_bitcast, is_erratic=lambda number: number != number),
}


def dense_array(machine: Any, dense: DenseIntOrFPElementsAttr[Any], type: Any) -> Array:
    machine.spend(len(dense) // 4)
    fit = fitter(type.element_type)
    return allocate(type, type.get_shape(), [fit(number) for number in dense.get_values()])


@register_impls
class ArithFunctions(InterpreterFunctions):
    @impl(arith.ConstantOp)
    def constant(self, machine: Interpreter, op: arith.ConstantOp, args: Any) -> PythonValues:
        value, type = op.value, op.result.type
        if isinstance(value, IntegerAttr | FloatAttr):
            return (boxer(type)(value.value.data),)
        if isinstance(value, DenseIntOrFPElementsAttr):
            return (dense_array(machine, value, type),)
        return (machine.value_for_attribute(value, type),)

    @impl(arith.SelectOp)
    def select(self, machine: Interpreter, op: arith.SelectOp, args: Any) -> PythonValues:
        if not is_shaped(args[0]):
            return (_select(*args),)
        arrays = [as_array(arg) for arg in args]
        if any(array.shape != arrays[0].shape for array in arrays):
            raise Undefined("has operands of different shapes")
        elements = list(map(_select, *(array.data for array in arrays)))
        return (allocate(op.result.type, arrays[0].shape, elements),)


_KINDS: dict[str, Any] = {
    **dict.fromkeys(("add", "addi", "addf"), operator.add),
    **dict.fromkeys(("mul", "muli", "mulf"), operator.mul),
    **dict.fromkeys(("and", "andi"), operator.and_),
    **dict.fromkeys(("or", "ori"), operator.or_),
    **dict.fromkeys(("xor", "xori"), operator.xor),
    **dict.fromkeys(("mins", "minsi", "minu", "minui"), min),
    **dict.fromkeys(("maxs", "maxsi", "maxu", "maxui"), max),
    "minimumf": partial(extremum, min),
    "maximumf": partial(extremum, max),
    "minnumf": partial(extreme_number, min),
    "maxnumf": partial(extreme_number, max),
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
