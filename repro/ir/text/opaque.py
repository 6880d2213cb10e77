"""Hold an outside tool's IR as a module, so that it can be reduced without its dialects."""

import re

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, Region

from repro.compat.relied_on import what_is_missing
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.ir.text.plain import RawAttribute, RawType
from repro.ir.text.writer import write_ir
from repro.limits import MAX_REGION_DEPTH
from repro.system.literals import STRING, STRING_OR_COMMENT, name_or_quoted

_ALIAS_DEFINITION = re.compile(r"^([#!][\w$.-]++) = (loc\(.*\)$)?", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$.-]+")
_WORD_OR_STRING = re.compile(rf"{STRING}?|[\w$.]++")
_NOT_CODE = re.compile(STRING_OR_COMMENT)
_LINE_NUMBER = re.compile(r"line<(\d+)>")


class OpaqueText:
    """Parses generic form, keeping types and attributes as raw text, and writes it back.

    Of the text's aliases and blobs, it writes only those that are still used.
    """

    def __init__(self, ir: IRText) -> None:
        if missing := what_is_missing():
            raise ReproError(f"cannot edit the IR of an outside tool: {missing}")
        from repro.compat.parsers.opaque_parser import OpaqueParser, end_of_raw

        text, position = ir.text, 0
        self._aliases: dict[str, str] = {}
        self._resources, body = ir.resources, []
        while found := _ALIAS_DEFINITION.search(text, position):
            body.append(text[position : found.start()])
            # A dialect may print an attribute over several lines. Locations are many, and short.
            position = found.end() if found[2] else end_of_raw(text, found.end(), "\n")
            self._aliases[found[1]] = text[found.start() : position] + "\n"
        text = "".join([*body, text[position:]])
        self.module = OpaqueParser(text, RawAttribute, RawType).parse_module()

    def write(self, snapshot: Snapshot) -> IRText:
        from repro.compat.parsers.opaque_parser import with_whole_properties

        written = write_ir(snapshot, {})
        used = set(_ALIAS.findall(written.text))
        kept: list[str] = []
        # An alias is defined before those that use it.
        for name, line in reversed(self._aliases.items()):
            if name in used:
                kept.append(line)
                used.update(_ALIAS.findall(line))
        text = "".join([*reversed(kept), with_whole_properties(written.text)])
        words = set(_WORD_OR_STRING.findall(text)) if self._resources else set()
        blobs = {
            dialect: needed
            for dialect, table in self._resources.items()
            if (needed := {k: blob for k, blob in table.items() if name_or_quoted(k) in words})
        }
        return IRText(text, blobs, allow_unregistered=True, ops=written.ops)


class Outline:
    """A module made from the lines of a text, for when there is no generic form.

    Each line is an op, and the lines between a pair of braces are in that op's region.
    """

    def __init__(self, ir: IRText) -> None:
        self._ir, self._lines = ir, [line for line in ir.text.split("\n") if line.strip()]
        line_op = UnregisteredOp.with_name("repro.line")
        blocks = [Block()]
        for number, line in enumerate(self._lines):
            code, mark = _NOT_CODE.sub("", line).strip(), RawAttribute(f"line<{number}>")
            opens, closes = code.endswith("{"), code.startswith("}")
            if closes and not opens and (holder := blocks[-1].parent_op()):
                # Generic form has an op's properties before its regions, and its attributes after.
                holder.attributes["last"] = mark
                blocks.pop()
                continue
            has_body = opens and not closes and len(blocks) < MAX_REGION_DEPTH
            regions = [Region(Block())] if has_body else []
            op: Operation = line_op.create(properties={"first": mark}, regions=regions)
            blocks[-1].add_op(op)
            blocks += (region.block for region in regions)
        self.module = ModuleOp(Region(blocks[0]))

    def write(self, snapshot: Snapshot) -> IRText:
        generic = write_ir(snapshot, {})
        kept = (self._lines[int(number)] for number in _LINE_NUMBER.findall(generic.text))
        return IRText("".join(f"{line}\n" for line in kept), self._ir.resources, ops=generic.ops)
