"""`affine`. xDSL's own functions take no symbols, bounds from operands or loop-carried values."""

import math
import operator
from collections.abc import Sequence
from itertools import islice
from typing import Any

from xdsl.dialects import affine
from xdsl.interpreter import PythonValues, impl, register_impls
from xdsl.interpreters import affine as xdsl_affine
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstraintKind,
    AffineExpr,
)

from repro.interpreter.arrays import as_array
from repro.interpreter.dialects.arith import combine
from repro.interpreter.dialects.control_flow import iterations, parallel_iterations
from repro.interpreter.dialects.vector import load_vector, store_vector
from repro.interpreter.scalars import (
    INDEX_BITS,
    bit_width,
    box_index,
    boxer,
    fits_signed,
    integers,
    unbox,
)
from repro.interpreter.stops import Poison, Undefined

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


def _least_or_poison(op: Any, args: PythonValues) -> PythonValues:
    """The least result of the op's map, or poison if that is undefined.

    These ops are pure, so a pass may run one where the original did not.
    """
    try:
        return (box_index(min(_apply(op.map, args))),)
    except Undefined as undefined:
        return (Poison.of_misuse(f"{op.name} {undefined}"),)


def _index(op: Any, args: PythonValues) -> list[int]:
    return integers(args) if op.map is None else _apply(op.map, args)


def _grouped(choose: Any, bounds: list[int], groups: Any) -> list[int]:
    rest = iter(bounds)
    return [choose(islice(rest, count)) for count in groups.get_values()]


def _identity(kind: str, bits: int) -> float:
    """What a reduction over no iterations gives."""
    least = -(1 << bits - 1)
    identities = {"mulf": 1, "muli": 1, "andi": -1, "minu": -1, "maxs": least, "mins": ~least}
    floats = {"maximumf": -math.inf, "minimumf": math.inf, "maxnumf": math.nan, "minnumf": math.nan}
    return (identities | floats).get(kind, 0)


@register_impls
class AffineFunctions(xdsl_affine.AffineFunctions):
    @impl(affine.ApplyOp)
    def apply(self, machine: Any, op: affine.ApplyOp, args: PythonValues) -> PythonValues:
        return _least_or_poison(op, args)

    @impl(affine.MinOp)
    def min_(self, machine: Any, op: affine.MinOp, args: PythonValues) -> PythonValues:
        return _least_or_poison(op, args)

    @impl(affine.LoadOp)
    def load(self, machine: Any, op: affine.LoadOp, args: PythonValues) -> PythonValues:
        return (as_array(args[0]).read(_index(op, args[1:])),)

    @impl(affine.StoreOp)
    def store(self, machine: Any, op: affine.StoreOp, args: PythonValues) -> PythonValues:
        as_array(args[1]).store(_index(op, args[2:]), unbox(args[0]))
        return ()

    @impl(affine.VectorLoadOp)
    def vector_load(self, machine: Any, op: affine.VectorLoadOp, args: Any) -> PythonValues:
        return (load_vector(args[0], _index(op, args[1:]), op.results[0].type),)

    @impl(affine.VectorStoreOp)
    def vector_store(self, machine: Any, op: affine.VectorStoreOp, args: Any) -> PythonValues:
        store_vector(args[0], args[1], _index(op, args[2:]))
        return ()

    @impl(affine.ForOp)
    def for_(self, machine: Any, op: affine.ForOp, args: PythonValues) -> PythonValues:
        lower = max(_apply(op.lowerBoundMap, machine.get_values(op.lowerBoundOperands)))
        upper = min(_apply(op.upperBoundMap, machine.get_values(op.upperBoundOperands)))
        carried: PythonValues = machine.get_values(op.inits)
        for index in iterations(machine, lower, upper, op.step.value.data):
            carried = machine.run_ssacfg_region(op.body, (box_index(index), *carried))
        return carried

    @impl(affine.IfOp)
    def if_(self, machine: Any, op: affine.IfOp, args: PythonValues) -> Any:
        condition, numbers = op.condition.data, integers(args)
        dims, symbols = numbers[: condition.num_dims], numbers[condition.num_dims :]
        holds = True
        for constraint in condition.constraints:
            gap = _value(constraint.lhs, dims, symbols) - _value(constraint.rhs, dims, symbols)
            holds &= gap == 0 or constraint.kind == (
                AffineConstraintKind.ge if gap > 0 else AffineConstraintKind.le
            )
        return machine.run_ssacfg_region(op.then_region if holds else op.else_region, ())

    @impl(affine.ParallelOp)
    def parallel(self, machine: Any, op: affine.ParallelOp, args: PythonValues) -> PythonValues:
        split = op.lowerBoundsMap.data.num_dims + op.lowerBoundsMap.data.num_symbols
        lower = _grouped(max, _apply(op.lowerBoundsMap, args[:split]), op.lowerBoundsGroups)
        upper = _grouped(min, _apply(op.upperBoundsMap, args[split:]), op.upperBoundsGroups)
        steps = [step.value.data for step in op.steps]
        kinds, types = [kind.data for kind in op.reductions], op.result_types
        totals = [_identity(kind, bit_width(type)) for kind, type in zip(kinds, types, strict=True)]
        for indices in parallel_iterations(machine, lower, upper, steps):
            for at, term in enumerate(machine.run_ssacfg_region(op.body, indices)):
                number = machine.blur(unbox(term), types[at])
                totals[at] = combine(kinds[at], types[at], totals[at], number)
        return tuple(boxer(type)(total) for type, total in zip(types, totals, strict=True))
