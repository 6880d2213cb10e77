"""Turns a formula on Python numbers into an op on scalars, vectors and tensors.

Poison, wrapping, rounding and fast-math flags are dealt with here, for every formula alike.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ShapedType
from xdsl.interpreter import PythonValues
from xdsl.ir import Operation

from repro.interpreter.arrays import allocate, as_array, is_shaped, poison_of
from repro.interpreter.machine import Action, Machine
from repro.interpreter.values import (
    FLOAT_FORMATS,
    SCALARS_ARE_ATTRIBUTES,
    Poison,
    bit_width,
    boxer,
    element_type,
    first_poison,
    fitter,
    unbox,
)

_REROUNDING_FLAGS = {"reassoc", "contract", "arcp", "afn"}


class Formula(NamedTuple):
    """How to compute one element of an op's result, and how exact the answer has to be."""

    for_op: Callable[[Any], Callable[..., Any]]
    """Gives the function from the operands' numbers to the result's, or to a tuple of several."""
    takes_poison: bool = False
    """Whether the function is given poison. If not, a poison operand makes all results poison."""
    is_approximate: bool = False
    """Implementations differ in the last places."""
    is_near_one: bool = False
    """It may be computed through a number near 1, as `exp(x) - 1` is, and have that one's error."""
    is_fused: bool = False
    """It may also be computed in two steps, of which the first may overflow."""
    is_erratic: Callable[..., bool] | None = None
    """Whether the result for these operands depends on the target, as the bits of a NaN do."""


def plain(function: Callable[..., Any], **traits: Any) -> Formula:
    """A formula that needs nothing from the op but its operands."""
    return Formula(lambda op: function, **traits)


def with_width(function: Callable[..., Any], **traits: Any) -> Formula:
    """`function` takes the width of the op's first operand, and then the operands."""
    return Formula(lambda op: partial(function, bit_width(op.operands[0].type)), **traits)


def action_for(op: Operation, formula: Formula) -> Action:
    """The action that runs `op` by its formula, on scalars or on each element of arrays."""
    function, compute = formula.for_op(op), _on_numbers(op, formula)
    if isinstance(op.results[0].type, ShapedType):
        return partial(_on_arrays, compute)
    boxers = [boxer(type) for type in op.result_types]
    box = boxers[0]

    def several(machine: Machine, op: Operation, args: PythonValues) -> list[Any]:
        numbers = _each(compute(machine, list(map(unbox, args))), len(boxers))
        return [box(number) for box, number in zip(boxers, numbers, strict=True)]

    def single(machine: Machine, op: Operation, args: PythonValues) -> PythonValues:
        return (box(compute(machine, list(map(unbox, args)))),)

    def binary(machine: Machine, op: Operation, args: PythonValues) -> PythonValues:
        """As `single`, with fewer calls: such ops are most of any run."""
        a, b = args
        if a.__class__ is Poison or b.__class__ is Poison:
            return single(machine, op, args)
        if SCALARS_ARE_ATTRIBUTES:
            a, b = a.value.data, b.value.data
        return (box(function(a, b)),)

    if len(boxers) > 1:
        return several
    return binary if len(op.operands) == 2 and _is_strict(op, formula) else single


def _each(outcome: Any, count: int) -> Sequence[Any]:
    return outcome if isinstance(outcome, tuple) else [outcome] * count


def _on_arrays(compute: Any, machine: Machine, op: Operation, args: PythonValues) -> list[Any]:
    arrays = [as_array(arg) for arg in args if is_shaped(arg)]
    if not arrays:
        return [first_poison(args)] * len(op.results)
    shape, count = arrays[0].shape, arrays[0].size
    if any(array.shape != shape for array in arrays):
        poison = machine.misused(op, "has operands of different shapes")
        return [poison_of(type, poison) for type in op.result_types]
    machine.spend(count)
    columns = [arg.data if is_shaped(arg) else [unbox(arg)] * count for arg in args]
    rows = [_each(compute(machine, row), len(op.results)) for row in zip(*columns, strict=True)]
    results = []
    for index, result in enumerate(op.results):
        fit = fitter(element_type(result.type))
        numbers = [
            row[index] if isinstance(row[index], Poison) else fit(row[index]) for row in rows
        ]
        results.append(allocate(result.type, shape, numbers))
        machine.hold(results[-1])
    return results


def _fastmath_flags(op: Operation) -> set[str]:
    fastmath: Any = op.get_attr_or_prop("fastmath")
    return set() if fastmath is None else {flag.value for flag in fastmath.data}


def _is_strict(op: Operation, formula: Formula) -> bool:
    """Whether the op has exactly one right answer."""
    is_loose = formula.is_approximate or formula.is_fused or formula.is_erratic
    return not is_loose and not _fastmath_flags(op)


def _on_numbers(op: Operation, formula: Formula) -> Callable[[Machine, Sequence[Any]], Any]:
    function = formula.for_op(op)
    for operand in op.operands:
        fitter(element_type(operand.type))  # Refuses a type that Python's numbers cannot hold.
    if formula.takes_poison:
        return lambda machine, numbers: function(*numbers)
    loose = None if _is_strict(op, formula) else _Loose(op, formula)

    def compute(machine: Machine, numbers: Sequence[Any]) -> Any:
        for number in numbers:
            if number.__class__ is Poison:
                return number
        return function(*numbers) if loose is None else loose.compute(machine, numbers)

    return compute


def _either_zero(machine: Machine, number: Any) -> Any:
    """Under `nsz`, a zero may be taken to have either sign."""
    is_zero = isinstance(number, float) and number == 0
    return machine.any_order((number, -number))[0] if is_zero else number


class _Loose:
    """Computes a float op that has more than one right answer, and tells the machine so."""

    def __init__(self, op: Operation, formula: Formula) -> None:
        self._name, self._formula, self._flags = op.name, formula, _fastmath_flags(op)
        self._function = formula.for_op(op)
        self._types = [element_type(value.type) for value in (*op.operands, op.results[0])]
        self._may_regroup = formula.is_fused or bool(self._flags & _REROUNDING_FLAGS)

    def compute(self, machine: Machine, operands: Sequence[Any]) -> Any:
        formula, types = self._formula, self._types
        if formula.is_erratic is not None and formula.is_erratic(*operands):
            machine.is_erratic = True
        if self._may_regroup:
            operands = list(map(machine.blur, operands, types))
        if "nsz" in self._flags:
            operands = [_either_zero(machine, number) for number in operands]
        result = self._function(*operands)
        if isinstance(result, Poison):
            return result
        exact, result = result, fitter(types[-1])(result)
        floats = [number for number in (*operands, result) if isinstance(number, float)]
        if self._may_regroup and self._leaves_normal_range(operands, exact):
            machine.is_erratic = True
        if "nnan" in self._flags and any(map(math.isnan, floats)):
            return Poison(f"{self._name} meets a NaN under nnan")
        if "ninf" in self._flags and any(map(math.isinf, floats)):
            return Poison(f"{self._name} meets an infinity under ninf")
        if "nsz" in self._flags and isinstance(result, float) and result == 0:
            return _either_zero(machine, result)
        if formula.is_near_one:
            error = machine.blur(1.0, types[-1]) - 1
            result += error if error else -0.0
        is_blurred = self._may_regroup or formula.is_approximate
        return machine.blur(result, types[-1]) if is_blurred else result

    def _leaves_normal_range(self, operands: Sequence[Any], result: Any) -> bool:
        """Whether a number overflows or underflows, which regrouping the ops might change."""
        numbers = [*zip((*operands, result), self._types, strict=True)]
        if self._formula.is_fused or self._name == "arith.mulf":
            product = operands[0] * operands[1]
            if product == 0 and operands[0] and operands[1]:
                return True
            numbers.append((product, self._types[0]))
        return any(
            not FLOAT_FORMATS[type].smallest_normal <= abs(number) <= FLOAT_FORMATS[type].largest
            for number, type in numbers
            if isinstance(number, float) and number != 0
        )
