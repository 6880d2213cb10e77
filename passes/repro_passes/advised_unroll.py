"""`advised-unroll`: an advisor picks each `scf.for`'s unroll factor, inner loops first.

The decision is an index into `FACTORS`. The mask allows a factor above 1 when the bounds and the
step are constants, the loop runs at least that often, and the result is not too large.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from repro.decisions import Advisor, TensorSpec
from repro.ir.symbols import ancestors
from repro_passes.advised import AdvisedPass

FACTORS = (16, 8, 4, 2, 1)
FEATURES = (
    TensorSpec("mask", shape=(1, len(FACTORS))),
    TensorSpec("trip_count"),
    TensorSpec("body_ops"),
    TensorSpec("inner_loops"),
    TensorSpec("loop_depth"),
    TensorSpec("carried_values"),
)
DECISION = TensorSpec("unroll_decision")

MAX_UNROLLED_OPS = 10_000
_HEURISTIC_UNROLLED_OPS = 32


@dataclass(frozen=True)
class AdvisedUnrollPass(AdvisedPass):
    """Unrolls each `scf.for` by the factor that the ONNX `model`, or else a heuristic, chooses."""

    name = "advised-unroll"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        loops = [inner for inner in op.walk(region_first=True) if isinstance(inner, scf.ForOp)]
        with Advisor(FEATURES, DECISION, policy=self.policy(), mask="mask") as advisor:
            for loop in loops:
                trips = _iterations(loop)
                factor = _choose_factor(advisor, loop, trips)
                if trips is not None and factor > 1:
                    _unroll(loop, trips, factor)


def _choose_factor(advisor: Advisor, loop: scf.ForOp, trips: range | None) -> int:
    body = list(loop.body.walk())
    body_ops = len(body) - 1
    inner_loops = sum(isinstance(op, scf.ForOp) for op in body)
    count = -1 if trips is None else _count(trips)
    step = 0 if trips is None else trips.step
    mask = [
        factor == 1
        or (
            factor <= count
            and factor * step <= _largest(loop)
            and factor * body_ops <= MAX_UNROLLED_OPS
        )
        for factor in FACTORS
    ]
    # The heuristic: the largest factor that keeps an innermost loop small and leaves no remainder.
    default = next(
        index
        for index, factor in enumerate(FACTORS)
        if factor == 1
        or (
            mask[index]
            and not inner_loops
            and count % factor == 0
            and factor * body_ops <= _HEURISTIC_UNROLLED_OPS
        )
    )
    around = list(ancestors(loop))
    features = {
        "mask": mask,
        "trip_count": min(count, 2**63 - 1),
        "body_ops": body_ops,
        "inner_loops": inner_loops,
        "loop_depth": sum(isinstance(op, scf.ForOp) for op in around),
        "carried_values": len(loop.iter_args),
    }
    names = (f"loop in @{op.sym_name.data}" for op in around if isinstance(op, func.FuncOp))
    index: int = advisor.decide(features, default=default, site=next(names, ""))
    return FACTORS[index]


def _iterations(loop: scf.ForOp) -> range | None:
    """The values of the induction variable, if they are known."""
    bounds: list[int] = []
    for value in (loop.lb, loop.ub, loop.step):
        owner = value.owner
        if not isinstance(owner, arith.ConstantOp) or not isinstance(owner.value, IntegerAttr):
            return None
        bounds.append(owner.value.value.data)
    # MLIR's `unsignedCmp` gives negative bounds another meaning.
    if bounds[2] <= 0 or ("unsignedCmp" in loop.attributes and min(bounds) < 0):
        return None
    return range(*bounds)


def _count(trips: range) -> int:
    """`len(trips)`, which itself would overflow on the longest loops."""
    return max(0, -((trips.start - trips.stop) // trips.step))


def _largest(loop: scf.ForOp) -> int:
    """The largest step that the loop's type holds. An `index` may be as narrow as 32 bits."""
    type_ = loop.step.type
    return (1 << (type_.width.data if isinstance(type_, IntegerType) else 32) - 1) - 1


def _unroll(loop: scf.ForOp, trips: range, factor: int) -> None:
    """Replace `loop` by one that does `factor` iterations a round, and copies for the rest."""
    type_ = loop.step.type
    assert isinstance(type_, IntegerType | IndexType)

    def constant(value: int) -> SSAValue:
        op = arith.ConstantOp(IntegerAttr(value, type_))
        Rewriter.insert_op(op, InsertPoint.before(loop))
        return op.result

    rounds = _count(trips) // factor
    rest = trips[rounds * factor :] if rounds > 1 else trips
    carried: Sequence[SSAValue] = loop.iter_args
    if rounds > 1:
        block = Block(arg_types=loop.body.block.arg_types)
        for new, old in zip(block.args, loop.body.block.args, strict=True):
            new.name_hint = old.name_hint
        first, *inner = block.args
        yielded = _copy_body(loop, first, inner, InsertPoint.at_end(block))
        for copy in range(1, factor):
            block.add_op(shifted := arith.AddiOp(first, constant(copy * trips.step)))
            yielded = _copy_body(loop, shifted.result, yielded, InsertPoint.at_end(block))
        block.add_op(scf.YieldOp(*yielded))
        end = constant(rest.start) if rest else loop.ub
        unrolled = scf.ForOp(loop.lb, end, constant(factor * trips.step), carried, block)
        unrolled.attributes.update(loop.attributes)
        Rewriter.insert_op(unrolled, InsertPoint.before(loop))
        carried = unrolled.results
    for value in rest:
        carried = _copy_body(loop, constant(value), carried, InsertPoint.before(loop))
    Rewriter.replace_op(loop, [], carried)


def _copy_body(
    loop: scf.ForOp, induction: SSAValue, carried: Sequence[SSAValue], point: InsertPoint
) -> list[SSAValue]:
    """Insert one iteration, and return what it yields."""
    values: dict[SSAValue, SSAValue] = dict(
        zip(loop.body.block.args, [induction, *carried], strict=True)
    )
    *ops, terminator = loop.body.block.ops
    Rewriter.insert_op([op.clone(values) for op in ops], point)
    return [values.get(value, value) for value in terminator.operands]
