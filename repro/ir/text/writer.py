"""Write a snapshot as text that parses back to exactly the same IR, valid or not.

Ops are in generic form, but for `builtin.module` where its custom form loses nothing. The text is
built a column at a time (all names, all types, all dictionaries), which is what makes it quick.
"""

from functools import partial
from itertools import pairwise

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnknownLoc, UnregisteredOp
from xdsl.ir import Attribute, Operation

from repro.compat.contexts import Resources
from repro.compat.links import UNREGISTERED_NAME, is_altered, may_be_altered
from repro.compat.relied_on import what_is_missing
from repro.compat.snapshot import Snapshot
from repro.ir.text.attribute_writer import AttributeWriter
from repro.ir.text.model import IRText, KnownTexts, Notes
from repro.ir.text.references import References, Rows, TextOrder
from repro.limits import MAX_FILE_BYTES, MAX_REGION_DEPTH
from repro.system.literals import hide_split_marker, name_or_quoted, quote

_ROOM_FOR_NOTES = 1 << 24


def write_ir(snapshot: Snapshot, blobs: Resources, known: KnownTexts | None = None) -> IRText:
    """The text of `snapshot`, with those `blobs` that it uses. `known` saves work between calls.

    Roots other than a single module are wrapped in one.
    """
    if snapshot.printed is None:
        return _Writer(snapshot, known).write(blobs)
    attributes = AttributeWriter()
    for cls in dict.fromkeys(snapshot.classes):
        attributes.note_class(cls)
    return IRText(
        hide_split_marker(snapshot.printed),
        dialect_origins=attributes.dialect_origins,
        allow_unregistered=attributes.has_unregistered,
        missing=[
            "whatever xDSL's own printer loses, so it is perhaps inexact: "
            f"{what_is_missing()}, which our writer needs"
        ],
    )


class _Writer:
    """Writes one snapshot. Ops and blocks are known by their indices in its tables."""

    def __init__(self, snapshot: Snapshot, known: KnownTexts | None) -> None:
        self._snapshot, self._text_order = snapshot, TextOrder(snapshot)
        self._classes: list[type[Operation]] = snapshot.ops["class"]
        self._notes, self._attributes = Notes(), AttributeWriter(known)
        self._references = References(snapshot, self._text_order, self._attributes, self._notes)
        # Each op has a row of properties and then one of attributes.
        sizes = [0] * (2 * len(self._classes))
        sizes[::2], sizes[1::2] = snapshot.ops["properties"], snapshot.ops["attributes"]
        self._keys = Rows(sizes)
        spelled = {key: self._key_text(key) for key in dict.fromkeys(snapshot.keys)}
        self._entry_texts = [
            spelled[key] if text == "unit" else f"{spelled[key]} = {text}"
            for key, text in zip(
                snapshot.keys, self._attributes.texts(snapshot.entries), strict=True
            )
        ]
        self._dictionaries = self._keys.joined(self._entry_texts)
        self._locations = self._location_texts(snapshot.ops["location"] + snapshot.arg_locations)

    def write(self, blobs: Resources) -> IRText:
        snapshot, attributes, notes = self._snapshot, self._attributes, self._notes
        is_wrapped = len(snapshot.roots) != 1 or not issubclass(self._classes[0], ModuleOp)
        lines = self._lines(*self._op_texts(), indent=1 if is_wrapped else 0)
        missing = [*self._references.missing, *attributes.missing]
        if (depth := max(depth for _, _, _, depth in self._text_order.parts)) > MAX_REGION_DEPTH:
            missing.append(
                f"a way to read this file back: its regions nest {depth} deep, "
                f"and the limit is {MAX_REGION_DEPTH}"
            )
        notes.attributes = attributes.as_data
        aliases = [f"{alias} = {text}\n" for alias, text in attributes.aliases.items()]
        opening, closing = ("builtin.module {\n", "}\n") if is_wrapped else ("", "")
        text = "".join([*aliases, opening, *lines, closing])
        resources: Resources = {}
        for dialect, key in attributes.handles:
            if blob := blobs.get(dialect, {}).get(key):
                resources.setdefault(dialect, {})[key] = blob
        source = attributes.cutter.finish(text)
        size = source.size + sum(sum(map(len, table.values())) for table in resources.values())
        if size > MAX_FILE_BYTES - _ROOM_FOR_NOTES:
            missing.append(
                f"a way to read this file back: it has {size / (1 << 30):.1f} GiB, "
                f"and the limit is {MAX_FILE_BYTES >> 30} GiB"
            )
        return IRText(
            source,
            resources,
            notes,
            attributes.dialect_origins,
            attributes.has_unregistered,
            missing,
            len(self._classes) + (1 if is_wrapped else 0),
        )

    def _key_text(self, key: object) -> str:
        if not isinstance(key, str):
            kind = type(key).__qualname__
            self._attributes.missing.append(f"a key that is a {kind}, where a string belongs")
            key = f"{kind}.{len(self._attributes.missing)}"
        return name_or_quoted(key)

    def _op_texts(self) -> tuple[list[str], list[str]]:
        """For each op, what comes before its regions and what comes after them."""
        references, dictionaries = self._references, self._dictionaries
        results, operands = references.results, references.operands
        op_names = self._op_names()
        successors = [""] * len(op_names)
        for op, labels in references.successors.items():
            successors[op] = f" [{', '.join(labels)}]"
        heads = [
            f"{assigned}{' = ' if assigned else ''}{name}({used}){to}"
            + (f" <{{{properties}}}>" if properties else "")
            for assigned, name, used, to, properties in zip(
                results.joined(references.names),
                op_names,
                operands.joined(references.operand_names),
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
                operands.joined(references.operand_types),
                results.joined(references.types),
                results.sizes,
                self._locations,
                strict=False,
            )
        ]
        return heads, tails

    def _op_names(self) -> list[str]:
        """Each op's quoted name. Also note the ops that the parser must treat specially."""
        keys, starts, notes = self._snapshot.keys, self._keys.starts, self._notes
        quoted = {cls: quote(cls.name) for cls in dict.fromkeys(self._classes)}
        names = [quoted[cls] for cls in self._classes]
        unregistered = {cls for cls in quoted if issubclass(cls, UnregisteredOp)}
        for cls in quoted:
            self._attributes.note_class(cls)
        notes.verbatim = self._ops_that_parsing_alters()
        seen: dict[str, None] = {}
        for op, cls in enumerate(self._classes if unregistered else ()):
            name = self._entries(op)[1].get(UNREGISTERED_NAME) if cls in unregistered else None
            if isinstance(name, StringAttr):
                names[op], seen[name.data] = quote(name.data), None
                # The parser puts this attribute back at the end, but keeps its place if written.
                first, last = starts[2 * op + 1], starts[2 * op + 2] - 1
                if keys[last] == UNREGISTERED_NAME:
                    self._dictionaries[2 * op + 1] = ", ".join(self._entry_texts[first:last])
        notes.unregistered = list(seen)
        return names

    def _ops_that_parsing_alters(self) -> list[str]:
        sizes = self._keys.sizes
        kinds = partial(zip, self._classes, sizes[::2], sizes[1::2], strict=True)
        suspects = {kind for kind in set(kinds()) if may_be_altered(*kind)}
        keys, starts = self._snapshot.keys, self._keys.starts
        # The parser treats ops of one class with the same keys alike, so check one of each.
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
        keys, values = self._snapshot.keys, self._snapshot.entries
        rows = pairwise(self._keys.starts[2 * op : 2 * op + 3])
        return [dict(zip(keys[start:end], values[start:end], strict=True)) for start, end in rows]

    def _lines(self, heads: list[str], tails: list[str], *, indent: int) -> list[str]:
        references = self._references
        is_plain = [
            hint is None and not references.args.sizes[block] and block not in references.labelled
            for block, hint in enumerate(self._snapshot.blocks["hint"])
        ]
        op_starts = self._snapshot.op_starts
        custom_bodies: set[int] = set()
        lines: list[str] = []
        for kind, first, end, depth in self._text_order.parts:
            margin = "  " * (depth + indent)
            if references.placeholders and kind in ("ops", "open"):
                casts = (
                    cast for op in range(first, end) for cast in references.placeholders.get(op, ())
                )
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
                custom_bodies.add(self._text_order.regions_of(first)[0][0])
                lines.append(f"{margin}{header} {{\n")
            else:
                lines.append(f"{margin}}}{self._locations[first]}\n")
        return lines

    def _block_header(self, block: int) -> str:
        results, ops = self._references.results.starts[-1], len(self._classes)
        names, types, locations = self._references.names, self._references.types, self._locations
        label, starts = self._references.labels[block], self._references.args.starts
        args = [
            f"{names[results + arg]}: {types[results + arg]}{locations[ops + arg]}"
            for arg in range(starts[block], starts[block + 1])
        ]
        return f"{label}({', '.join(args)})" if args else label

    def _module_header(self, op: int, is_plain: list[bool]) -> str | None:
        """The opening of a module in custom form, or None if `op` must be in generic form."""
        if self._classes[op] is not ModuleOp:
            return None
        regions, (properties, attributes) = self._text_order.regions_of(op), self._entries(op)
        name = properties.pop("sym_name", None)
        if (
            [len(blocks) for blocks in regions] != [1]
            or not is_plain[regions[0][0]]
            or self._references.operands.sizes[op]
            or self._references.results.sizes[op]
            or op in self._references.successors
            or properties
            or "sym_name" in attributes
            or not (name is None or (type(name) is StringAttr and name.data.isprintable()))
        ):
            return None
        symbol = f" @{name_or_quoted(name.data)}" if isinstance(name, StringAttr) else ""
        listed = f" attributes {{{self._dictionaries[2 * op + 1]}}}" if attributes else ""
        return f"builtin.module{symbol}{listed}"

    def _location_texts(self, locations: list[Attribute | None]) -> list[str]:
        written = {
            index: location
            for index, location in enumerate(locations)
            if type(location) is not UnknownLoc and location is not None
        }
        texts = [""] * len(locations)
        spelled = self._attributes.location_texts(list(written.values()))
        for index, text in zip(written, spelled, strict=True):
            texts[index] = f" {text}" if text.startswith("loc(") else f" loc({text})"
        return texts
