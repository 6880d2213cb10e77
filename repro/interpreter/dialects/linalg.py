"""`linalg`'s structured ops, each run from its indexing maps and its body.

xDSL's own functions write every result to the first output, and convolve only one channel.
"""

from itertools import product
from math import prod
from typing import Any

from xdsl.dialects import linalg
from xdsl.dialects.builtin import ShapedType
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir.affine import AffineDimExpr

from repro.interpreter.arrays import as_array
from repro.interpreter.machine import yield_operands
from repro.interpreter.scalars import box_index, unbox
from repro.interpreter.stops import Undefined


def _loop_sizes(maps: list[Any], operands: list[Any]) -> list[int]:
    sizes: dict[int, int] = {}
    for map, operand in zip(maps, operands, strict=True):
        for expr, size in zip(map.results, getattr(operand, "shape", ()), strict=True):
            if isinstance(expr, AffineDimExpr) and sizes.setdefault(expr.position, size) != size:
                raise Undefined("has operands whose shapes do not agree")
    return [sizes[loop] for loop in range(maps[0].num_dims)]


def _structured(self: Any, machine: Any, op: Any, args: PythonValues) -> PythonValues:
    """Run the op's body once for each point of its iteration space."""
    inputs, maps = len(op.inputs), [map.data for map in op.get_indexing_maps()]
    is_shaped = [isinstance(type, ShapedType) for type in op.operand_types]
    operands = [
        as_array(arg) if shaped else arg for arg, shaped in zip(args, is_shaped, strict=True)
    ]
    if op.results:
        operands[inputs:] = [output.copy() for output in operands[inputs:]]
    sizes, types = _loop_sizes(maps, operands), op.body.block.arg_types
    machine.expect(prod(sizes))
    for point in product(*map(range, sizes)):
        machine.set_data(LinalgFunctions, "point", point)
        places = [map.eval(point, ()) for map in maps]
        scalars = [
            operand.read(place) if shaped else operand
            for operand, place, shaped in zip(operands, places, is_shaped, strict=True)
        ]
        for at, result in enumerate(machine.run_ssacfg_region(op.body, scalars), inputs):
            # A reduction may add its terms in any order.
            is_reduced = len(places[at]) < len(point)
            number = machine.blur(unbox(result), types[at]) if is_reduced else unbox(result)
            operands[at].store(places[at], number)
    return tuple(operands[inputs:]) if op.results else ()


@register_impls
class LinalgFunctions(InterpreterFunctions):
    generic = impl(linalg.ops.GenericOp)(_structured)
    add = impl(linalg.ops.AddOp)(_structured)
    sub = impl(linalg.ops.SubOp)(_structured)
    mul = impl(linalg.ops.MulOp)(_structured)
    exp = impl(linalg.ops.ExpOp)(_structured)
    log = impl(linalg.ops.LogOp)(_structured)
    sqrt = impl(linalg.ops.SqrtOp)(_structured)
    fill = impl(linalg.ops.FillOp)(_structured)
    copy = impl(linalg.ops.CopyOp)(_structured)
    transpose = impl(linalg.ops.TransposeOp)(_structured)
    matmul = impl(linalg.ops.MatmulOp)(_structured)

    @impl(linalg.ops.IndexOp)
    def index(self, machine: Any, op: linalg.ops.IndexOp, args: Any) -> PythonValues:
        return (box_index(machine.get_data(LinalgFunctions, "point", tuple)[op.dim.value.data]),)

    yield_ = impl_terminator(linalg.ops.YieldOp)(yield_operands)
