"""The fewest steps that a call can take, as far as loops with constant bounds show."""

from math import prod
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ShapedType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr

from repro.compat.interpreter import indexing_maps
from repro.interpreter.dialects.linalg import loop_sizes
from repro.interpreter.executable import Executable


def least_steps(executable: Executable, function: Operation) -> int:
    """Counts only entry blocks, and only the regions that are sure to run."""
    known: dict[Operation, int] = {}

    def inside(op: Any) -> int:
        if op not in known:
            known[op] = 0  # What a recursive call counts for.
            entry = op.regions[0].first_block
            known[op] = sum(map(steps_of, entry.ops)) if entry else 0
        return known[op]

    def steps_of(op: Any) -> int:
        try:
            if op.name == "func.call":
                return 1 + inside(executable.lookup(op.callee))
            return 1 + (trips * inside(op) if op.regions and (trips := _trips(op)) else 0)
        except Exception:  # The IR may be invalid. Running the call will say what is wrong.
            return 1

    return inside(function)


def _trips(op: Any) -> int:
    """How often a loop runs its body. 0 if that is not known, or if `op` is no loop."""
    if op.name == "scf.for":
        return _count(*map(_constant, (op.lb, op.ub, op.step)))
    if op.name == "scf.parallel":
        axes = zip(op.lowerBound, op.upperBound, op.step, strict=True)
        return prod(_count(*map(_constant, axis)) for axis in axes)
    if op.name == "affine.for":
        bounds = (*op.lowerBoundMap.data.results, *op.upperBoundMap.data.results)
        if len(bounds) == 2 and all(isinstance(bound, AffineConstantExpr) for bound in bounds):
            return _count(bounds[0].value, bounds[1].value, op.step.value.data)
    if op.name.startswith("linalg."):
        shapes = [t.get_shape() if isinstance(t, ShapedType) else () for t in op.operand_types]
        if all(size >= 0 for shape in shapes for size in shape):
            return prod(loop_sizes(indexing_maps(op), shapes))
    return 0


def _count(lower: int | None, upper: int | None, step: int | None) -> int:
    if lower is None or upper is None or step is None or step <= 0:
        return 0
    return max(0, -((lower - upper) // step))


def _constant(value: SSAValue) -> int | None:
    op: Any = value.owner
    name = op.name if isinstance(op, Operation) else None
    if name == "arith.constant" and isinstance(op.value, IntegerAttr):
        return int(op.value.value.data)
    if name in ("memref.dim", "tensor.dim") and isinstance(op.source.type, ShapedType):
        size = dict[int | None, int](enumerate(op.source.type.get_shape())).get(_constant(op.index))
        return size if size is not None and size >= 0 else None
    return None
