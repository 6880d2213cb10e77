"""The order in which a snapshot's ops and blocks appear in text. Found without recursion."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from repro.compat.snapshot import Snapshot


class Layout:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._holders = list(snapshot.region_starts)
        self._region_starts = [*snapshot.region_starts.values(), len(snapshot.block_starts) - 1]
        # Flat, as thousands of new tuples would set the garbage collector on the snapshot.
        self._parts: list[Any] = []
        stack = [self._lay_out(0, len(snapshot.roots), 0)]
        while stack:
            if (inner := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(inner)

    @property
    def parts(self) -> Iterator[tuple[str, int, int, int]]:
        """Each is a kind, a first index, an end and a depth.

        "ops" are a run of ops with no regions. "open", "between" and "close" surround the regions
        of one op. For a "block", the end is its place in its region.
        """
        return zip(*[iter(self._parts)] * 4, strict=True)

    def regions_of(self, op: int) -> list[range]:
        """The indices of the blocks in each region of an op that has some."""
        at, starts = bisect_left(self._holders, op), self._snapshot.block_starts
        regions = range(self._region_starts[at], self._region_starts[at + 1])
        return [range(starts[region], starts[region + 1]) for region in regions]

    def _lay_out(self, first: int, end: int, depth: int) -> Iterator[Any]:
        """Yields the generators for inner blocks, each to be run to its end before this goes on."""
        holders, parts, op_starts = self._holders, self._parts, self._snapshot.op_starts
        for op in holders[bisect_left(holders, first) : bisect_left(holders, end)]:
            parts += ("ops", first, op, depth)
            for index, blocks in enumerate(self.regions_of(op)):
                parts += ("between" if index else "open", op, op + 1, depth)
                for place, block in enumerate(blocks):
                    parts += ("block", block, place, depth)
                    yield self._lay_out(op_starts[block], op_starts[block + 1], depth + 1)
            parts += ("close", op, op + 1, depth)
            first = op + 1
        parts += ("ops", first, end, depth)
