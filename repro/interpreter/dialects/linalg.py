"""`linalg`'s structured ops, each run from its indexing maps and its body.

xDSL's own functions write every result to the first output, and convolve only one channel.
"""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from xdsl.dialects.builtin import ShapedType
from xdsl.interpreter import PythonValues
from xdsl.ir.affine import AffineDimExpr, AffineMap

from repro.compat.interpreter import indexing_maps
from repro.interpreter.arrays import as_array
from repro.interpreter.dialects.arith import note_regrouping
from repro.interpreter.dialects.control_flow import joining_op
from repro.interpreter.machine import Machine, runs
from repro.interpreter.values import FLOAT_FORMATS, Undefined, box_index, unbox

_STRUCTURED = "generic add sub mul exp log sqrt fill copy transpose matmul"


def loop_sizes(maps: Sequence[AffineMap], shapes: Sequence[Sequence[int]]) -> list[int]:
    sizes: dict[int, int] = {}
    for map, shape in zip(maps, shapes, strict=True):
        for expr, size in zip(map.results, shape, strict=True):
            if isinstance(expr, AffineDimExpr) and sizes.setdefault(expr.position, size) != size:
                raise Undefined("has operands whose shapes do not agree")
    return [sizes[loop] for loop in range(maps[0].num_dims)]


def _parallel_loops(op: Any, maps: Sequence[AffineMap]) -> list[int]:
    if op.name != "linalg.generic":
        return [expr.position for expr in maps[-1].results if isinstance(expr, AffineDimExpr)]
    return [loop for loop, kind in enumerate(op.iterator_types) if kind.data.value == "parallel"]


@runs(*(f"linalg.{name}" for name in _STRUCTURED.split()))
def _structured(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    """Check the operands' shapes, and run the op. On tensors it is pure, if its body is."""
    maps = indexing_maps(op)
    try:
        operands = [
            as_array(arg) if isinstance(type, ShapedType) else arg
            for arg, type in zip(args, op.operand_types, strict=True)
        ]
        sizes = loop_sizes(maps, [getattr(operand, "shape", ()) for operand in operands])
    except Undefined as undefined:
        if not op.results:
            raise
        return (machine.misused(op, undefined),) * len(op.results)
    inputs = len(operands) - len(op.regions[0].block.last_op.operands)
    if op.results:
        operands[inputs:] = [output.copy() for output in operands[inputs:]]
    machine.expect(prod(sizes) * len(op.regions[0].block.ops))
    _run_points(machine, op, maps, sizes, operands, inputs)
    return tuple(operands[inputs:]) if op.results else ()


def _run_points(
    machine: Any, op: Any, maps: Sequence[AffineMap], sizes: list[int], operands: Any, inputs: int
) -> None:
    """Run the op's body once for each point of its iteration space."""
    body, parallel = op.regions[0], _parallel_loops(op, maps)
    types, is_shaped = body.block.arg_types, [isinstance(t, ShapedType) for t in op.operand_types]
    # A reduction of floats may join its terms in any order. `joins` has the op that joins them for
    # each such output, and `terms` has the terms of each element of those outputs.
    joins = {
        at: joining_op(body, at - inputs)
        for at in range(inputs, len(operands))
        if len(maps[at].results) < len(sizes) and types[at] in FLOAT_FORMATS
    }
    terms: dict[tuple[int, tuple[int, ...]], list[Any]] = {}
    with machine.parallel_loop(op) as loop:
        for point in product(*map(range, sizes)):
            machine.linalg_point = point
            loop.iteration = [point[axis] for axis in parallel]
            places = [map.eval(point, ()) for map in maps]
            scalars = [
                operand.read(place) if shaped else operand
                for operand, place, shaped in zip(operands, places, is_shaped, strict=True)
            ]
            for at, result in enumerate(machine.run_ssacfg_region(body, scalars), inputs):
                number = machine.blur(unbox(result), types[at]) if at in joins else unbox(result)
                operands[at].store(places[at], number)
                if (join := joins.get(at)) is not None:
                    added = [value for value in join.operands if value is not body.block.args[at]]
                    so_far = terms.setdefault((at, tuple(places[at])), [unbox(scalars[at])])
                    so_far += map(unbox, machine.get_values(added))
    for (at, _), numbers in terms.items():
        note_regrouping(machine, joins[at].name, types[at], numbers)


@runs("linalg.index")
def _index(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (box_index(machine.linalg_point[op.dim.value.data]),)
