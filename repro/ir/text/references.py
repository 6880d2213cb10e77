"""The order and the names in a snapshot's text, and what its operands and successors refer to.

Every name is unique in the whole file, so that the notes can refer to it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import accumulate, compress, count, pairwise, repeat
from operator import iadd, is_, ne
from typing import Any

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Block, ErasedSSAValue, SSAValue, Use

from repro.compat.snapshot import Snapshot
from repro.ir.text.attribute_writer import AttributeWriter
from repro.ir.text.model import Notes
from repro.ir.text.plain import function_type

_SPELLABLE_HINT = re.compile(r"[A-Za-z_$.-][A-Za-z0-9_$.-]*")
# The parser would drop a `_1` suffix from such a name, or take it for an unnamed block.
_MISREAD_HINT = re.compile(r".*_[0-9]+|bb[0-9]+")


class TextOrder:
    """The order of a snapshot's ops and blocks in the text. A snapshot lists them by depth."""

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
        """The pieces of the text in order, each as a kind, a first index, an end and a depth.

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
        """Add the parts for the ops from `first` to `end`.

        In place of recursing, yield a generator for each inner block, which the caller must
        exhaust.
        """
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


class Namer:
    """Gives values, or blocks, unique names that follow their hints where MLIR can spell those."""

    def __init__(self, sigil: str, unnamed: str, unspellable: dict[str, str]) -> None:
        """A hint that MLIR cannot spell goes into `unspellable`, by the name given instead."""
        self._sigil, self._unnamed, self._unspellable = sigil, sigil + unnamed, unspellable
        self._numbered = 0
        self._counts: dict[str | None, int] = {}

    def names(self, hints: Iterable[str | None]) -> list[str]:
        counts, sigil = self._counts, self._sigil
        names = []
        for hint in hints:
            count = counts.get(hint)
            if count is None and hint is not None and _SPELLABLE_HINT.fullmatch(hint):
                count = 1 if _MISREAD_HINT.fullmatch(hint) else 0
            if count is None:
                names.append(f"{self._unnamed}{self._numbered}")
                self._numbered += 1
                if hint is not None:
                    self._unspellable[names[-1]] = hint
            else:
                counts[hint] = count + 1
                names.append(f"{sigil}{hint}_{count}" if count else f"{sigil}{hint}")
        return names


class Rows:
    """How a flat list divides into rows, such as the operands of all ops into those of each."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes, self.starts = sizes, [0, *accumulate(sizes)]

    def joined(self, texts: list[str]) -> list[str]:
        """For each row, its items of `texts` joined by commas."""
        join = ", ".join
        return [
            "" if not size else texts[start] if size == 1 else join(texts[start : start + size])
            for start, size in zip(self.starts, self.sizes, strict=False)
        ]


class References:
    """The names and types of a snapshot's values, blocks, operands and successors.

    Whatever parsing those names would not restore is added to `notes`.
    """

    def __init__(
        self, snapshot: Snapshot, text_order: TextOrder, attributes: AttributeWriter, notes: Notes
    ) -> None:
        self._snapshot, self._text_order, self._notes = snapshot, text_order, notes
        self._value_namer = Namer("%", "", notes.hints)
        self._block_namer = Namer("^", "bb", notes.hints)
        self._classes = snapshot.ops["class"]
        self.missing: list[str] = []
        self.placeholders: dict[int, list[str]] = {}
        """Ops to be written before an op, for its operands that are not in the module."""
        self.results, self.args = Rows(snapshot.ops["results"]), Rows(snapshot.blocks["args"])
        self.operands = Rows(list(map(len, snapshot.ops["operands"])))
        self.types = attributes.type_texts(snapshot.values["type"])
        self.names, self.labels = self._name_all()
        used = self._number_operands(attributes)
        self.operand_names = [self.names[number] for number in used]
        self.operand_types = [self.types[number] for number in used]
        self.successors: dict[int, list[str]] = {}
        self.labelled: set[int] = set()
        """The blocks that something refers to."""
        self._note_use_orders(used, self._resolve_successors())

    def _name_all(self) -> tuple[list[str], list[str]]:
        """Name the values and the blocks in the order of the text, so that numbers rise."""
        results, args = self.results.starts, self.args.starts
        values: list[int] = []
        blocks: list[int] = []
        for kind, first, end, _ in self._text_order.parts:
            if kind == "block":
                blocks.append(first)
                values += range(results[-1] + args[first], results[-1] + args[first + 1])
            elif kind in ("ops", "open"):
                values += range(results[first], results[end])

        def named(namer: Namer, hints: list[str | None], order: list[int]) -> list[str]:
            names = [""] * len(order)
            for index, name in zip(order, namer.names([hints[i] for i in order]), strict=True):
                names[index] = name
            return names

        return (
            named(self._value_namer, self._snapshot.values["hint"], values),
            named(self._block_namer, self._snapshot.blocks["hint"], blocks),
        )

    def _number_operands(self, attributes: AttributeWriter) -> list[int]:
        """For each operand of each op, the index of its value in `names`."""
        values, starts = self._snapshot.values["value"], self.operands.starts
        operands: list[SSAValue] = reduce(iadd, self._snapshot.ops["operands"], [])
        numbers = dict(zip(map(id, values), range(len(values)), strict=True))
        found: list[Any] = list(map(numbers.get, map(id, operands)))
        if None in found:
            # In the order of the text, so that each placeholder comes before all of its uses.
            for op in self._ops_in("ops", "open"):
                for at in range(starts[op], starts[op + 1]):
                    if id(operands[at]) not in numbers:
                        numbers[id(operands[at])] = len(self.names)
                        [type_text] = attributes.type_texts([operands[at].type])
                        self._add_placeholder(operands[at], type_text, op)
                    found[at] = numbers[id(operands[at])]
        return found

    def _ops_in(self, *kinds: str) -> Iterator[int]:
        parts = self._text_order.parts
        return (op for kind, first, end, _ in parts if kind in kinds for op in range(first, end))

    def _add_placeholder(self, value: SSAValue, type_text: str, user: int) -> None:
        """Define a value that is not in the module by a cast, so that any tool can parse it."""
        [name] = self._value_namer.names([value.name_hint])
        self.names.append(name)
        self.types.append(type_text)
        if isinstance(value, ErasedSSAValue):
            self._notes.absent[name] = "erased"
        elif not self._looks_attached(value):
            self._notes.absent[name] = "detached"
        cast = f'{name} = "{UnrealizedConversionCastOp.name}"() : {function_type([], [type_text])}'
        self.placeholders.setdefault(user, []).append(cast)
        self.missing.append(
            f"the definition of {name} ({type_text}), which {self._classes[user].name} "
            "uses but which is not in the module; a placeholder stands for it"
        )

    def _looks_attached(self, value: SSAValue) -> bool:
        """xDSL's verifier accepts a value whose owner still points into the module."""
        try:
            return any(root.is_ancestor(value.owner) for root in self._snapshot.roots)
        except ValueError:  # A forward reference that was never resolved has no owner.
            return False

    def _resolve_successors(self) -> list[tuple[int, Use]]:
        """Fill in `successors`, and return each use of a block with that block's index."""
        snapshot, regions = self._snapshot, self._snapshot.block_starts
        numbers = {id(block): index for index, block in enumerate(snapshot.blocks["block"])}
        branches, found = snapshot.branches, []

        def label(block: Block, op: int) -> str:
            target, own = numbers.get(id(block)), bisect_right(snapshot.op_starts, op) - 1
            if target is not None:
                self.labelled.add(target)
                if bisect_right(regions, target) == bisect_right(regions, own):
                    return self.labels[target]
            [outside] = self._block_namer.names(["outside"])
            self._notes.blocks[outside] = None if target is None else self.labels[target]
            if target is None:
                self.missing.append(f"the block {outside}, a successor that is not in the module")
            return outside

        for op in self._ops_in("ops", "close") if branches else ():
            if op in branches:
                self.successors[op] = [label(block, op) for block in branches[op][0]]
                pairs = zip(*branches[op], strict=False)
                found += [(numbers[id(block)], use) for block, use in pairs if id(block) in numbers]
        return found

    def _note_use_orders(self, used: list[int], block_uses: list[tuple[int, Use]]) -> None:
        """Note the use lists that parsing would not rebuild. Some passes depend on their order."""
        snapshot, starts = self._snapshot, self.operands.starts
        values = self.results.starts[-1] + self.args.starts[-1]
        per_op: list[Any] = snapshot.ops["operand_uses"]
        if list(map(len, per_op)) != self.operands.sizes:
            # An op that was erased and put back has operands but no uses.
            pairs = zip(per_op, self.operands.sizes, strict=True)
            per_op = [[*uses, *(object() for _ in range(size))][:size] for uses, size in pairs]
        uses: list[Use | None] = reduce(iadd, per_op, [])
        # The parser makes an op after its regions, and puts each new use at the front of its list.
        order: list[int] = []
        for kind, first, end, _ in self._text_order.parts:
            if kind in ("ops", "close"):
                order += range(starts[first], starts[end])
        order += range(len(uses), len(uses) + len(block_uses))
        uses += [use for _, use in block_uses]
        # Placeholders have no use list to keep, and blocks come after the values.
        used = [n if n < values else -1 for n in used] if len(self.names) > values else list(used)
        used += [values + block for block, _ in block_uses]
        names = self.names[:values] + self.labels
        # One sort gives all the lists as parsing would make them, with an end marker after each.
        order = [*reversed(order), *range(len(uses), len(uses) + len(names))]
        used += range(len(names))
        order.sort(key=used.__getitem__)
        uses += [None] * len(names)
        parsed = list(map(uses.__getitem__, order[used.count(-1) :]))
        if parsed == snapshot.use_lists:
            return
        expected, actual = _split(parsed), _split(snapshot.use_lists)
        for number in compress(count(), map(ne, expected, actual)):
            places = {id(use): place for place, use in enumerate(reversed(expected[number]))}
            self._notes.use_order[names[number]] = [places.get(id(u), -1) for u in actual[number]]
        noted = self._notes.use_order
        self.labelled.update(block for block, label in enumerate(self.labels) if label in noted)


def _split(lists: list[Use | None]) -> list[list[Use | None]]:
    ends = compress(count(), map(is_, lists, repeat(None)))
    return [lists[start + 1 : end] for start, end in pairwise([-1, *ends])]
