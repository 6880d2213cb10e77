"""`func`, `cf`, `scf` and `ub`. Older releases of xDSL run few of these ops."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    Successor,
    impl,
    impl_callable,
    impl_terminator,
    register_impls,
)

from repro.compat.interpreter import impl_if_present
from repro.interpreter.dialects.arith import note_regrouping
from repro.interpreter.machine import Machine, yield_operands
from repro.interpreter.scalars import (
    FLOAT_FORMATS,
    INDEX_BITS,
    bit_width,
    box_index,
    boxer,
    fits_signed,
    fitter,
    integers,
    number_in,
    unbox,
)
from repro.interpreter.stops import Poison, Undefined


@register_impls
class FuncFunctions(InterpreterFunctions):
    @impl_callable(func.FuncOp)
    def function(self, machine: Any, op: func.FuncOp, args: PythonValues) -> Any:
        if (entry := op.body.first_block) is None or entry.first_op is None:
            return machine.call_external(op.sym_name.data, op, args)
        return machine.run_ssacfg_region(op.body, args)

    @impl(func.CallOp)
    def call(self, machine: Any, op: func.CallOp, args: PythonValues) -> Any:
        return machine.call_op(op.callee, args)

    return_ = impl_terminator(func.ReturnOp)(yield_operands)

    @impl(UnrealizedConversionCastOp)
    def cast(self, machine: Any, op: UnrealizedConversionCastOp, args: Any) -> PythonValues:
        return tuple(map(machine.cast_value, op.operand_types, op.result_types, args))


@register_impls
class CfFunctions(InterpreterFunctions):
    @impl_terminator(cf.BranchOp)
    def branch(self, machine: Any, op: cf.BranchOp, args: PythonValues) -> Any:
        return Successor(op.successor, args), ()

    @impl_terminator(cf.ConditionalBranchOp)
    def branch_if(self, machine: Any, op: cf.ConditionalBranchOp, args: PythonValues) -> Any:
        if args[0]:
            return Successor(op.then_block, machine.get_values(op.then_arguments)), ()
        return Successor(op.else_block, machine.get_values(op.else_arguments)), ()

    @impl(cf.AssertOp)
    def assert_(self, machine: Any, op: cf.AssertOp, args: PythonValues) -> PythonValues:
        if not args[0]:
            raise Undefined("fails")
        return ()

    @impl_terminator(cf.SwitchOp)
    def switch(self, machine: Any, op: cf.SwitchOp, args: PythonValues) -> Any:
        flag, fit = number_in(args[0]), fitter(op.flag.type)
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


def run_in_parallel(machine: Machine, op: Any, *bounds: Sequence[int]) -> list[PythonValues]:
    """What each iteration yields. `bounds` are the lower bounds, the upper bounds and the steps."""
    ranges = [iterations(machine, *axis) for axis in zip(*bounds, strict=True)]
    machine.expect(prod(map(len, ranges)))
    yielded = []
    with machine.parallel_loop(op) as loop:
        for point in machine.any_order(product(*ranges)):
            loop.iteration = point
            yielded.append(machine.run_ssacfg_region(op.body, tuple(map(box_index, point))))
    return yielded


def joining_op(body: Any, at: int) -> Any:
    """The op that makes what the region `body` yields at `at`, or None for a block argument."""
    return getattr(body.block.last_op.operands[at], "op", None)


@register_impls
class ScfFunctions(InterpreterFunctions):
    @impl(scf.IfOp)
    def if_(self, machine: Any, op: scf.IfOp, args: PythonValues) -> Any:
        return machine.run_ssacfg_region(op.true_region if args[0] else op.false_region, ())

    @impl(scf.IndexSwitchOp)
    def index_switch(self, machine: Any, op: scf.IndexSwitchOp, args: PythonValues) -> Any:
        regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
        return machine.run_ssacfg_region(regions.get(number_in(args[0]), op.default_region), ())

    @impl(scf.WhileOp)
    def while_(self, machine: Any, op: scf.WhileOp, args: PythonValues) -> Any:
        while (tested := machine.run_ssacfg_region(op.before_region, args))[0]:
            args = machine.run_ssacfg_region(op.after_region, tested[1:])
        return tested[1:]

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
        yielded = run_in_parallel(machine, op, *bounds)
        for at, type in enumerate(op.result_types):
            assert last is not None
            body, terms = last.regions[at], [values[at] for values in yielded]
            if type in FLOAT_FORMATS and (join := joining_op(body, 0)) is not None:
                note_regrouping(machine, join.name, type, map(unbox, (totals[at], *terms)))
            for term in terms:
                pair = [machine.blur_value(value, type) for value in (totals[at], term)]
                (totals[at],) = machine.run_ssacfg_region(body, pair)
        return tuple(totals)

    yield_ = impl_terminator(scf.YieldOp)(yield_operands)

    condition = impl_terminator(scf.ConditionOp)(yield_operands)

    reduce = impl_terminator(scf.ReduceOp)(yield_operands)

    reduce_return = impl_terminator(scf.ReduceReturnOp)(yield_operands)


@register_impls
class UbFunctions(InterpreterFunctions):
    @impl_if_present("ub.poison")
    def poison(self, machine: Any, op: Any, args: Any) -> Any:
        return (Poison(op.name),)

    @impl_if_present("ub.unreachable")
    def unreachable(self, machine: Any, op: Any, args: Any) -> Any:
        raise Undefined("is reached")
