"""A snapshot: every mutable link in some IR, as a few flat lists of references.

Attributes are immutable, so references to them are enough. Two snapshots that hold the same objects
in the same order describe the same IR, and a snapshot can be written out after the IR has changed.
Flat lists are filled and compared at C speed, and give the garbage collector little to walk.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from operator import attrgetter, iadd, is_
from typing import Any

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Block, Operation, Region, Use


class Table:
    """Some fields of some objects, row after row in one list."""

    __slots__ = ("_fields", "cells", "objects")

    def __init__(self, objects: list[Any], *fields: str) -> None:
        self.objects, self._fields = objects, fields
        self.cells = _flat(map(attrgetter(*fields), objects))

    def __getitem__(self, field: str) -> list[Any]:
        return self.cells[self._fields.index(field) :: len(self._fields)]


class Ragged:
    """Sequences laid end to end."""

    __slots__ = ("items", "sizes")

    def __init__(self, sequences: list[Any]) -> None:
        self.items = _flat(filter(None, sequences))
        # Small numbers are shared objects, which offsets would not be.
        self.sizes = list(map(len, sequences))

    def starts(self) -> list[int]:
        return [0, *accumulate(self.sizes)]


class Snapshot:
    """The state of one or more ops, and of all that they contain, at one moment.

    The roots come first in `ops`, and then the ops of each block, block by block.
    """

    def __init__(self, *roots: Operation) -> None:
        self.roots = roots
        ops = list(roots)
        regions: list[Region] = []
        blocks: list[Block] = []
        self.region_starts: dict[int, int] = {}
        """For each op that has regions, the index of the first."""
        self.block_starts, self.op_starts = [0], [len(ops)]
        for index, op in enumerate(ops):
            for region in op.regions:
                self.region_starts.setdefault(index, len(regions))
                regions.append(region)
                block = region._first_block
                while block is not None:
                    blocks.append(block)
                    child = block._first_op
                    while child is not None:
                        ops.append(child)
                        child = child._next_op
                    self.op_starts.append(len(ops))
                    block = block._next_block
                self.block_starts.append(len(blocks))

        self.ops = Table(
            ops,
            *("__class__", "parent", "_prev_op", "properties", "attributes", "results"),
            *("_operands", "_operand_uses", "_successors", "_successor_uses"),
        )
        self.regions = Table(regions, "parent", "_last_block")
        self.blocks = Table(blocks, "_name", "first_use", "_args", "parent", "_last_op")
        # Each op has a row of properties and then one of attributes.
        dictionaries = _flat(zip(self.ops["properties"], self.ops["attributes"], strict=True))
        self.keys = Ragged(dictionaries)
        self.entries: list[Attribute] = _flat(map(dict.values, filter(None, dictionaries)))
        self.results, self.args = Ragged(self.ops["results"]), Ragged(self.blocks["_args"])
        values = self.results.items + self.args.items
        self.values = Table(values, "_name", "first_use", "index")
        self.types: list[Attribute] = list(map(attrgetter("_type"), values))
        self._owners = [
            *map(attrgetter("op"), self.results.items),
            *map(attrgetter("block"), self.args.items),
        ]
        # Passes that build ops without calling __init__ leave the location unset.
        self.locations = [getattr(item, "location", UNKNOWN_LOC) for item in ops + self.args.items]
        self.uses: list[Use] = _flat(
            filter(None, self.ops["_operand_uses"] + self.ops["_successor_uses"])
        )
        self.next_uses: list[Use | None] = list(map(attrgetter("_next_use"), self.uses))
        self._add_stray_uses()

    def _add_stray_uses(self) -> None:
        """A use list may run through ops that were taken out of the IR and never erased."""
        links = self.values["first_use"] + self.blocks["first_use"] + self.next_uses
        known = set(map(id, self.uses))
        if known.issuperset(map(id, filter(None, links))):
            return
        for use in links:
            while use is not None and id(use) not in known:
                known.add(id(use))
                self.uses.append(use)
                self.next_uses.append(use := use._next_use)

    def same_as(self, other: "Snapshot") -> bool:
        """An attribute replaced by an equal one counts as a change, since `==` is not exact."""
        return self._links() == other._links() and all(
            len(mine) == len(theirs) and all(map(is_, mine, theirs))
            for mine, theirs in zip(self._attributes(), other._attributes(), strict=True)
        )

    def _attributes(self) -> tuple[list[Attribute], ...]:
        return self.entries, self.types, self.locations

    def _links(self) -> list[object]:
        """Ops, blocks, values and uses are equal only to themselves."""
        tables = (self.ops, self.regions, self.blocks, self.values)
        return [
            *(part for table in tables for part in (table.objects, table.cells)),
            *(self.region_starts, self.block_starts, self.op_starts),
            *(self.keys.items, self.keys.sizes, self.results.sizes, self.args.sizes),
            *(self._owners, self.uses, self.next_uses),
        ]


def _flat(sequences: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, sequences, [])
