"""Simple questions about an op: its name, its relatives, and the values and symbols it needs."""

import functools
from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FileLineColLoc,
    FunctionType,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, SSAValue, TypedAttribute
from xdsl.traits import IsolatedFromAbove, SymbolTable

from repro.compat.links import location_of
from repro.compat.links import op_name as op_name
from repro.compat.links import walk as walk


def count_ops(root: Operation) -> int:
    return sum(1 for _ in walk(root))


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def signature_of(op: Operation) -> FunctionType | None:
    """The type of an op that is like a function, or None for any other op."""
    declared = op.get_attr_or_prop("function_type")
    return declared if isinstance(declared, FunctionType) and len(op.regions) == 1 else None


def describe_op(op: Operation) -> str:
    """The op's name for a message, with its symbol and source position if it has them."""
    symbol = symbol_name(op)
    text = op_name(op) if symbol is None else f"{op_name(op)} @{symbol}"
    location = location_of(op)
    if isinstance(location, FileLineColLoc):
        text += f" at {location.filename.data}:{location.line.data}:{location.column.data}"
    return text


def children(op: Operation) -> list[Operation]:
    return [child for region in op.regions for block in region.blocks for child in block.ops]


def ancestors(op: Operation) -> Iterator[Operation]:
    """The ops around `op`, innermost first."""
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def symbol_around(op: Operation) -> str | None:
    """The name of the function, or other symbol, that `op` is or is in."""
    return next(filter(None, map(symbol_name, (op, *ancestors(op)))), None)


def is_isolated(op: Operation) -> bool:
    """Whether the regions of `op` may not use values from outside, as in a function."""
    return _is_isolated_class(op.__class__)


@functools.cache
def _is_isolated_class(cls: type[Operation]) -> bool:
    return cls.has_trait(IsolatedFromAbove, value_if_unregistered=False)


def first_outside_value(root: Operation) -> tuple[Operation, SSAValue] | None:
    """The first op in `root` that uses a value defined outside `root`, and that value."""
    for op in walk(root):
        for operand in op.operands:
            if not root.is_ancestor(operand.owner):
                return op, operand
    return None


def symbol_table(container: Operation) -> dict[str, Operation]:
    return {name: op for op in children(container) if (name := symbol_name(op)) is not None}


def enclosing_symbol_table(op: Operation) -> dict[str, Operation]:
    return next(
        (symbol_table(outer) for outer in ancestors(op) if outer.has_trait(SymbolTable)), {}
    )


def referenced_symbols(root: Operation) -> list[str]:
    """The symbols that attributes in `root` name. For `@a::@b`, only `a`."""
    found: dict[str, None] = {}
    pending: list[Attribute] = []
    for op in walk(root):
        pending += op.properties.values()
        pending += op.attributes.values()
    may_hold_symbols: dict[type, bool] = {}
    for attribute in pending:
        cls = attribute.__class__
        if cls not in may_hold_symbols:
            is_composite = issubclass(cls, ArrayAttr | DictionaryAttr | ParametrizedAttribute)
            may_hold_symbols[cls] = is_composite and not issubclass(cls, TypedAttribute)
        if not may_hold_symbols[cls]:
            continue
        if isinstance(attribute, SymbolRefAttr):
            found[attribute.root_reference.data] = None
        elif isinstance(attribute, ArrayAttr):
            pending += attribute.data
        elif isinstance(attribute, DictionaryAttr):
            pending += attribute.data.values()
        elif isinstance(attribute, ParametrizedAttribute):
            pending += attribute.parameters
    return list(found)


def declarations_for(root: Operation, table: Mapping[str, Operation]) -> list[Operation]:
    """New ops that declare the symbols in `table` that `root` names."""
    declared: dict[str, Operation] = {}
    names = referenced_symbols(root) if table else []
    for name in names:
        if name in table and name not in declared and name != symbol_name(root):
            declared[name] = _declaration(table[name])
            names += referenced_symbols(declared[name])
    return list(declared.values())


def _declaration(op: Operation) -> Operation:
    """A copy of `op`, without its body if it is a function whose dialect allows that."""
    if op.get_attr_or_prop("function_type") is None:
        return op.clone()
    declaration = op.clone_without_regions()
    if op.name == "func.func":
        # MLIR refuses a public declaration.
        declaration.properties["sym_visibility"] = StringAttr("private")
    try:
        declaration.verify()
    except Exception:
        return op.clone()
    return declaration
