"""Read and set the fields of ops and values that xDSL keeps private, or that some releases lack."""

from collections.abc import Iterator
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import StringAttr, UnrealizedConversionCastOp, UnregisteredOp
from xdsl.ir import Attribute, Block, BlockArgument, IRWithUses, Operation, SSAValue, Use
from xdsl.irdl import AttrOrPropDef, IRDLOperation, OptionalDef

from repro.compat.relied_on import what_is_missing

UNREGISTERED_NAME = "op_name__"
"""The attribute in which an unregistered op keeps its name."""

LOCATION_CLASSES: tuple[type, ...] = tuple(
    getattr(builtin, name)
    for name in ("UnknownLoc", "FileLineColLoc", "NameLoc", "CallSiteLoc", "FusedLoc")
    if hasattr(builtin, name)
)

UNKNOWN_LOCATION: builtin.UnknownLoc = getattr(builtin, "UNKNOWN_LOC", builtin.UnknownLoc())
OPS_HAVE_LOCATIONS = hasattr(builtin.ModuleOp([]), "location")


def op_name(op: Operation) -> str:
    """The name of `op` in the text. All unregistered ops share one `name`."""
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
            # Avoid the backward links: early releases leave them in a loop when a block moves.
            firsts = [block.first_op for region in op.regions for block in region.blocks]
            stack += [first for first in reversed(firsts) if first is not None]


def ops_in(block: Block) -> list[Operation]:
    """The same as `list(block.ops)`, in a third of the time."""
    if what_is_missing():
        return list(block.ops)
    ops, op = [], block._first_op
    while op is not None:
        ops.append(op)
        op = op._next_op
    return ops


def shallow_states(ops: list[Operation]) -> list[tuple[Any, ...]]:
    """For each op, a tuple to compare with an earlier one, to see whether the op has changed.

    It starts with the properties and the attributes, and goes on with the operands, successors,
    results and result types. Regions, locations and name hints are left out.
    """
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
    """Set a name hint exactly. xDSL's setter refuses some hints, and strips `_1` from others."""
    named._name = hint


def set_uses(used: IRWithUses, uses: list[Use]) -> None:
    """Make `uses`, in this order, the whole use list of a value or block."""
    used.first_use = None
    for use in reversed(uses):
        used.add_use(use)


def stray_use(used: SSAValue | Block) -> Use:
    """A use of `used` by an op outside any module, like one that a pass forgot to erase."""
    if isinstance(used, Block):
        return UnrealizedConversionCastOp.create(successors=[used])._successor_uses[0]
    return UnrealizedConversionCastOp.create(operands=[used])._operand_uses[0]


def may_be_altered(cls: type[Operation], properties: int, attributes: int) -> bool:
    """A quick first test for `is_altered`, from the numbers of entries. It rules out most ops."""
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
    """Whether xDSL's parser would change an op that is written with these entries.

    The parser adds missing defaults, and turns an attribute named like a property into a property.
    """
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
