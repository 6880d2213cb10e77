"""IR as lines of text that follow it as it changes, for diffs that people read.

A value keeps its name, and one that replaces another takes that one's name. Only the ops that
changed are printed again. The text is in custom form, and is not meant to be parsed.
"""

import io
import re
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from xdsl.dialects.builtin import BytesAttr, DenseArrayBase, DenseIntOrFPElementsAttr, TensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from repro.compat import dense
from repro.compat.links import shallow_states
from repro.compat.patches.shortcuts import dense_values_printed_by
from repro.display import printable
from repro.ir.symbols import is_isolated, op_name, symbol_name
from repro.limits import room_to_print

_MOST_COLUMNS = 400
_MOST_BYTES = 4096
"""A larger constant is never spelled out, as its line would be cut anyway."""
_CONTEXT_LINES = 2
_REGION_MARK = re.compile("\0([0-9]+)\0")


class _RegionAt(NamedTuple):
    """Marks where, among an op's lines, the contents of one of its regions go."""

    number: int
    shows_entry_args: bool


class _Position(NamedTuple):
    """Where an op stands, which decides its indentation and the names of its values."""

    margin: str
    scope: str | None
    """The name of the enclosing function, or other op that is isolated from above."""


class _Printed(NamedTuple):
    """An op's text, and the three things that it depends on: `state`, `position` and `blocks`."""

    state: tuple[Any, ...]
    """From `shallow_states`."""
    position: _Position
    blocks: object
    parts: list[Any]
    """Lines, and for an op with regions also each `_RegionAt`."""


class Listing:
    """The lines of one op's text. Call `lines` again after each change to the IR."""

    def __init__(self, root: Operation, ops_of: Callable[[Block], list[Operation]]) -> None:
        self._root, self._ops_of = root, ops_of
        self._printed: dict[Operation, _Printed] = {}
        self._headers: dict[Block, str] = {}
        self._isolated: dict[Operation, tuple[_Position, list[str]]] = {}
        self._changed: Container[Operation] | None = None
        self._names = _Names()
        self.ops_read = 0
        """A measure of the work done so far."""

    def lines(self, changed: Container[Operation] | None = None) -> list[str]:
        """The current text. A line that has not changed is the same object as before.

        If `changed` is given, only the isolated ops, such as functions, in it are read again.
        """
        self._changed, lines = changed, list[str]()
        self._isolated.pop(self._root, None)
        with room_to_print(), dense_values_printed_by(_print_dense_values):
            self._add_ops([self._root], _Position("", None), lines)
        return lines

    def line_of(self, op: Operation, lines: list[str]) -> int | None:
        """The index at which `op` begins in `lines`, which are the latest."""
        first = self._printed[op].parts[0] if op in self._printed else None
        return next((index for index, line in enumerate(lines) if line is first), None)

    def _add_ops(self, ops: list[Operation], position: _Position, lines: list[str]) -> None:
        """Nearly all of a trace's time goes here, on ops that turn out not to have changed."""
        self.ops_read += len(ops)
        known, isolated, changed = self._printed, self._isolated, self._changed
        for op, state in zip(ops, shallow_states(ops), strict=True):
            if not op.regions:
                printed = known.get(op)
                if printed is None or printed.state != state or printed.position != position:
                    printed = self._print(op, state, position, None)
                lines += printed.parts
            elif changed is None or op in changed or isolated.get(op, [None])[0] != position:
                self._add_op_with_regions(op, state, position, lines)
            else:
                lines += isolated[op][1]

    def _add_op_with_regions(
        self, op: Operation, state: tuple[Any, ...], position: _Position, lines: list[str]
    ) -> None:
        start, is_scope = len(lines), is_isolated(op)
        inside = _Position(position.margin + "  ", symbol_name(op) if is_scope else position.scope)
        blocks = [[(block, block.args) for block in region.blocks] for region in op.regions]
        printed = self._printed.get(op)
        if printed is None or printed[:3] != (state, position, blocks):
            printed = self._print(op, state, position, blocks)
        for part in printed.parts:
            if isinstance(part, str):
                lines.append(part)
                continue
            for index, (block, args) in enumerate(blocks[part.number]):
                if index or (part.shows_entry_args and args):
                    lines.append(self._header(block, position.margin))
                self._add_ops(self._ops_of(block), inside, lines)
        if is_scope:
            self._isolated[op] = position, lines[start:]

    def _print(
        self, op: Operation, state: tuple[Any, ...], position: _Position, blocks: object
    ) -> _Printed:
        text, regions = _text_of(op, self._names)
        self._names.note_uses(op)
        same = {part: part for part in self._printed[op].parts} if op in self._printed else {}
        parts: list[str | _RegionAt] = []
        for index, piece in enumerate(_REGION_MARK.split(text)):
            if index % 2:
                parts.append(regions[int(piece)])
            else:
                lines = [_readable(position.margin + line) for line in piece.split("\n")]
                parts += [same.pop(line, line) for line in lines]
        kept = dict(state[0]), dict(state[1]), *state[2:]
        self._printed[op] = _Printed(kept, position, blocks, parts)
        return self._printed[op]

    def _header(self, block: Block, margin: str) -> str:
        printer = _OpPrinter.of(None, self._names, generic=False)
        printer.print_block_name(block)
        if block.args:
            printer.print_string("(")
            printer.print_list(block.args, printer.print_block_argument)
            printer.print_string(")")
        text = _readable(f"{margin}{printer.text()}:")
        if self._headers.get(block) != text:
            self._headers[block] = text
        return self._headers[block]


def _readable(line: str) -> str:
    if len(line) > _MOST_COLUMNS:
        # The checksum makes a change show, even in the part that is left out.
        checksum = zlib.crc32(line.encode(errors="replace"))
        line = f"{line[: _MOST_COLUMNS - 100]} ...{checksum:08x}... {line[-80:]}"
    return printable(line)


def _abridged(data: bytes) -> str:
    return f'"0x{data[:16].hex().upper()} ...{zlib.crc32(data):08x}... {data[-8:].hex().upper()}"'


def _print_dense_values(
    constant: DenseIntOrFPElementsAttr, printer: Printer, print_all: Callable[..., None]
) -> None:
    if len(constant.data.data) <= _MOST_BYTES:
        print_all(constant, printer)
    elif dense.is_splat(constant):
        of_one = TensorType(constant.get_element_type(), [1])
        print_all(type(constant)(of_one, BytesAttr(dense.shortest_data(constant))), printer)
    else:
        printer.print_string(f"dense<{_abridged(constant.data.data)}>")


def _spelled(character: str) -> str:
    """As in a string of MLIR's, except that a letter such as "é" stays itself."""
    if character == "\\":
        return "\\\\"
    if character.isprintable() and character != '"':
        return character
    return "".join(f"\\{byte:02X}" for byte in character.encode(errors="surrogateescape"))


def _text_of(op: Operation, names: "_Names") -> tuple[str, list[_RegionAt]]:
    """The text of `op`, with a mark where each region's blocks go, and those regions."""
    attributes = dict(op.attributes)
    for generic in (False, True):
        printer = _OpPrinter.of(op, names, generic=generic)
        try:
            printer.print_op(op)
            # A custom form may hide a region, as linalg's do, and with it any change there.
            if len(printer.regions) >= sum(bool(region.blocks) for region in op.regions):
                return printer.text(), printer.regions
        except Exception:  # A custom form may rely on the op being valid.
            continue
        finally:
            # Printing an unregistered op takes one of its attributes out for a while.
            op.attributes.clear()
            op.attributes.update(attributes)
    return f'"{op_name(op)}" // xDSL cannot print this op', []


class _OpPrinter(Printer):
    """Prints one op, without what its regions hold."""

    op: Operation | None
    names: "_Names"
    regions: list[_RegionAt]
    text: Callable[[], str]

    @classmethod
    def of(cls, op: Operation | None, names: "_Names", *, generic: bool) -> "_OpPrinter":
        stream = io.StringIO()
        printer = cls(stream, print_generic_format=generic)
        printer.op, printer.names, printer.regions, printer.text = op, names, [], stream.getvalue
        return printer

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DenseArrayBase) and len(attribute.data.data) > _MOST_BYTES:
            self.print_string(f"array<{attribute.elt_type}: {_abridged(attribute.data.data)}>")
        else:
            super().print_attribute(attribute)

    def print_string_literal(self, string: str) -> None:
        self.print_bytes_literal(string.encode(errors="surrogatepass"))

    def print_bytes_literal(self, bytestring: bytes) -> None:
        if len(bytestring) > _MOST_BYTES:
            bytestring = b"%s ...%08x..." % (bytestring[:200], zlib.crc32(bytestring))
        text = bytestring.decode(errors="surrogateescape")
        self.print_string(f'"{"".join(map(_spelled, text))}"')

    def print_ssa_value(self, value: SSAValue) -> str:
        self.print_string(f"%{(name := self.names.of(value))}")
        return name

    def print_block_name(self, block: Block) -> str:
        self.print_string(f"^{(name := self.names.of(block))}")
        return name

    def print_region(
        self, region: Region, print_entry_block_args: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        if self.op is None or region.parent is not self.op:
            return super().print_region(region, print_entry_block_args, *args, **kwargs)
        self.print_string(f"{{\0{len(self.regions)}\0}}")
        number = next(index for index, own in enumerate(self.op.regions) if own is region)
        self.regions.append(_RegionAt(number, print_entry_block_args))


_Named = SSAValue | Block


class _Names:
    """Gives values and blocks names that stay the same from one listing to the next.

    A name is unique among the living values, or blocks, of one function.
    """

    def __init__(self) -> None:
        self._operands: dict[Operation, tuple[SSAValue, ...]] = {}
        self._a_use: dict[_Named, tuple[Operation, int]] = {}
        """Each op's operands, and one use of each value, as they were when last printed."""
        self._given: dict[_Named, str] = {}
        self._holders: dict[tuple[object, str], _Named] = {}
        self._counts: dict[tuple[object, str], int] = {}

    def note_uses(self, op: Operation) -> None:
        self._operands[op] = operands = tuple(op.operands)
        self._a_use.update((operand, (op, index)) for index, operand in enumerate(operands))

    def of(self, item: _Named) -> str:
        is_block = isinstance(item, Block)
        scope = is_block, _scope_of(item)
        if (name := self._given.get(item)) is None or self._holders.get((scope, name)) is not item:
            # xDSL gives an op's hint to all the ops that replace it, not only to the one
            # that takes over its uses. Keep the name for that one.
            is_reserved = self._has_unnamed_replacement(
                self._holders.get((scope, item.name_hint or ""))
            )
            wishes = (name, *self._replaced_names(item), None if is_reserved else item.name_hint)
            name = next((w for w in wishes if w and self._is_free(scope, w, item)), None)
            stem = f"{item.name_hint}_" if item.name_hint else "bb" if is_block else ""
            while name is None or not self._is_free(scope, name, item):
                count = self._counts.get((scope, stem), 1 if item.name_hint else 0)
                name, self._counts[scope, stem] = f"{stem}{count}", count + 1
            self._given[item], self._holders[scope, name] = name, item
        return name

    def _replaced_names(self, item: _Named) -> Iterable[str | None]:
        """The names of the values that `item` has replaced since its users were last printed."""
        for use in item.uses if isinstance(item, SSAValue) else ():
            if use.index < len(operands := self._operands.get(use.operation, ())):
                yield self._given.get(operands[use.index])

    def _has_unnamed_replacement(self, value: _Named | None) -> bool:
        """Whether a use of `value` now holds another value, which has no name yet."""
        if value is None or value not in self._a_use:
            return False
        user, index = self._a_use[value]
        is_there = user.parent is not None and index < len(user.operands)
        return is_there and user.operands[index] not in self._given

    def _is_free(self, scope: object, name: str, item: _Named) -> bool:
        holder = self._holders.get((scope, name))
        return holder is None or holder is item or _top_of(holder) is not _top_of(item)


def _scope_of(item: _Named) -> str | None:
    op = (item if isinstance(item, Block) else item.owner).parent_op()
    while op is not None and not is_isolated(op):
        op = op.parent_op()
    return None if op is None else symbol_name(op)


def _top_of(item: _Named) -> object:
    """The outermost op, region or block around `item`. It tells living values from erased ones."""
    if isinstance(item, Block):
        return item.get_toplevel_object()
    owner = item.owner
    is_held = item in (owner.args if isinstance(owner, Block) else owner.results)
    return owner.get_toplevel_object() if is_held else None


class Splice(NamedTuple):
    """One edit in a diff: `removed` lines from `start` on give way to the lines `added`."""

    start: int
    """An index into the lines as they were before any splice of the same diff."""
    removed: int
    added: tuple[str, ...]


def splices(old: list[str], new: list[str]) -> tuple[Splice, ...]:
    """The edits that turn the lines `old` into `new`."""
    if old == new:
        return ()
    shortest, ends = min(len(old), len(new)), (len(old), len(new))
    first = _common_length(shortest, lambda a, b: old[a:b] == new[a:b])
    tail = _common_length(
        shortest - first,
        lambda a, b: old[ends[0] - b : ends[0] - a] == new[ends[1] - b : ends[1] - a],
    )
    old, new = old[first : len(old) - tail], new[first : len(new) - tail]
    # Matching by identity first is quick, and is not misled by the lines that functions share.
    return tuple(
        Splice(first + a + i, j - i, tuple(new[c + k : c + m]))
        for a, b, c, d in _differences(list(map(id, old)), list(map(id, new)))
        for i, j, k, m in _differences(old[a:b], new[c:d])
    )


def _common_length(most: int, are_equal: Callable[[int, int], bool]) -> int:
    """How many lines match. `are_equal` compares a slice, which beats going line by line."""
    length = 0
    for stride in (256, 16, 1):
        while length + stride <= most and are_equal(length, length + stride):
            length += stride
    return length


def _differences(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[int, ...]]:
    if not old or not new:
        if old or new:
            yield 0, len(old), 0, len(new)
        return
    for tag, *bounds in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield tuple(map(int, bounds))


def unified(old: Sequence[str], changes: Sequence[Splice]) -> str:
    """The edits to `old` as `diff -u` shows them, without the file names."""
    groups: list[list[Splice]] = []
    for splice in changes:
        previous = groups[-1][-1] if groups else None
        if previous and splice.start - previous.start - previous.removed <= 2 * _CONTEXT_LINES:
            groups[-1].append(splice)
        else:
            groups.append([splice])
    text, shift = [], 0
    for group in groups:
        start = at = max(0, group[0].start - _CONTEXT_LINES)
        body: list[str] = []
        for splice in group:
            body += (f" {line}" for line in old[at : splice.start])
            at = splice.start + splice.removed
            body += (f"-{line}" for line in old[splice.start : at])
            body += (f"+{line}" for line in splice.added)
        end = min(len(old), at + _CONTEXT_LINES)
        body += (f" {line}" for line in old[at:end])
        growth = sum(len(splice.added) - splice.removed for splice in group)
        size = end - start
        text += [f"@@ -{start + 1},{size} +{start + shift + 1},{size + growth} @@", *body]
        shift += growth
    return "\n".join(text)
