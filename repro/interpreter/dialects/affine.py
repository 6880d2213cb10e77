"""`affine`. xDSL's own functions take no symbols, bounds from operands or loop-carried values."""

import math
import operator
from collections.abc import Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

from xdsl.interpreter import PythonValues
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstraintKind, AffineExpr

from repro.interpreter.dialects.arith import combine, note_regrouping
from repro.interpreter.dialects.control_flow import iterations, run_in_parallel
from repro.interpreter.machine import Machine, runs
from repro.interpreter.values import (
    INDEX_BITS,
    Undefined,
    bit_width,
    box_index,
    boxer,
    fits_signed,
    integers,
    unbox,
)

_OPERATORS: dict[AffineBinaryOpKind, Any] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: -(-a // b),
}


def _value(expr: AffineExpr, dims: Sequence[int], symbols: Sequence[int]) -> int:
    if not isinstance(expr, AffineBinaryOpExpr):
        return expr.eval(dims, symbols)
    a, b = _value(expr.lhs, dims, symbols), _value(expr.rhs, dims, symbols)
    if b <= 0 and expr.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul):
        raise Undefined("divides by a number that is not positive")
    result: int = _OPERATORS[expr.kind](a, b)
    if not fits_signed(result, INDEX_BITS):
        raise Undefined("overflows")
    return result


def _apply(attribute: Any, args: PythonValues) -> list[int]:
    map, numbers = attribute.data, integers(args)
    return [_value(expr, numbers[: map.num_dims], numbers[map.num_dims :]) for expr in map.results]


def place(op: Any, args: PythonValues) -> list[int]:
    """The index that a load or store of any dialect names. In `affine`, it goes through a map."""
    map = op.properties.get("map")
    return integers(args) if map is None else _apply(map, args)


def _grouped(choose: Any, bounds: list[int], groups: Any) -> list[int]:
    rest = iter(bounds)
    return [choose(islice(rest, count)) for count in groups.get_values()]


def _identity(kind: str, bits: int) -> float:
    """What a reduction over no iterations gives."""
    least = -(1 << bits - 1)
    identities = {"mulf": 1, "muli": 1, "andi": -1, "minu": -1, "maxs": least, "mins": ~least}
    floats = {"maximumf": -math.inf, "minimumf": math.inf, "maxnumf": math.nan, "minnumf": math.nan}
    return (identities | floats).get(kind, 0)


@runs("affine.apply", "affine.min")
def _least(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (box_index(min(_apply(op.map, args))),)


@runs("affine.for")
def _for(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    lower = max(_apply(op.lowerBoundMap, machine.get_values(op.lowerBoundOperands)))
    upper = min(_apply(op.upperBoundMap, machine.get_values(op.upperBoundOperands)))
    carried: PythonValues = machine.get_values(op.inits)
    for index in iterations(machine, lower, upper, op.step.value.data):
        carried = machine.run_ssacfg_region(op.body, (box_index(index), *carried))
    return carried


@runs("affine.if")
def _if(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    condition, numbers = op.condition.data, integers(args)
    dims, symbols = numbers[: condition.num_dims], numbers[condition.num_dims :]
    holds = True
    for constraint in condition.constraints:
        gap = _value(constraint.lhs, dims, symbols) - _value(constraint.rhs, dims, symbols)
        holds &= gap == 0 or constraint.kind == (
            AffineConstraintKind.ge if gap > 0 else AffineConstraintKind.le
        )
    return machine.run_ssacfg_region(op.then_region if holds else op.else_region, ())


@runs("affine.parallel")
def _parallel(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    split = op.lowerBoundsMap.data.num_dims + op.lowerBoundsMap.data.num_symbols
    lower = _grouped(max, _apply(op.lowerBoundsMap, args[:split]), op.lowerBoundsGroups)
    upper = _grouped(min, _apply(op.upperBoundsMap, args[split:]), op.upperBoundsGroups)
    steps = [step.value.data for step in op.steps]
    kinds, types = [kind.data for kind in op.reductions], op.result_types
    totals = [_identity(kind, bit_width(type)) for kind, type in zip(kinds, types, strict=True)]
    yielded = run_in_parallel(machine, op, lower, upper, steps)
    for at, (kind, type) in enumerate(zip(kinds, types, strict=True)):
        terms = [machine.blur(unbox(values[at]), type) for values in yielded]
        note_regrouping(machine, kind, type, terms)
        totals[at] = reduce(partial(combine, kind, type), terms, totals[at])
    return tuple(boxer(type)(total) for type, total in zip(types, totals, strict=True))
