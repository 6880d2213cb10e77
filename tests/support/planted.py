"""A pass that canonicalizes, with one or more faults planted among its patterns."""

import contextlib
import os
import time
from dataclasses import dataclass

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.transforms.canonicalize import CanonicalizationRewritePattern, CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

PATH = __file__

IR = """\
func.func @first(%x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.ori %a, %y : i32
  %c = arith.ori %a, %y : i32
  %d = arith.divui %b, %c : i32
  func.return %d : i32
}
func.func @second(%x: i32, %y: i32) -> i32 {
  %one = arith.constant 1 : i32
  %a = arith.muli %x, %one : i32
  %b = arith.subi %a, %y : i32
  %c = arith.xori %b, %y : i32
  %d = arith.muli %c, %one : i32
  %e = arith.divui %d, %y : i32
  func.return %e : i32
}
"""
SWAP_CHECK = "! grep -q 'arith.subi %y'"


def replace(rewriter, op, new):
    (rewriter.replace if hasattr(rewriter, "replace") else rewriter.replace_op)(op, new)


def is_first_visit(op, mark):
    is_first = mark not in op.attributes
    op.attributes[mark] = UnitAttr()
    return is_first


def is_in_first(op):
    return op.parent_op().get_attr_or_prop("sym_name") == StringAttr("first")


def refuse():
    raise ValueError("cannot subtract")


class Raises(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        refuse()


class Aborts(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        os.abort()


class NeverReturns(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        while True:
            time.sleep(0.01)


def widen(op, rewriter):
    """Gives the op an operand of the wrong type."""
    # Early releases have an `insert` too, but it takes no place.
    insert = rewriter.insert if hasattr(rewriter, "replace") else rewriter.insert_op
    insert(wide := arith.ConstantOp(IntegerAttr(7, i64)), InsertPoint.before(op))
    op.operands[1] = wide.result
    rewriter.notify_op_modified(op)


class BreaksLastDivision(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.DivUIOp, rewriter):
        if not is_in_first(op) and is_first_visit(op, "broken"):
            widen(op, rewriter)


class BreaksFirstDivision(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.DivUIOp, rewriter):
        if is_in_first(op) and is_first_visit(op, "broken"):
            widen(op, rewriter)


class MendsFirstDivision(RewritePattern):
    """Only once the walk has reached the end of the module."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.ReturnOp, rewriter):
        if not is_in_first(op) and is_first_visit(op, "mended"):
            division = op.parent_op().prev_op.body.block.last_op.prev_op
            division.operands[1] = division.operands[0]
            rewriter.notify_op_modified(division)


class CopiesBrokenOps(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.DivUIOp, rewriter):
        if "broken" in op.attributes and is_first_visit(op, "copied"):
            replace(rewriter, op, op.clone())


class SubToXor(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        replace(rewriter, op, arith.XOrIOp(op.lhs, op.rhs))


class SubToAdd(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        helper = arith.DivSIOp(op.rhs, op.lhs)
        helper.result.name_hint = op.result.name_hint
        replace(rewriter, op, [helper, arith.AddiOp(op.lhs, helper)])


class XorToSub(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.XOrIOp, rewriter):
        replace(rewriter, op, arith.SubiOp(op.lhs, op.rhs))


class XorToSubForAWhile(RewritePattern):
    fuel = 300

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.XOrIOp, rewriter):
        if self.fuel:
            self.fuel -= 1
            replace(rewriter, op, arith.SubiOp(op.lhs, op.rhs))


class RebuildsLastDivision(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.DivUIOp, rewriter):
        if not is_in_first(op):
            replace(rewriter, op, op.clone())


class Grows(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        deeper = arith.DivUIOp(op.lhs, op.rhs)
        replace(rewriter, op, [deeper, arith.SubiOp(deeper, op.rhs)])


class Swaps(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        if op.rhs.name_hint == "y":
            replace(rewriter, op, arith.SubiOp(op.rhs, op.lhs))


def swap_in_place(op):
    if isinstance(op, arith.SubiOp) and op.rhs.name_hint == "y":
        op.operands = op.rhs, op.lhs


class SwapsQuietly(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        swap_in_place(op)


class MarksSubtraction(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter):
        if is_first_visit(op, "seen"):
            rewriter.notify_op_modified(op)


class WalksInside(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.FuncOp, rewriter):
        PatternRewriteWalker(Swaps(), listener=rewriter).rewrite_region(op.body)


def walk_and_ignore_an_error(op):
    with contextlib.suppress(Exception):
        PatternRewriteWalker(Raises()).rewrite_region(op.next_op.body)


class RaisesAfterWalk(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.FuncOp, rewriter):
        walk_and_ignore_an_error(op)
        refuse()


class AbortsAfterWalk(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.FuncOp, rewriter):
        walk_and_ignore_an_error(op)
        os.abort()


class Quadratic(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        for other in op.get_toplevel_object().walk():
            other.get_attr_or_prop("sym_name") == StringAttr("nothing")  # noqa: B015


@dataclass(frozen=True)
class Planted(ModulePass):
    name = "planted"
    faults: tuple[str, ...] = ()

    def apply(self, ctx, op):
        patterns = [CanonicalizationRewritePattern(), *(globals()[name]() for name in self.faults)]
        PatternRewriteWalker(GreedyRewritePatternApplier(patterns)).rewrite_module(op)


@dataclass(frozen=True)
class Composite(ModulePass):
    """Swaps operands with no pattern, between the passes that it calls."""

    name = "composite"

    def apply(self, ctx, op):
        CanonicalizePass().apply(ctx, op)
        for inner in op.walk():
            swap_in_place(inner)
        CommonSubexpressionElimination().apply(ctx, op)
        Planted(("MarksSubtraction",)).apply(ctx, op)


@dataclass(frozen=True)
class Folds(ModulePass):
    name = "folds"

    def apply(self, ctx, op):
        applier = GreedyRewritePatternApplier([], ctx, folding_enabled=True)
        PatternRewriteWalker(applier).rewrite_module(op)
