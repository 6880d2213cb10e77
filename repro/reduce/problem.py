"""What a reduction works on, and the two ways in which reductions search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from repro.ir.symbols import walk
from repro.pipeline.model import Pipeline

T = TypeVar("T")

Edit = Callable[[], object]
"""Changes the module in place, and nothing else. It may raise, or return False, if it cannot."""


class Problem(ABC):
    """A case that is being reduced. Reductions offer it candidates.

    It takes a candidate only if that is smaller (see `order.py`), valid, and still interesting,
    so a reduction need check none of these.
    """

    module: ModuleOp
    pipeline: Pipeline
    failing_step: int | None
    failing_op: str | None = None
    """The op that was being rewritten or verified, as `describe_op` gives it."""

    @abstractmethod
    def try_edits(self, edits: Iterable[Edit]) -> int | None:
        """Make the first edit that keeps the case interesting, and return its index."""

    @abstractmethod
    def try_pipelines(self, pipelines: Iterable[Pipeline]) -> int | None:
        """Take the first pipeline that keeps the case interesting, and return its index."""

    @abstractmethod
    def keeping_form(self, edit: Edit) -> Edit:
        """`edit`, but refused if the result verifies and yet cannot be written in custom form.

        Such IR is hard to read and may be a new bug. It is still taken if the edit leaves an op
        unused, as that op can then be deleted.
        """

    @abstractmethod
    def needs_ir(self, pipeline: Pipeline) -> bool:
        """False if `pipeline` is interesting even on an empty module."""

    def try_simpler_input(self) -> bool:
        """For a miscompile: take a simpler input to the function, if it shows on one."""
        return False

    @abstractmethod
    def try_skipping(self, steps: int) -> bool:
        """Start from the IR that the first `steps` steps give, if that stays interesting."""


def in_chunks(items: Sequence[T], try_chunks: Callable[[Iterable[list[T]]], int | None]) -> None:
    """Offer `items` all at once, then by halves, down to one at a time; always last first.

    `try_chunks` takes the first chunk that it can, and returns its index. A chunk that was taken is
    not offered again.
    """
    left = list(items)
    offered: list[tuple[int, int, int]] = []

    def offers(size: int, end: int) -> Iterator[list[T]]:
        """All that follow if each is refused, so that no job is idle between two sizes."""
        while size and left:
            # A chunk of all that are left would repeat the first offer, which was refused.
            if size < len(left) or size == len(items) == len(left):
                for stop in range(end, 0, -size):
                    offered.append((size, start := max(0, stop - size), stop))
                    yield left[start:stop]
            size, end = 0 if size == 1 else (min(size, len(left)) + 1) // 2, len(left)

    size = end = len(left)
    while left and (hit := try_chunks(offers(size, end))) is not None:
        size, end, stop = offered[hit]
        del left[end:stop]
        offered.clear()


def edit_in_chunks(problem: Problem, items: Sequence[T], edit: Callable[[list[T]], object]) -> None:
    """Apply `edit` to as many of `items` as the problem takes, many at a try: see `in_chunks`."""
    in_chunks(items, lambda chunks: problem.try_edits(partial(edit, chunk) for chunk in chunks))


def edit_each_op(problem: Problem, edits_for: Callable[[Operation], Iterable[Edit]]) -> None:
    """Offer the edits of every op in turn. After a success, go on from the same position."""
    position = 0
    while True:
        edits = [edit for op in walk(problem.module) for edit in edits_for(op)]
        if (hit := problem.try_edits(edits[position:])) is None:
            return
        position += hit
