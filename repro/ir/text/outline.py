"""Hold text that nothing can parse as a module, so that reductions can delete its lines.

Each line is an op, and the lines between a pair of braces are in that op's region.
"""

import re

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, Region

from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.ir.text.raw import RawAttribute
from repro.ir.text.writer import write_ir
from repro.limits import MAX_REGION_DEPTH
from repro.literals import STRING_OR_COMMENT

_NOT_CODE = re.compile(STRING_OR_COMMENT)
_LINE_NUMBER = re.compile(r"line<(\d+)>")


class Outline:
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
