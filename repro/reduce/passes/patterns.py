"""Reductions that users write for their own dialects, as ordinary rewrite patterns."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from repro.display import shorten
from repro.errors import ReproError
from repro.reduce.problem import Problem, edit_each_op


class PatternError(ReproError):
    pass


def apply_patterns(patterns: Sequence[RewritePattern], problem: Problem) -> None:
    def rewrite(pattern: RewritePattern, op: Operation) -> None:
        try:
            pattern.match_and_rewrite(op, PatternRewriter(op))
        except Exception as error:
            cause = shorten(f"{type(error).__name__}: {error}", lines=1)
            raise PatternError(f"the reduction {type(pattern).__name__} raised {cause}") from error

    edit_each_op(problem, lambda op: [partial(rewrite, p, op) for p in patterns if op.parent])
