"""More of the user's code that these reproducers were recorded with. Never edit it."""

import ctypes
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter


class SwapOperands(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddiOp, rewriter):
        rewriter.replace_op(op, arith.AddiOp(op.rhs, op.lhs))


class ReadsNull(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddiOp, rewriter):
        ctypes.string_at(0)


@dataclass(frozen=True)
class Loops(ModulePass):
    name = "loops"

    def apply(self, ctx, op):
        PatternRewriteWalker(SwapOperands()).rewrite_module(op)


@dataclass(frozen=True)
class CrashesInPattern(ModulePass):
    name = "crashes-in-pattern"

    def apply(self, ctx, op):
        PatternRewriteWalker(ReadsNull()).rewrite_module(op)


@dataclass(frozen=True)
class Subtracts(ModulePass):
    name = "subtracts"

    def apply(self, ctx, op):
        for inner in list(op.walk()):
            if isinstance(inner, arith.AddiOp):
                Rewriter.replace_op(inner, arith.SubiOp(inner.lhs, inner.rhs))
