"""Write a snapshot as text that parses back to exactly the same IR, valid or not.

Ops are in generic form, but for `builtin.module` where its custom form loses nothing. The text is
built a column at a time (all names, all types, all dictionaries), which is what makes it quick.
"""

from bisect import bisect_right
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from xdsl.dialects.builtin import (
    ModuleOp,
    StringAttr,
    UnknownLoc,
    UnrealizedConversionCastOp,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, ErasedSSAValue, Operation, SSAValue

from repro.ir.attribute_writer import AttributeWriter, function_type
from repro.ir.defaults import is_altered, may_be_altered
from repro.ir.layout import Layout
from repro.ir.limits import MAX_REGION_DEPTH
from repro.ir.literals import name_or_quoted, quote
from repro.ir.naming import Namer
from repro.ir.snapshot import Ragged, Snapshot
from repro.ir.text import IRText, Notes, Resources
from repro.ir.use_order import unusual_use_orders

_UNREGISTERED_NAME = "op_name__"


def write_ir(snapshot: Snapshot, blobs: Resources) -> IRText:
    """Roots other than a single module are wrapped in one."""
    return _Writer(snapshot).write(blobs)


def _joined(texts: list[str], rows: Ragged, starts: list[int]) -> list[str]:
    join = ", ".join
    return [
        "" if not size else texts[start] if size == 1 else join(texts[start : start + size])
        for start, size in zip(starts, rows.sizes, strict=False)
    ]


class _Writer:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._layout = snapshot, Layout(snapshot)
        self._classes: list[type[Operation]] = snapshot.ops["__class__"]
        self._key_starts, self._arg_starts = snapshot.keys.starts(), snapshot.args.starts()
        self._result_starts = snapshot.results.starts()
        self._operands = Ragged(snapshot.ops["_operands"])
        self._operand_starts = self._operands.starts()
        self._notes = Notes()
        self._attributes = AttributeWriter()
        self._missing: list[str] = []
        self._value_namer = Namer("%", "", self._notes.hints)
        self._block_namer = Namer("^", "bb", self._notes.hints)
        self._types = self._attributes.texts(snapshot.types)
        self._locations = [
            "" if type(location) is UnknownLoc else self._location(location)
            for location in snapshot.locations
        ]
        self._name_all()
        self._stand_ins: dict[int, list[str]] = {}
        self._successor_names: dict[int, list[str]] = {}

    def write(self, blobs: Resources) -> IRText:
        snapshot, attributes, notes = self._snapshot, self._attributes, self._notes
        is_wrapped = len(snapshot.roots) != 1 or not issubclass(self._classes[0], ModuleOp)
        operand_names, operand_types = self._resolve_operands()
        self._resolve_successors()
        lines = self._lines(*self._op_texts(operand_names, operand_types), indent=is_wrapped)
        self._note_use_orders(operand_names)
        if (depth := max(part.depth for part in self._layout.parts)) > MAX_REGION_DEPTH:
            self._missing.append(
                f"a way to read this file back: its regions nest {depth} deep, "
                f"and the limit is {MAX_REGION_DEPTH}"
            )
        notes.attributes = attributes.aliases
        aliases = [f"{alias} = {text}\n" for alias, (text, _) in attributes.aliases.items()]
        resources: Resources = {}
        for dialect, key in attributes.handles:
            if blob := blobs.get(dialect, {}).get(key):
                resources.setdefault(dialect, {})[key] = blob
        return IRText(
            "".join([*aliases, "builtin.module {\n" * is_wrapped, *lines, "}\n" * is_wrapped]),
            resources,
            notes,
            attributes.dialect_origins,
            attributes.has_unregistered or bool(notes.unregistered),
            self._missing + attributes.missing,
            len(self._classes) + is_wrapped,
        )

    def _name_all(self) -> None:
        """In the order of the text, so that numbers rise as one reads."""
        snapshot, results, args = self._snapshot, self._result_starts, self._arg_starts
        values: list[int] = []
        blocks: list[int] = []
        for kind, first, end, _ in self._layout.parts:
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

        self._names = named(self._value_namer, snapshot.values["_name"], values)
        self._labels = named(self._block_namer, snapshot.blocks["_name"], blocks)

    def _resolve_operands(self) -> tuple[list[str], list[str]]:
        values = self._snapshot.values.objects
        numbers = dict(zip(map(id, values), range(len(values)), strict=True))
        names, types = list(self._names), list(self._types)
        found: list[Any] = list(map(numbers.get, map(id, self._operands.items)))
        if None in found:
            # In the order of the text, so that each stand-in comes before all of its uses.
            parts = (part for part in self._layout.parts if part.kind in ("ops", "open"))
            for op in (op for part in parts for op in range(part.first, part.end)):
                for at in range(self._operand_starts[op], self._operand_starts[op + 1]):
                    value = self._operands.items[at]
                    if id(value) not in numbers:
                        numbers[id(value)] = len(names)
                        types.append(self._attributes.text(value.type))
                        names.append(self._add_stand_in(value, types[-1], op))
                    found[at] = numbers[id(value)]
        return [names[number] for number in found], [types[number] for number in found]

    def _add_stand_in(self, value: SSAValue, type_text: str, user: int) -> str:
        """For a value that is not in the module, so that every tool can parse the file."""
        [name] = self._value_namer.names([value.name_hint])
        if isinstance(value, ErasedSSAValue):
            self._notes.absent[name] = "erased"
        elif not self._looks_attached(value):
            self._notes.absent[name] = "detached"
        cast = f'{name} = "{UnrealizedConversionCastOp.name}"() : {function_type([], [type_text])}'
        self._stand_ins.setdefault(user, []).append(cast)
        self._missing.append(
            f"the definition of {name} ({type_text}), which {self._classes[user].name} uses "
            "but which is not in the module; a placeholder stands for it"
        )
        return name

    def _looks_attached(self, value: SSAValue) -> bool:
        """xDSL's verifier accepts a value whose owner still points into the module."""
        try:
            return any(root.is_ancestor(value.owner) for root in self._snapshot.roots)
        except ValueError:  # A forward reference that was never resolved has no owner.
            return False

    def _resolve_successors(self) -> None:
        snapshot = self._snapshot
        branches = {op: blocks for op, blocks in enumerate(snapshot.ops["_successors"]) if blocks}
        numbers = {id(block): index for index, block in enumerate(snapshot.blocks.objects)}

        def label(block: Block, op: int) -> str:
            target = numbers.get(id(block))
            own = bisect_right(snapshot.op_starts, op) - 1
            starts = snapshot.block_starts
            if target is not None and bisect_right(starts, target) == bisect_right(starts, own):
                return self._labels[target]
            [outside] = self._block_namer.names(["outside"])
            self._notes.blocks[outside] = None if target is None else self._labels[target]
            if target is None:
                self._missing.append(f"the block {outside}, a successor that is not in the module")
            return outside

        for op, blocks in branches.items():
            self._successor_names[op] = [label(block, op) for block in blocks]

    def _op_texts(self, names: list[str], types: list[str]) -> tuple[list[str], list[str]]:
        """For each op, what comes before its regions and what comes after them."""
        snapshot, results = self._snapshot, self._result_starts
        keys = {key: name_or_quoted(key) for key in set(snapshot.keys.items)}
        entries = [
            keys[key] if text == "unit" else f"{keys[key]} = {text}"
            for key, text in zip(
                snapshot.keys.items, self._attributes.texts(snapshot.entries), strict=True
            )
        ]
        self._dictionaries = dictionaries = _joined(entries, snapshot.keys, self._key_starts)
        op_names = self._op_names(entries)
        successors = [""] * len(op_names)
        for op, labels in self._successor_names.items():
            successors[op] = f" [{', '.join(labels)}]"
        heads = [
            f"{assigned}{' = ' if assigned else ''}{name}({operands}){to}"
            + (f" <{{{properties}}}>" if properties else "")
            for assigned, name, operands, to, properties in zip(
                _joined(self._names, snapshot.results, results),
                op_names,
                _joined(names, self._operands, self._operand_starts),
                successors,
                dictionaries[::2],
                strict=True,
            )
        ]
        tails = [
            (f" {{{attributes}}}" if attributes else "")
            + (
                f" : ({inputs}) -> {outputs}{location}\n"
                if count == 1 and outputs[0] != "("
                else f" : ({inputs}) -> ({outputs}){location}\n"
            )
            for attributes, inputs, outputs, count, location in zip(
                dictionaries[1::2],
                _joined(types, self._operands, self._operand_starts),
                _joined(self._types, snapshot.results, results),
                snapshot.results.sizes,
                self._locations,
                strict=False,
            )
        ]
        return heads, tails

    def _op_names(self, entries: list[str]) -> list[str]:
        keys, starts, notes = self._snapshot.keys.items, self._key_starts, self._notes
        quoted = {cls: quote(cls.name) for cls in dict.fromkeys(self._classes)}
        names = [quoted[cls] for cls in self._classes]
        unregistered = {cls for cls in quoted if issubclass(cls, UnregisteredOp)}
        for cls in quoted:
            if cls not in unregistered:
                self._attributes.note_class(cls)
        notes.verbatim = self._ops_that_parsing_alters()
        seen: dict[str, None] = {}
        for op, cls in enumerate(self._classes if unregistered else ()):
            name = self._entries(op)[1].get(_UNREGISTERED_NAME) if cls in unregistered else None
            if isinstance(name, StringAttr):
                names[op], seen[name.data] = quote(name.data), None
                # The parser puts this attribute back at the end, but keeps its place if written.
                first, last = starts[2 * op + 1], starts[2 * op + 2] - 1
                if keys[last] == _UNREGISTERED_NAME:
                    self._dictionaries[2 * op + 1] = ", ".join(entries[first:last])
        notes.unregistered = list(seen)
        return names

    def _ops_that_parsing_alters(self) -> list[str]:
        sizes = self._snapshot.keys.sizes
        kinds = partial(zip, self._classes, sizes[::2], sizes[1::2], strict=True)
        suspects = {kind for kind in set(kinds()) if may_be_altered(*kind)}
        keys, starts = self._snapshot.keys.items, self._key_starts
        # Ops of one class with the same keys fare alike.
        samples = {
            (*kind, *keys[starts[2 * op] : starts[2 * op + 2]]): op
            for op, kind in enumerate(kinds() if suspects else ())
            if kind in suspects
        }
        altered = (
            op for op in samples.values() if is_altered(self._classes[op], *self._entries(op))
        )
        return sorted({self._classes[op].name for op in altered})

    def _entries(self, op: int) -> list[dict[str, Attribute]]:
        """The op's properties, and its attributes."""
        keys, values = self._snapshot.keys.items, self._snapshot.entries
        rows = pairwise(self._key_starts[2 * op : 2 * op + 3])
        return [dict(zip(keys[start:end], values[start:end], strict=True)) for start, end in rows]

    def _lines(self, heads: list[str], tails: list[str], *, indent: bool) -> list[str]:
        hints, first_uses = self._snapshot.blocks["_name"], self._snapshot.blocks["first_use"]
        is_plain = [
            hint is None and use is None and not args
            for hint, use, args in zip(hints, first_uses, self._snapshot.args.sizes, strict=True)
        ]
        op_starts = self._snapshot.op_starts
        custom_bodies: set[int] = set()
        lines: list[str] = []
        for kind, first, end, depth in self._layout.parts:
            margin = "  " * (depth + indent)
            if self._stand_ins and kind in ("ops", "open"):
                casts = (cast for op in range(first, end) for cast in self._stand_ins.get(op, ()))
                lines += [f"{margin}{cast}\n" for cast in casts]
            if kind == "ops":
                lines += [f"{margin}{heads[op]}{tails[op]}" for op in range(first, end)]
            elif kind == "block":
                is_empty = op_starts[first] == op_starts[first + 1]
                if end or not is_plain[first] or (is_empty and first not in custom_bodies):
                    lines.append(f"{margin}{self._block_header(first)}:\n")
            elif kind == "between":
                lines.append(f"{margin}}}, {{\n")
            elif (header := self._module_header(first, is_plain)) is None:
                is_open = kind == "open"
                lines.append(
                    f"{margin}{heads[first]} ({{\n" if is_open else f"{margin}}}){tails[first]}"
                )
            elif kind == "open":
                custom_bodies.add(self._layout.regions_of(first)[0][0])
                lines.append(f"{margin}{header} {{\n")
            else:
                lines.append(f"{margin}}}{self._locations[first]}\n")
        return lines

    def _block_header(self, block: int) -> str:
        results, ops = self._result_starts[-1], len(self._classes)
        names, types, locations = self._names, self._types, self._locations
        args = [
            f"{names[results + arg]}: {types[results + arg]}{locations[ops + arg]}"
            for arg in range(self._arg_starts[block], self._arg_starts[block + 1])
        ]
        return f"{self._labels[block]}({', '.join(args)})" if args else self._labels[block]

    def _module_header(self, op: int, is_plain: list[bool]) -> str | None:
        """None unless the op is a module whose custom form is exact."""
        if self._classes[op] is not ModuleOp:
            return None
        regions, (properties, attributes) = self._layout.regions_of(op), self._entries(op)
        name = properties.pop("sym_name", None)
        if (
            [len(blocks) for blocks in regions] != [1]
            or not is_plain[regions[0][0]]
            or self._operands.sizes[op]
            or self._snapshot.results.sizes[op]
            or op in self._successor_names
            or properties
            or "sym_name" in attributes
            or not (name is None or (type(name) is StringAttr and name.data.isprintable()))
        ):
            return None
        symbol = f" @{name_or_quoted(name.data)}" if isinstance(name, StringAttr) else ""
        listed = f" attributes {{{self._dictionaries[2 * op + 1]}}}" if attributes else ""
        return f"builtin.module{symbol}{listed}"

    def _location(self, location: Attribute | None) -> str:
        if location is None:
            return ""
        text = self._attributes.text(location)
        return f" {text}" if text.startswith("loc(") else f" loc({text})"

    def _note_use_orders(self, operand_names: list[str]) -> None:
        snapshot = self._snapshot
        sizes = list(map(len, snapshot.ops["_operand_uses"]))
        used = operand_names
        if sizes != self._operands.sizes:
            # An op that was erased and put back has operands but no uses.
            rows = zip(self._operand_starts, sizes, strict=False)
            used = [name for start, size in rows for name in used[start : start + size]]
        starts = [0, *accumulate(sizes)]
        order: list[int] = []
        for kind, first, end, _ in self._layout.parts:
            # The parser makes an op, and so adds its uses, after reading its regions.
            if kind in ("ops", "close"):
                order += range(starts[first], starts[end])
        # The branches to one block are all in one region, whose ops the snapshot has in order.
        labels = [label for labels in self._successor_names.values() for label in labels]
        order += range(len(used), min(len(used) + len(labels), len(snapshot.uses)))
        firsts = snapshot.values["first_use"] + snapshot.blocks["first_use"]
        first_uses = dict(zip(self._names + self._labels, firsts, strict=True))
        for target in self._notes.blocks.values():
            first_uses.pop(target or "", None)
        self._notes.use_order = unusual_use_orders(snapshot, order, used + labels, first_uses)
