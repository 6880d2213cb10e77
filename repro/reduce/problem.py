"""What a reduction works on, and the two ways in which reductions search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from repro.ir.symbols import walk
from repro.pipeline.model import Pipeline

T = TypeVar("T")

Edit = Callable[[], object]
"""Changes the module in place. It may raise, or return False, to say that it does not apply."""


class Problem(ABC):
    module: ModuleOp
    pipeline: Pipeline
    failing_step: int | None

    @abstractmethod
    def try_edits(self, edits: Iterable[Edit]) -> int | None:
        """Make the first edit that keeps the case interesting, and return its index."""

    @abstractmethod
    def try_pipelines(self, pipelines: Iterable[Pipeline]) -> int | None:
        """Take the first pipeline that keeps the case interesting, and return its index."""

    @abstractmethod
    def keeping_form(self, edit: Edit) -> Edit:
        """`edit`, unless it leaves ops that verify but that their custom syntax cannot say.

        Such IR is hard to read and may be a new bug, so it is taken only if it frees an op.
        """

    @abstractmethod
    def needs_ir(self, pipeline: Pipeline) -> bool:
        """False if `pipeline` is interesting even on an empty module."""

    @abstractmethod
    def try_skipping(self, steps: int) -> bool:
        """Start from the IR that the first `steps` steps give, if that stays interesting."""


def in_chunks(items: Sequence[T], try_chunks: Callable[[Iterable[list[T]]], int | None]) -> None:
    """Offer `items` all at once, then by halves, down to one at a time; always last first."""
    left = list(items)
    size = len(left)
    while size and left:
        end = len(left)
        # Once all of them together have been refused, so will all that are left.
        while end > 0 and (size < len(left) or size == len(items) == len(left)):
            ends = range(end, 0, -size)
            hit = try_chunks(left[max(0, stop - size) : stop] for stop in ends)
            if hit is None:
                break
            end = max(0, ends[hit] - size)
            del left[end : ends[hit]]
        size = 0 if size == 1 else (min(size, len(left)) + 1) // 2


def edit_in_chunks(problem: Problem, items: Sequence[T], edit: Callable[[list[T]], object]) -> None:
    in_chunks(items, lambda chunks: problem.try_edits(partial(edit, chunk) for chunk in chunks))


def edit_each_op(problem: Problem, edits_for: Callable[[Operation], Iterable[Edit]]) -> None:
    """Offer the edits of every op in turn. After a success, go on from the same position."""
    position = 0
    while True:
        edits = [edit for op in walk(problem.module) for edit in edits_for(op)]
        if (hit := problem.try_edits(edits[position:])) is None:
            return
        position += hit
