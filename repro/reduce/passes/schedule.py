"""The order of the reductions: those that remove the most for the fewest tries come first.

Each also follows those that make work for it, as a late success costs another round of them all.
"""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.pattern_rewriter import RewritePattern

from repro.reduce.passes import (
    attributes,
    blocks,
    inputs,
    ops,
    outlining,
    patterns,
    stand_ins,
    steps,
    values,
)
from repro.reduce.problem import Problem

Reduction = Callable[[Problem], None]


def all_reductions(users: Sequence[RewritePattern]) -> list[tuple[str, Reduction]]:
    return [
        ("dropping weights", attributes.drop_weights),
        ("dropping steps", steps.drop_steps),
        ("deleting ops", ops.delete_ops),
        ("flattening control flow", blocks.flatten_regions),
        ("merging blocks", blocks.merge_blocks),
        ("dropping locations", attributes.drop_locations),
        ("dropping options", steps.simplify_steps),
        ("outlining ops", outlining.outline_ops),
        ("simplifying branches", blocks.simplify_branches),
        ("bypassing ops", ops.bypass_ops),
        ("replacing stand-ins", stand_ins.replace_stand_ins),
        ("dropping yielded values", values.drop_yielded_values),
        ("shrinking signatures", values.shrink_signatures),
        ("unwrapping regions", ops.unwrap_ops),
        ("dropping values", values.drop_values),
        ("dropping attributes", attributes.drop_attributes),
        ("shrinking constants", attributes.shrink_constants),
        ("applying your patterns", partial(patterns.apply_patterns, users)),
        ("shrinking the input", inputs.shrink_input),
    ]
