"""A snapshot: every mutable link in some IR, as a few flat lists of references.

Attributes are immutable, so references to them are enough. Two snapshots that hold the same objects
in the same order describe the same IR, and a snapshot can be written out after the IR has changed.
Flat lists, unlike a tuple for each op, give the garbage collector little to walk.
"""

import io
from itertools import takewhile
from operator import is_
from typing import Any

from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, Use
from xdsl.printer import Printer

from repro.compat.links import UNKNOWN_LOCATION, location_of
from repro.compat.relied_on import what_is_missing

_OP_FIELDS = (
    *("op", "class", "parent", "location", "operands", "operand_uses"),
    *("properties", "attributes", "results"),
)
_VALUE_FIELDS = ("value", "type", "hint")
_BLOCK_FIELDS = ("block", "hint", "args", "parent", "last")


class Table:
    """Rows of fields, one after another in a flat list. `table[field]` gives a column."""

    __slots__ = ("_fields", "cells")

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._fields = fields
        self.cells: list[Any] = []

    def __getitem__(self, field: str) -> list[Any]:
        return self.cells[self._fields.index(field) :: len(self._fields)]


class Snapshot:
    """The state of one or more ops, and of all that they contain, at one moment.

    The roots come first, and then the ops of each block, block by block. Of the values, all results
    come first, and then all block arguments.
    """

    def __init__(self, *roots: Operation) -> None:
        self.roots = roots
        self.ops, self.values = Table(_OP_FIELDS), Table(_VALUE_FIELDS)
        """Where a field is a dictionary or a tuple of values, the table has its length."""
        self.blocks = Table(_BLOCK_FIELDS)
        self.keys: list[str] = []
        self.entries: list[Attribute] = []
        """Each op's properties, and then its attributes. `keys` has their names."""
        self.arg_locations: list[Attribute] = []
        self.use_lists: list[Use | None] = []
        """The use list of each value and then of each block, each ended by None."""
        self.branches: dict[int, tuple[tuple[Block, ...], tuple[Use, ...]]] = {}
        """By the index of each op that has successors: those blocks, and its uses of them."""
        self.region_starts: dict[int, int] = {}
        """By the index of each op that has regions: the index of its first region."""
        self.block_starts = [0]
        self.op_starts: list[int] = []
        """The index of each region's first block, and that of each block's first op."""
        self._regions: list[object] = []
        self.printed: str | None = None
        """If xDSL lacks a name that we rely on: its own print of the IR, in place of the tables."""
        self.classes: list[Any] = []
        """Only with `printed`: the classes of the ops, their types and their own attributes."""
        if what_is_missing():
            self._print()
        else:
            self._add_blocks(self._add_ops())

    def same_as(self, other: "Snapshot") -> bool:
        """Whether both show the same IR.

        An attribute replaced by an equal one counts as a change, since `==` on attributes is not
        exact.
        """
        return self._links() == other._links() and all(
            len(mine) == len(theirs) and all(map(is_, mine, theirs))
            for mine, theirs in zip(self._held_attributes(), other._held_attributes(), strict=True)
        )

    def _held_attributes(self) -> tuple[list[Attribute], ...]:
        return self.entries, self.values["type"], self.ops["location"], self.arg_locations

    def _links(self) -> tuple[object, ...]:
        """What `==` can compare exactly: ops, blocks, values and uses equal only themselves."""
        return (
            *(self.ops.cells, self.values.cells, self.blocks.cells, self._regions, self.branches),
            *(self.keys, self.use_lists, self.region_starts, self.block_starts, self.op_starts),
            self.printed,
        )

    def _print(self) -> None:
        """Use xDSL's own printer. Roots other than a single module are wrapped in one."""
        is_wrapped = len(self.roots) != 1 or not isinstance(self.roots[0], ModuleOp)
        printer = Printer(stream := io.StringIO(), print_generic_format=True)
        try:
            stream.write("builtin.module {\n" if is_wrapped else "")
            for root in self.roots:
                printer.print_op(root)
                stream.write("\n")
            stream.write("}\n" if is_wrapped else "")
            printer.print_metadata([Builtin])
            self.printed = stream.getvalue().rstrip("\n") + "\n"
        except Exception as error:  # Any dialect's printer may raise, above all on invalid IR.
            self.printed = f"// xDSL could not print this IR: {type(error).__name__}\n"
        self.classes = [
            type(item)
            for root in self.roots
            for op in root.walk()
            for item in (op, *op.result_types, *op.properties.values(), *op.attributes.values())
        ]

    def _add_ops(self) -> list[Block]:
        """Fill in the rows of all ops and results, and return the blocks that were met.

        This loop is most of what capture costs, so it avoids calls to helpers.
        """
        ops, values, keys, entries = self.ops.cells, self.values.cells, self.keys, self.entries
        use_lists, roots, width = self.use_lists, self.roots, len(_OP_FIELDS)
        blocks: list[Block] = []
        firsts: list[Operation | None] = list(roots)
        for number, op in enumerate(firsts):
            in_block = number >= len(roots)
            while op is not None:
                properties, attributes, results = op.properties, op.attributes, op.results
                try:
                    location = op.location
                except AttributeError:  # As `location_of`, without the cost of a call.
                    location = UNKNOWN_LOCATION
                ops += (
                    op,
                    type(op),
                    op.parent,
                    location,
                    op._operands,
                    op._operand_uses,
                    len(properties),
                    len(attributes),
                    len(results),
                )
                if properties:
                    keys += properties
                    entries += properties.values()
                if attributes:
                    keys += attributes
                    entries += attributes.values()
                for result in results:
                    values += (result, result._type, result._name)
                    previous, use = None, result.first_use
                    while use is not None and use._prev_use is previous:
                        use_lists.append(use)
                        previous, use = use, use._next_use
                    if use is None:
                        use_lists.append(None)
                    else:
                        _add_use_list(use, use_lists)
                if op._successors:
                    self.branches[len(ops) // width - 1] = op._successors, op._successor_uses
                if op.regions:
                    self.region_starts[len(ops) // width - 1] = len(self.block_starts) - 1
                    for region in op.regions:
                        self._add_region(region, blocks, firsts)
                op = op._next_op if in_block else None
            if number >= len(roots) - 1:
                self.op_starts.append(len(ops) // width)
        return blocks

    def _add_region(self, region: Region, blocks: list[Block], firsts: list[Any]) -> None:
        self._regions += (region, region.parent, region._last_block)
        block = region._first_block
        while block is not None:
            blocks.append(block)
            firsts.append(block._first_op)
            block = block._next_block
        self.block_starts.append(len(blocks))

    def _add_blocks(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.blocks.cells += (
                block,
                block._name,
                len(block._args),
                block.parent,
                block._last_op,
            )
            for arg in block._args:
                self.values.cells += (arg, arg._type, arg._name)
                self.arg_locations.append(location_of(arg))
                _add_use_list(arg.first_use, self.use_lists)
        for block in blocks:
            _add_use_list(block.first_use, self.use_lists)


def _add_use_list(use: Use | None, use_lists: list[Use | None]) -> None:
    previous = None
    while use is not None and use._prev_use is previous:
        use_lists.append(use)
        previous, use = use, use._next_use
    if use is not None:
        # A pass has corrupted the list, which may now be a loop.
        seen = set(takewhile(bool, reversed(use_lists)))
        while use is not None and use not in seen:
            seen.add(use)
            use_lists.append(use)
            use = use._next_use
    use_lists.append(None)
