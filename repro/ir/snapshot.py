"""A snapshot: every mutable link in some IR, as one flat list of references.

Attributes are immutable, so references to them are enough. Two snapshots that hold the same objects
in the same order describe the same IR, and a snapshot can be written out after the IR has changed.
One flat list, unlike a tuple for each op, gives the garbage collector nothing to walk.
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from operator import is_
from typing import Any, NamedTuple

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Block, IRWithUses, Operation, SSAValue, Use


class SavedValue(NamedTuple):
    value: SSAValue
    type: Attribute
    hint: str | None
    location: Attribute
    uses: list[Use]


class SavedOp(NamedTuple):
    cls: type[Operation]
    operands: tuple[SSAValue, ...]
    operand_uses: tuple[Use, ...]
    successors: tuple[Block, ...]
    successor_uses: tuple[Use, ...]
    location: Attribute
    properties: dict[str, Attribute]
    attributes: dict[str, Attribute]
    results: list[SavedValue]
    regions: list[list["SavedBlock"]]


class SavedBlock(NamedTuple):
    block: Block
    hint: str | None
    uses: list[Use]
    args: list[SavedValue]
    ops: list[SavedOp]


class Snapshot:
    """The state of one or more ops, and of all that they contain, at one moment."""

    __slots__ = ("_flat", "roots")

    def __init__(self, *roots: Operation) -> None:
        self.roots = roots
        self._flat: list[Any] = []
        for root in roots:
            _flatten(root, self._flat)

    def same_as(self, other: "Snapshot") -> bool:
        """By identity: an attribute replaced by an equal one counts as a change."""
        mine, theirs = self._flat, other._flat
        return mine is theirs or (len(mine) == len(theirs) and all(map(is_, mine, theirs)))

    def unpack(self) -> tuple[list[SavedOp], dict[int, SavedValue]]:
        """The roots as trees, and every value defined in them by its `id`."""
        items = iter(self._flat)
        roots: list[SavedOp] = []
        values: dict[int, SavedValue] = {}
        for _ in self.roots:
            _unflatten(items, roots, values)
        return roots, values


def _flatten(root: Operation, flat: list[Any]) -> None:
    """Append `root`, then the ops of each block in the order in which the blocks were met."""
    chains: list[Operation | None] = [root]
    for op in chains:
        while op is not None:
            properties, attributes = op.properties, op.attributes
            results, regions = op.results, op.regions
            flat += (
                op,
                op.__class__,
                op.parent,
                op._prev_op,
                op._operands,
                op._operand_uses,
                op._successors,
                op._successor_uses,
                # Passes that build ops without calling __init__ leave this unset.
                getattr(op, "location", UNKNOWN_LOC),
            )
            if properties:
                flat += properties
                flat.append(None)
                flat += properties.values()
            else:
                flat.append(None)
            if attributes:
                flat += attributes
                flat.append(None)
                flat += attributes.values()
            else:
                flat.append(None)
            for result in results:
                flat += (result, result._type, result._name, UNKNOWN_LOC, result.op)
                _flatten_uses(result, flat)
            flat.append(None)
            for region in regions:
                flat += (region, region.parent, region._last_block)
                block = region._first_block
                while block is not None:
                    chains.append(block._first_op)
                    _flatten_block(block, flat)
                    block = block._next_block
                flat.append(None)
            flat.append(None)
            op = None if op is root else op._next_op
        flat.append(None)


def _flatten_block(block: Block, flat: list[Any]) -> None:
    flat += (block, block._name, block.parent, block._last_op)
    _flatten_uses(block, flat)
    for arg in block._args:
        flat += (arg, arg._type, arg._name, arg.location, arg.block)
        _flatten_uses(arg, flat)
    flat.append(None)


def _flatten_uses(used: IRWithUses, flat: list[Any]) -> None:
    previous = None
    use = used.first_use
    while use is not None and use._prev_use is previous:
        flat.append(use)
        previous, use = use, use._next_use
    if use is not None:
        # A pass has corrupted the list, which may now be a loop.
        seen = set(takewhile(lambda item: isinstance(item, Use), reversed(flat)))
        while use is not None and use not in seen:
            seen.add(use)
            flat.append(use)
            use = use._next_use
    flat.append(None)


def _until_none(items: Iterator[Any]) -> list[Any]:
    taken = []
    for item in items:
        if item is None:
            break
        taken.append(item)
    return taken


def _unflatten(items: Iterator[Any], roots: list[SavedOp], values: dict[int, SavedValue]) -> None:
    def take_dictionary() -> dict[str, Attribute]:
        return {key: next(items) for key in _until_none(items)}

    def take_values() -> list[SavedValue]:
        taken = []
        while (value := next(items)) is not None:
            type_, hint, location, _ = islice(items, 4)
            saved = values[id(value)] = SavedValue(value, type_, hint, location, _until_none(items))
            taken.append(saved)
        return taken

    def take_regions() -> list[list[SavedBlock]]:
        regions: list[list[SavedBlock]] = []
        while next(items) is not None:
            _, _ = islice(items, 2)
            regions.append([])
            while (block := next(items)) is not None:
                hint, _, _ = islice(items, 3)
                saved = SavedBlock(block, hint, _until_none(items), take_values(), [])
                regions[-1].append(saved)
                chains.append(saved.ops)
        return regions

    chains = [roots]
    for ops in chains:
        while next(items) is not None:
            cls, _, _, operands, uses, successors, block_uses, location = islice(items, 8)
            ops.append(
                SavedOp(
                    cls,
                    operands,
                    uses,
                    successors,
                    block_uses,
                    location,
                    take_dictionary(),
                    take_dictionary(),
                    take_values(),
                    take_regions(),
                )
            )
