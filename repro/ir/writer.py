"""Write a snapshot as text that parses back to exactly the same IR, valid or not.

Ops are in generic form, but for `builtin.module` where its custom form loses nothing. Every name
is unique in the whole file, so that the notes can refer to it. Nothing here recurses on regions.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ModuleOp,
    StringAttr,
    UnknownLoc,
    UnrealizedConversionCastOp,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, ErasedSSAValue, Operation, SSAValue, Use
from xdsl.irdl import IRDLOperation, OptionalDef

from repro.ir.attribute_writer import AttributeWriter, function_type
from repro.ir.limits import MAX_REGION_DEPTH
from repro.ir.literals import name_or_quoted, quote
from repro.ir.snapshot import SavedBlock, SavedOp, SavedValue, Snapshot
from repro.ir.text import IRText, Notes, Resources

_SPELLABLE_HINT = re.compile(r"[A-Za-z_$.-][A-Za-z0-9_$.-]*")
# The parser would drop a `_1` suffix from such a name, or take it for an unnamed block.
_MISREAD_HINT = re.compile(r".*_[0-9]+|bb[0-9]+")
_UNREGISTERED_NAME = "op_name__"

Steps = Iterator[Any]
"""A generator that yields the generators to be run to their end before it goes on."""


def write_ir(snapshot: Snapshot, blobs: Resources) -> IRText:
    """Roots other than a single module are wrapped in one."""
    return _Writer(snapshot).write(blobs)


class _Names:
    """Unique names from which the parser gets the hints back, or else the notes do."""

    def __init__(self, sigil: str, unnamed: str, notes: Notes) -> None:
        self._sigil, self._unnamed, self._notes = sigil, sigil + unnamed, notes
        self._numbered = 0
        self._counts: dict[str, int] = {}

    def fresh(self, hint: str | None) -> str:
        if hint is not None:
            count = self._counts.get(hint)
            if count is None and _SPELLABLE_HINT.fullmatch(hint):
                count = 1 if _MISREAD_HINT.fullmatch(hint) else 0
            if count is not None:
                self._counts[hint] = count + 1
                return f"{self._sigil}{hint}_{count}" if count else self._sigil + hint
        name = f"{self._unnamed}{self._numbered}"
        self._numbered += 1
        if hint is not None:
            self._notes.hints[name] = hint
        return name


class _Named:
    """A value or block: its name, its real use list, and its uses in the order of parsing."""

    __slots__ = ("name", "parsed_uses", "type", "uses")

    def __init__(self, name: str, type: str, uses: list[Use] | None) -> None:
        self.name, self.type, self.uses = name, type, uses
        self.parsed_uses: list[Use] = []


class _Writer:
    def __init__(self, snapshot: Snapshot) -> None:
        self._live_roots = snapshot.roots
        self._roots, self._saved = snapshot.unpack()
        self._notes = Notes()
        self._attributes = AttributeWriter()
        self._text = self._attributes.text
        self._value_names = _Names("%", "", self._notes)
        self._block_names = _Names("^", "bb", self._notes)
        self._values: dict[int, _Named] = {}
        self._blocks: dict[int, _Named] = {}
        self._outside_blocks: dict[str, Block] = {}
        self._heads: dict[tuple[object, ...], str] = {}
        self._out: list[str] = []
        self._missing: list[str] = []
        self._ops = 0

    def write(self, blobs: Resources) -> IRText:
        roots = self._roots
        if len(roots) != 1 or not issubclass(roots[0].cls, ModuleOp):
            body = SavedBlock(Block(), None, [], [], roots)
            roots = [SavedOp(ModuleOp, (), (), (), (), UNKNOWN_LOC, {}, {}, [], [[body]])]
        stack = [self._write_ops(roots, "", set())]
        deepest = 0
        while stack:
            deepest = max(deepest, len(stack) - 1)
            if (inner := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(inner)
        if deepest > MAX_REGION_DEPTH:
            self._missing.append(
                f"a way to read this file back: its regions nest {deepest} deep, "
                f"and the limit is {MAX_REGION_DEPTH}"
            )
        self._note_links()
        attributes = self._attributes
        self._notes.attributes = attributes.aliases
        aliases = [f"{alias} = {text}\n" for alias, (text, _) in attributes.aliases.items()]
        resources: Resources = {}
        for dialect, key in attributes.handles:
            if blob := blobs.get(dialect, {}).get(key):
                resources.setdefault(dialect, {})[key] = blob
        return IRText(
            "".join(aliases + self._out),
            resources,
            self._notes,
            attributes.dialect_origins,
            attributes.has_unregistered or bool(self._notes.unregistered),
            self._missing + attributes.missing,
            self._ops,
        )

    def _write_ops(self, ops: Sequence[SavedOp], indent: str, in_region: set[int]) -> Steps:
        out, values = self._out, self._values
        self._ops += len(ops)
        for op in ops:
            operands = [values.get(id(v)) or self._first_use(v, op, indent) for v in op.operands]
            results = [values.get(id(v.value)) or self._name(v) for v in op.results]
            assigned = f"{', '.join([v.name for v in results])} = " if results else ""
            if op.cls is ModuleOp and _has_exact_custom_form(op):
                out.append(f"{indent}builtin.module{self._module_header(op)} {{\n")
                yield self._write_ops(op.regions[0][0].ops, indent + "  ", set())
                out.append(f"{indent}}}{self._location(op.location)}\n")
                continue
            line = f"{indent}{assigned}{self._head(op)}({', '.join([v.name for v in operands])})"
            labels = [self._successor(block, in_region) for block in op.successors]
            if labels:
                line += f" [{', '.join([label.name for label in labels])}]"
            if op.properties:
                line += f" <{self._dictionary(op.properties)}>"
            if op.regions:
                for index, region in enumerate(op.regions):
                    out.append(f"{line}, {{\n" if index else f"{line} ({{\n")
                    yield from self._write_region(region, indent)
                    line = f"{indent}}}"
                line += ")"
            if op.attributes:
                line += f" {self._dictionary(op.attributes)}"
            types = function_type([v.type for v in operands], [v.type for v in results])
            out.append(f"{line} : {types}{self._location(op.location)}\n")
            # The parser makes an op, and so adds its uses, after reading its regions.
            for operand, use in zip(operands, op.operand_uses, strict=False):
                operand.parsed_uses.append(use)
            if labels:
                for label, use in zip(labels, op.successor_uses, strict=False):
                    label.parsed_uses.append(use)

    def _write_region(self, region: list[SavedBlock], indent: str) -> Steps:
        for block in region:
            label = self._block_names.fresh(block.hint)
            self._blocks[id(block.block)] = _Named(label, "", block.uses)
        in_region = {id(block.block) for block in region}
        for index, block in enumerate(region):
            if index or block.args or block.uses or block.hint is not None or not block.ops:
                args = ", ".join(map(self._argument, block.args))
                label = self._blocks[id(block.block)].name
                self._out.append(f"{indent}{label}({args}):\n" if args else f"{indent}{label}:\n")
            yield self._write_ops(block.ops, indent + "  ", in_region)

    def _argument(self, arg: SavedValue) -> str:
        named = self._values.get(id(arg.value)) or self._name(arg)
        return f"{named.name}: {named.type}{self._location(arg.location)}"

    def _name(self, saved: SavedValue) -> _Named:
        named = _Named(self._value_names.fresh(saved.hint), self._text(saved.type), saved.uses)
        self._values[id(saved.value)] = named
        return named

    def _first_use(self, value: SSAValue, user: SavedOp, indent: str) -> _Named:
        if saved := self._saved.get(id(value)):
            return self._name(saved)
        # Not in the module: a stand-in lets every tool parse the file.
        named = _Named(self._value_names.fresh(value.name_hint), self._text(value.type), None)
        self._values[id(value)] = named
        if isinstance(value, ErasedSSAValue):
            self._notes.absent[named.name] = "erased"
        elif not self._looks_attached(value):
            self._notes.absent[named.name] = "detached"
        self._out.append(
            f'{indent}{named.name} = "{UnrealizedConversionCastOp.name}"() : '
            f"{function_type([], [named.type])}\n"
        )
        self._missing.append(
            f"the definition of {named.name} ({named.type}), which {user.cls.name} uses "
            "but which is not in the module; a placeholder stands for it"
        )
        return named

    def _looks_attached(self, value: SSAValue) -> bool:
        """xDSL's verifier accepts a value whose owner still points into the module."""
        try:
            return any(root.is_ancestor(value.owner) for root in self._live_roots)
        except ValueError:  # A forward reference that was never resolved has no owner.
            return False

    def _successor(self, block: Block, in_region: set[int]) -> _Named:
        if id(block) in in_region:
            return self._blocks[id(block)]
        label = self._block_names.fresh("outside")
        self._outside_blocks[label] = block
        return _Named(label, "", None)

    def _note_links(self) -> None:
        for label, block in self._outside_blocks.items():
            named = self._blocks.get(id(block))
            self._notes.blocks[label] = named.name if named else None
            if named is None:
                self._missing.append(f"the block {label}, a successor that is not in the module")
            else:
                named.uses = None
        for named in (*self._values.values(), *self._blocks.values()):
            # Each new use goes to the front of the list.
            if named.uses is not None and named.uses[::-1] != named.parsed_uses:
                positions = {id(use): index for index, use in enumerate(named.parsed_uses)}
                self._notes.use_order[named.name] = [positions.get(id(u), -1) for u in named.uses]

    def _head(self, op: SavedOp) -> str:
        """The op's quoted name. Drops the attribute in which an unregistered op keeps it."""
        key = (op.cls, *op.properties, None, *op.attributes)
        head = self._heads.get(key)
        if head is not None:
            return head
        name = op.attributes.get(_UNREGISTERED_NAME)
        if issubclass(op.cls, UnregisteredOp) and isinstance(name, StringAttr):
            if name.data not in self._notes.unregistered:
                self._notes.unregistered.append(name.data)
            # The parser puts it back at the end, but keeps its place if it is written.
            if key[-1] == _UNREGISTERED_NAME:
                del op.attributes[_UNREGISTERED_NAME]
            return quote(name.data)
        self._attributes.note_class(op.cls)
        if _parser_would_alter(op) and op.cls.name not in self._notes.verbatim:
            self._notes.verbatim.append(op.cls.name)
        head = self._heads[key] = quote(op.cls.name)
        return head

    def _module_header(self, op: SavedOp) -> str:
        name = op.properties.get("sym_name")
        header = f" @{name_or_quoted(name.data)}" if isinstance(name, StringAttr) else ""
        return header + (f" attributes {self._dictionary(op.attributes)}" if op.attributes else "")

    def _dictionary(self, entries: dict[str, Attribute]) -> str:
        parts = []
        for key, value in entries.items():
            name = key if key.isidentifier() and key.isascii() else name_or_quoted(key)
            text = self._text(value)
            parts.append(name if text == "unit" else f"{name} = {text}")
        return f"{{{', '.join(parts)}}}"

    def _location(self, location: Attribute | None) -> str:
        if location is None or type(location) is UnknownLoc:
            return ""
        text = self._text(location)
        return f" {text}" if text.startswith("loc(") else f" loc({text})"


def _has_exact_custom_form(op: SavedOp) -> bool:
    if op.operands or op.results or op.successors or [len(r) for r in op.regions] != [1]:
        return False
    body = op.regions[0][0]
    return (
        not (body.args or body.uses or body.hint is not None)
        and "sym_name" not in op.attributes
        and all(
            key == "sym_name" and type(value) is StringAttr and value.data.isprintable()
            for key, value in op.properties.items()
        )
    )


def _parser_would_alter(op: SavedOp) -> bool:
    """Whether parsing would add a default, or turn an attribute into a property."""
    cls: type[Operation] = op.cls
    if not issubclass(cls, IRDLOperation):
        return False
    definition = cls.get_irdl_definition()
    declared = [
        *((name, item, op.properties) for name, item in definition.properties.items()),
        *((name, item, op.attributes) for name, item in definition.attributes.items()),
    ]
    return any(
        name not in present
        and (
            name in op.attributes
            or (item.default_value is not None and not isinstance(item, OptionalDef))
        )
        for name, item, present in declared
    )
