"""An independent oracle: IR as plain data, read through xDSL's public interface alone."""

import dataclasses
import enum
import struct
from collections.abc import Mapping

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    DenseResourceAttr,
    UnknownLoc,
    UnregisteredAttr,
    UnregisteredOp,
)
from xdsl.ir import Data, ErasedSSAValue, ParametrizedAttribute


def plain(value):
    """Classes, float bits and dictionary order, none of which `==` is sure to see."""
    if isinstance(value, DenseResourceAttr):
        blob = Builtin.get_interface(OpAsmDialectInterface).lookup(value.resource_handle.data)
        return "resource", blob or None, plain(value.type)
    if isinstance(value, ParametrizedAttribute):
        cls = UnregisteredAttr if isinstance(value, UnregisteredAttr) else type(value)
        return cls, [plain(parameter) for parameter in value.parameters]
    if isinstance(value, Data):
        return type(value), plain(value.data)
    if isinstance(value, float):
        return float, struct.pack("d", value)
    if isinstance(value, Mapping):
        return type(value), [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return type(value), [plain(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, enum.Enum):
        return type(value), [plain(getattr(value, f.name)) for f in dataclasses.fields(value)]
    return type(value), value


def structure(root):
    """One row for each op, so that a failed comparison points at the op."""
    ops, stack = [], [root]
    while stack:
        ops.append(op := stack.pop())
        stack += reversed([o for r in op.regions for block in r.blocks for o in block.ops])
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    values = [v for op in ops for v in op.results] + [v for block in blocks for v in block.args]
    number = {id(item): index for index, item in enumerate([*ops, *blocks, *values])}

    def uses(used):
        inside = lambda use: id(use.operation) in number  # noqa: E731
        return [(number[id(u.operation)], u.index) if inside(u) else "outside" for u in used.uses]

    def definition(value):
        location = plain(getattr(value, "location", UnknownLoc()))
        return value.name_hint, plain(value.type), location, uses(value)

    def reference(value):
        return number.get(id(value), (isinstance(value, ErasedSSAValue), plain(value.type)))

    return [
        {
            "class": UnregisteredOp if isinstance(op, UnregisteredOp) else type(op),
            "parent": None if op is root else number[id(op.parent)],
            "operands": [reference(operand) for operand in op.operands],
            "successors": [number.get(id(block)) for block in op.successors],
            "results": [definition(result) for result in op.results],
            "properties": plain(op.properties),
            "attributes": plain(op.attributes),
            "location": plain(getattr(op, "location", UnknownLoc())),
            "regions": [
                [(b.name_hint, uses(b), [definition(a) for a in b.args]) for b in region.blocks]
                for region in op.regions
            ],
        }
        for op in ops
    ]
