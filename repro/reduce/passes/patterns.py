"""Reductions that users write for their own dialects, as ordinary rewrite patterns."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from repro.compat.snapshot import Snapshot
from repro.display import shorten
from repro.errors import ReproError
from repro.ir.symbols import walk
from repro.ir.text.writer import write_ir
from repro.reduce import surgery
from repro.reduce.problem import Problem, edit_each_op


class PatternError(ReproError):
    pass


def apply_patterns(patterns: Sequence[RewritePattern], problem: Problem) -> None:
    def rewrite(pattern: RewritePattern, op: Operation) -> bool:
        before = _size(problem.module)
        try:
            pattern.match_and_rewrite(op, PatternRewriter(op))
        except Exception as error:
            cause = shorten(f"{type(error).__name__}: {error}", lines=1)
            raise PatternError(f"the reduction {type(pattern).__name__} raised {cause}") from error
        return _size(problem.module) < before

    edit_each_op(problem, lambda op: [partial(rewrite, p, op) for p in patterns if op.parent])


def _size(module: Operation) -> tuple[object, ...]:
    """An order with no endless descent, so that patterns which undo each other still stop."""
    ops = list(walk(module))
    text = write_ir(Snapshot(module), {}).text
    return (
        sum(not surgery.is_stand_in(op) for op in ops),
        len(ops),
        sum(len(op.operands) + len(op.results) + len(op.attributes) for op in ops),
        len(text),
        text,
    )
