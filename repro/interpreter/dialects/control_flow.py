"""`cf`, `scf` and `ub`. xDSL's own branches are right, and are inherited."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from xdsl.dialects import cf, scf, ub
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    Successor,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.interpreters import cf as xdsl_cf
from xdsl.interpreters import scf as xdsl_scf

from repro.interpreter.machine import Machine, yield_operands
from repro.interpreter.scalars import (
    INDEX_BITS,
    bit_width,
    box_index,
    boxer,
    fits_signed,
    fitter,
    integers,
)
from repro.interpreter.stops import Poison, Undefined


@register_impls
class CfFunctions(xdsl_cf.CfFunctions):
    @impl(cf.AssertOp)
    def assert_(self, machine: Any, op: cf.AssertOp, args: PythonValues) -> PythonValues:
        if not args[0]:
            raise Undefined("fails")
        return ()

    @impl_terminator(cf.SwitchOp)
    def switch(self, machine: Any, op: cf.SwitchOp, args: PythonValues) -> Any:
        flag, fit = args[0].value.data, fitter(op.flag.type)
        cases = [] if op.case_values is None else list(map(fit, op.case_values.get_values()))
        if flag not in cases:
            return Successor(op.default_block, machine.get_values(op.default_operands)), ()
        case = cases.index(flag)
        return Successor(op.case_blocks[case], machine.get_values(op.case_operand[case])), ()


def iterations(
    machine: Machine, lower: int, upper: int, step: int, bits: int = INDEX_BITS
) -> range:
    """The values of a loop's induction variable. Stops the run if they exceed its budget."""
    if step <= 0:
        raise Undefined("has a step that is not positive")
    count = max(0, -((lower - upper) // step))
    machine.expect(count)
    if not fits_signed(lower + count * step, bits):
        raise Undefined("overflows its induction variable")
    return range(lower, upper, step)


def parallel_iterations(machine: Machine, *bounds: Sequence[int]) -> list[PythonValues]:
    """`bounds` are the lower bounds, the upper bounds and the steps."""
    ranges = [iterations(machine, *axis) for axis in zip(*bounds, strict=True)]
    machine.expect(prod(map(len, ranges)))
    return machine.any_order(product(*(map(box_index, axis) for axis in ranges)))


@register_impls
class ScfFunctions(xdsl_scf.ScfFunctions):
    @impl(scf.ForOp)
    def for_(self, machine: Any, op: scf.ForOp, args: PythonValues) -> PythonValues:
        box, carried = boxer(op.lb.type), args[3:]
        lower, upper, step = integers(args[:3])
        for index in iterations(machine, lower, upper, step, bit_width(op.lb.type)):
            carried = machine.run_ssacfg_region(op.body, (box(index), *carried))
        return carried

    @impl(scf.ExecuteRegionOp)
    def execute_region(self, machine: Any, op: scf.ExecuteRegionOp, args: Any) -> Any:
        return machine.run_ssacfg_region(op.region, ())

    @impl(scf.ParallelOp)
    def parallel(self, machine: Any, op: scf.ParallelOp, args: PythonValues) -> PythonValues:
        rank = len(op.step)
        bounds = [integers(args[start : start + rank]) for start in (0, rank, 2 * rank)]
        totals, last = list(args[3 * rank :]), op.body.block.last_op
        for indices in parallel_iterations(machine, *bounds):
            for at, term in enumerate(machine.run_ssacfg_region(op.body, indices)):
                assert last is not None
                pair = [machine.blur_value(value, op.res[at].type) for value in (totals[at], term)]
                (totals[at],) = machine.run_ssacfg_region(last.regions[at], pair)
        return tuple(totals)

    reduce = impl_terminator(scf.ReduceOp)(yield_operands)

    reduce_return = impl_terminator(scf.ReduceReturnOp)(yield_operands)


@register_impls
class UbFunctions(InterpreterFunctions):
    @impl(ub.PoisonOp)
    def poison(self, machine: Any, op: ub.PoisonOp, args: Any) -> Any:
        return (Poison(op.name),)

    @impl_terminator(ub.UnreachableOp)
    def unreachable(self, machine: Any, op: ub.UnreachableOp, args: Any) -> Any:
        raise Undefined("is reached")
