"""`func`, `cf`, `scf` and `ub`, and the ops that print."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    Successor,
    impl_callable,
    impl_external,
    register_impls,
)

from repro.interpreter.arrays import is_shaped
from repro.interpreter.dialects.arith import note_regrouping
from repro.interpreter.machine import Machine, runs
from repro.interpreter.values import (
    FLOAT_FORMATS,
    INDEX_BITS,
    Poison,
    Undefined,
    bit_width,
    box_index,
    boxer,
    first_poison,
    fits_signed,
    fitter,
    integers,
    number_in,
    unbox,
)


@register_impls
class CallFunctions(InterpreterFunctions):
    """Calls go through xDSL's dispatch, so that a project can add its own kinds of function."""

    @impl_callable(FuncOp)
    def function(self, machine: Any, op: FuncOp, args: PythonValues) -> Any:
        if (entry := op.body.first_block) is None or entry.first_op is None:
            return machine.call_external(op.sym_name.data, op, args)
        return machine.run_ssacfg_region(op.body, args)

    @impl_external("putchar")
    def putchar(self, machine: Any, op: Any, args: PythonValues) -> PythonValues:
        _print_char(machine, op, args)
        return args[: len(op.function_type.outputs)]


@runs("func.call")
def _call(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return machine.call_op(op.callee, args)


@runs("func.return", "scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return")
@runs("affine.yield", "linalg.yield", "memref.alloca_scope.return")
def _yield(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return args


@runs("builtin.unrealized_conversion_cast")
def _cast(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return tuple(map(machine.cast_value, op.operand_types, op.result_types, args))


@runs("cf.br")
def _branch(machine: Machine, op: Any, args: PythonValues) -> Successor:
    return Successor(op.successor, args)


@runs("cf.cond_br")
def _branch_if(machine: Machine, op: Any, args: PythonValues) -> Successor:
    if args[0]:
        return Successor(op.then_block, machine.get_values(op.then_arguments))
    return Successor(op.else_block, machine.get_values(op.else_arguments))


@runs("cf.assert")
def _assert(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    if not args[0]:
        raise Undefined("fails")
    return ()


@runs("cf.switch")
def _switch(machine: Machine, op: Any, args: PythonValues) -> Successor:
    flag, fit = number_in(args[0]), fitter(op.flag.type)
    cases = [] if op.case_values is None else list(map(fit, op.case_values.get_values()))
    if flag not in cases:
        return Successor(op.default_block, machine.get_values(op.default_operands))
    case = cases.index(flag)
    return Successor(op.case_blocks[case], machine.get_values(op.case_operand[case]))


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


@runs("scf.if")
def _if(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return machine.run_ssacfg_region(op.true_region if args[0] else op.false_region, ())


@runs("scf.index_switch")
def _index_switch(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return machine.run_ssacfg_region(regions.get(number_in(args[0]), op.default_region), ())


@runs("scf.while")
def _while(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    while (tested := machine.run_ssacfg_region(op.before_region, args))[0]:
        args = machine.run_ssacfg_region(op.after_region, tested[1:])
    return tested[1:]


@runs("scf.for")
def _for(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    box, carried = boxer(op.lb.type), args[3:]
    lower, upper, step = integers(args[:3])
    for index in iterations(machine, lower, upper, step, bit_width(op.lb.type)):
        carried = machine.run_ssacfg_region(op.body, (box(index), *carried))
    return carried


@runs("scf.execute_region")
def _execute_region(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return machine.run_ssacfg_region(op.region, ())


@runs("scf.parallel")
def _parallel(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    rank = len(op.step)
    bounds = [integers(args[start : start + rank]) for start in (0, rank, 2 * rank)]
    totals, last = list(args[3 * rank :]), op.body.block.last_op
    yielded = run_in_parallel(machine, op, *bounds)
    for at, type in enumerate(op.result_types):
        body, terms = last.regions[at], [values[at] for values in yielded]
        if type in FLOAT_FORMATS and (join := joining_op(body, 0)) is not None:
            note_regrouping(machine, join.name, type, map(unbox, (totals[at], *terms)))
        for term in terms:
            pair: PythonValues = totals[at], term
            if type in FLOAT_FORMATS:
                pair = tuple(boxer(type)(machine.blur(unbox(value), type)) for value in pair)
            (totals[at],) = machine.run_ssacfg_region(body, pair)
    return tuple(totals)


@runs("ub.poison")
def _poison(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (Poison(op.name),)


@runs("ub.unreachable")
def _unreachable(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    raise Undefined("is reached")


def _printable(value: Any) -> Any:
    """The number or numbers in `value`. To print poison is undefined behaviour."""
    if not is_shaped(value):
        return number_in(value)
    poison = first_poison(elements := value.data)
    return elements if poison is None else poison.value


@runs("printf.print_format")
def _print_format(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    # Not `str.format`, which would let the IR name attributes to read.
    first, *pieces = op.format_str.data.split("{}")
    machine.print(first, end="")
    for arg, piece in zip(args, pieces, strict=True):
        machine.print(_printable(arg), piece, sep="", end="")
    return ()


@runs("printf.print_int", "vector.print")
def _print(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    machine.print(_printable(args[0]), end="\n" if op.name == "vector.print" else "")
    return ()


@runs("printf.print_char")
def _print_char(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    machine.print(chr(_printable(args[0]) & 0xFF), end="")
    return ()
