from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, builtin
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from tally.context import MachineContext
from tally.dialect import ScaleOp


@dataclass
class LowerScale(RewritePattern):
    prefers_shifts: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        factor = op.factor.value.data
        places = factor.bit_length() - 1
        # The bug: with a factor of 0, `places` is negative.
        if self.prefers_shifts and factor == 1 << places:
            amount, instruction = places, arith.ShLIOp
        else:
            amount, instruction = factor, arith.MuliOp
        constant = arith.ConstantOp.from_int_and_width(amount, 32)
        # Older releases of xDSL call it `replace_op`.
        replace = getattr(rewriter, "replace", None) or rewriter.replace_op
        replace(op, [constant, instruction(op.value, constant)])


@dataclass(frozen=True)
class LowerTally(ModulePass):
    name = "lower-tally"

    def apply(self, ctx: Context, op: builtin.ModuleOp) -> None:
        assert isinstance(ctx, MachineContext)
        pattern = LowerScale(ctx.cycles["shift"] < ctx.cycles["multiply"])
        PatternRewriteWalker(pattern).rewrite_module(op)
