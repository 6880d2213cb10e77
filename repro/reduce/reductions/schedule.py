"""The order of the reductions, and the reduction that applies the user's own patterns.

Those that remove the most for the fewest tries come first. Each also follows those that make work
for it, as a late success costs another round of them all.
"""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from repro.display import shorten
from repro.errors import ReproError
from repro.reduce.problem import Problem, edit_each_op
from repro.reduce.reductions import attributes, blocks, ops, stand_ins, steps, values

ReductionFunction = Callable[[Problem], None]


def all_reductions(patterns: Sequence[RewritePattern]) -> list[tuple[str, ReductionFunction]]:
    """Each reduction in order, after the words that progress messages use for it."""
    return [
        ("dropping weights", attributes.drop_weights),
        ("dropping steps", steps.drop_steps),
        ("trying the failing op alone", ops.outline_failing_op),
        ("deleting ops", ops.delete_ops),
        ("flattening control flow", blocks.flatten_regions),
        ("merging blocks", blocks.merge_blocks),
        ("dropping locations", attributes.drop_locations),
        ("dropping options", steps.simplify_steps),
        ("outlining ops", ops.outline_ops),
        ("simplifying branches", blocks.simplify_branches),
        ("bypassing ops", ops.bypass_ops),
        ("replacing stand-ins", stand_ins.replace_stand_ins),
        ("dropping yielded values", values.drop_yielded_values),
        ("shrinking signatures", values.shrink_signatures),
        ("unwrapping regions", ops.unwrap_ops),
        ("dropping values", values.drop_values),
        ("dropping attributes", attributes.drop_attributes),
        ("shrinking constants", attributes.shrink_constants),
        ("applying your patterns", partial(apply_patterns, patterns)),
        ("shrinking the input", values.shrink_input),
    ]


class PatternError(ReproError):
    """One of the user's reduction patterns raised, or did not make the same change twice."""


def apply_patterns(patterns: Sequence[RewritePattern], problem: Problem) -> None:
    def rewrite(pattern: RewritePattern, op: Operation) -> None:
        try:
            pattern.match_and_rewrite(op, PatternRewriter(op))
        except Exception as error:
            cause = shorten(f"{type(error).__name__}: {error}", lines=1)
            raise PatternError(f"the reduction {type(pattern).__name__} raised {cause}") from error

    edit_each_op(problem, lambda op: [partial(rewrite, p, op) for p in patterns if op.parent])
