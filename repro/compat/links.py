"""The fields of ops and values that xDSL keeps private, or that not every release has.

It adds the defaults that are missing, and turns an attribute named like a property into one.
"""

from collections.abc import Iterator
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import StringAttr, UnrealizedConversionCastOp, UnregisteredOp
from xdsl.ir import Attribute, Block, BlockArgument, IRWithUses, Operation, SSAValue, Use
from xdsl.irdl import AttrOrPropDef, IRDLOperation, OptionalDef

from repro.compat.relied_on import what_is_missing

UNREGISTERED_NAME = "op_name__"
"""The attribute in which an unregistered op keeps its name."""

UNKNOWN_LOCATION: builtin.UnknownLoc = getattr(builtin, "UNKNOWN_LOC", builtin.UnknownLoc())


def op_name(op: Operation) -> str:
    name = op.attributes.get(UNREGISTERED_NAME) if isinstance(op, UnregisteredOp) else None
    return name.data if isinstance(name, StringAttr) else op.name


def location_of(item: Operation | BlockArgument) -> Attribute:
    """Early releases keep no locations, and some passes build ops without calling `__init__`."""
    return getattr(item, "location", UNKNOWN_LOCATION)


def drop_location(item: Operation | BlockArgument) -> None:
    if hasattr(item, "location"):
        item.location = UNKNOWN_LOCATION


def walk(root: Operation) -> Iterator[Operation]:
    """`root` and the ops in it, in the order of the text. Unlike xDSL's, it does not recurse."""
    if what_is_missing():
        yield from root.walk()
        return
    stack = [root]
    while stack:
        op = stack.pop()
        yield op
        if op is not root and op._next_op is not None:
            stack.append(op._next_op)
        if op.regions:
            # Not by the backward links, which early releases leave in a loop when a block moves.
            firsts = [block.first_op for region in op.regions for block in region.blocks]
            stack += [first for first in reversed(firsts) if first is not None]


def ops_in(block: Block) -> list[Operation]:
    """As `list(block.ops)`, in a third of the time."""
    if what_is_missing():
        return list(block.ops)
    ops, op = [], block._first_op
    while op is not None:
        ops.append(op)
        op = op._next_op
    return ops


def shallow_states(ops: list[Operation]) -> list[tuple[Any, ...]]:
    """For each op: its properties, attributes, operands, successors, results and their types."""
    if what_is_missing():
        return [
            (
                op.properties,
                op.attributes,
                (*op.operands,),
                *op.successors,
                op.results,
                op.result_types,
            )
            for op in ops
        ]
    return [
        (
            op.properties,
            op.attributes,
            op._operands,
            op._successors,
            results := op.results,
            results[0]._type if len(results) == 1 else results and op.result_types,
        )
        for op in ops
    ]


def replace_uses(value: SSAValue, replacement: SSAValue) -> None:
    method = "replace_all_uses_with" if hasattr(value, "replace_all_uses_with") else "replace_by"
    getattr(value, method)(replacement)


def set_hint(named: SSAValue | Block, hint: str) -> None:
    """The `name_hint` setter refuses some hints, and strips a `_1` from others."""
    named._name = hint


def set_uses(used: IRWithUses, uses: list[Use]) -> None:
    used.first_use = None
    for use in reversed(uses):
        used.add_use(use)


def stray_use(used: SSAValue | Block) -> Use:
    """A use by an op that is in no module. It keeps `used` alive, as an op left unerased does."""
    if isinstance(used, Block):
        return UnrealizedConversionCastOp.create(successors=[used])._successor_uses[0]
    return UnrealizedConversionCastOp.create(operands=[used])._operand_uses[0]


def may_be_altered(cls: type[Operation], properties: int, attributes: int) -> bool:
    """From the numbers of entries alone, which rule out nearly every op."""
    if not issubclass(cls, IRDLOperation):
        return False
    definition = cls.get_irdl_definition()
    declared = [*definition.properties.values(), *definition.attributes.values()]
    is_short = properties != len(definition.properties) or attributes or definition.attributes
    return bool(
        is_short and (any(map(_has_default, declared)) or (attributes and definition.properties))
    )


def is_altered(
    cls: type[Operation], properties: dict[str, Attribute], attributes: dict[str, Attribute]
) -> bool:
    assert issubclass(cls, IRDLOperation)
    definition = cls.get_irdl_definition()
    return any(
        name not in present and (name in attributes or _has_default(item))
        for declared, present in (
            (definition.properties, properties),
            (definition.attributes, attributes),
        )
        for name, item in declared.items()
    )


def _has_default(item: AttrOrPropDef) -> bool:
    return item.default_value is not None and not isinstance(item, OptionalDef)
