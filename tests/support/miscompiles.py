"""Passes with planted faults, and a dialect with its own interpreter functions. For `--load`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, memref, test
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.interpreter import InterpreterFunctions, impl, register_impls
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import Rewriter

PATH = __file__


def replace(rewriter, op, new):
    (rewriter.replace if hasattr(rewriter, "replace") else rewriter.replace_op)(op, new)


class SwapAddends(RewritePattern):
    """Harmless."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddiOp, rewriter):
        replace(rewriter, op, arith.AddiOp(op.rhs, op.lhs))


class HalveByShifting(RewritePattern):
    """Wrong for odd negative numbers."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.DivSIOp, rewriter):
        if isinstance(op.rhs.owner, arith.ConstantOp) and op.rhs.owner.value.value.data == 2:
            one = arith.ConstantOp(IntegerAttr(1, op.result.type))
            replace(rewriter, op, [one, arith.ShRSIOp(op.lhs, one)])


@dataclass(frozen=True)
class StrengthReduce(ModulePass):
    name = "strength-reduce"

    def apply(self, ctx, op):
        patterns = GreedyRewritePatternApplier([SwapAddends(), HalveByShifting()])
        PatternRewriteWalker(patterns, apply_recursively=False).rewrite_module(op)


@dataclass(frozen=True)
class DropStoresInLoops(ModulePass):
    """It uses no patterns."""

    name = "drop-stores-in-loops"

    def apply(self, ctx, op):
        for store in list(op.walk()):
            if isinstance(store, memref.StoreOp) and store.parent_op().name == "scf.for":
                Rewriter.erase_op(store)


@irdl_op_definition
class TwiceOp(IRDLOperation):
    name = "count.twice"
    input = operand_def(i32)
    result = result_def(i32)


Count = Dialect("count", [TwiceOp], [])


@register_impls
class CountFunctions(InterpreterFunctions):
    @impl(TwiceOp)
    def twice(self, interpreter, op, args):
        if isinstance(args[0], int):  # As older releases of xDSL hold a scalar.
            return (2 * args[0],)
        return (IntegerAttr(2 * args[0].value.data, i32, truncate_bits=True),)


@dataclass(frozen=True)
class LowerCount(ModulePass):
    """Squares where it should double."""

    name = "lower-count"

    def apply(self, ctx, op):
        for twice in [each for each in op.walk() if isinstance(each, TwiceOp)]:
            Rewriter.replace_op(twice, arith.MuliOp(twice.input, twice.input))


def counting_context():
    """For `--driver`."""
    ctx = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith, Count):
        ctx.load_dialect(dialect)
    return ctx


@dataclass(frozen=True)
class Veil(ModulePass):
    """Puts into each function, or takes out, an op that no interpreter can run."""

    name = "veil"
    lift: bool = False

    def apply(self, ctx, op):
        for block in (function.body.block for function in op.ops):
            if self.lift:
                Rewriter.erase_op(block.first_op)
            else:
                block.insert_op_before(test.TestOp(), block.first_op)
