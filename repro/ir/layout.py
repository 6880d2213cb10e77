"""The order in which a snapshot's ops and blocks appear in text. Found without recursion."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from repro.ir.snapshot import Snapshot


class Part(NamedTuple):
    kind: str
    """"ops" without regions; an op's "open", "between" regions and "close"; a "block" label."""
    first: int
    """The index of the op or block."""
    end: int
    """For "ops", the index after the last. For a block, its place in its region."""
    depth: int


class Layout:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._holders = list(snapshot.region_starts)
        self._region_starts = [*snapshot.region_starts.values(), len(snapshot.block_starts) - 1]
        self.parts: list[Part] = []
        stack = [self._lay_out(0, len(snapshot.roots), 0)]
        while stack:
            if (inner := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(inner)

    def regions_of(self, op: int) -> list[range]:
        """The indices of the blocks in each region of an op that has some."""
        at, starts = bisect_left(self._holders, op), self._snapshot.block_starts
        regions = range(self._region_starts[at], self._region_starts[at + 1])
        return [range(starts[region], starts[region + 1]) for region in regions]

    def _lay_out(self, first: int, end: int, depth: int) -> Iterator[Any]:
        """Yields the generators for inner blocks, each to be run to its end before this goes on."""
        holders, parts, op_starts = self._holders, self.parts, self._snapshot.op_starts
        for op in holders[bisect_left(holders, first) : bisect_left(holders, end)]:
            parts.append(Part("ops", first, op, depth))
            for index, blocks in enumerate(self.regions_of(op)):
                parts.append(Part("between" if index else "open", op, op + 1, depth))
                for place, block in enumerate(blocks):
                    parts.append(Part("block", block, place, depth))
                    yield self._lay_out(op_starts[block], op_starts[block + 1], depth + 1)
            parts.append(Part("close", op, op + 1, depth))
            first = op + 1
        parts.append(Part("ops", first, end, depth))
