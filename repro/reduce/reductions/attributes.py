"""Drop locations, attributes and weights, and shrink large constants."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    DictionaryAttr,
    StringAttr,
    TensorType,
    VectorType,
)
from xdsl.ir import Attribute, BlockArgument, Operation
from xdsl.irdl import IRDLOperation, OptionalDef
from xdsl.rewriter import Rewriter

from repro.compat.dense import is_splat
from repro.compat.links import UNKNOWN_LOCATION, UNREGISTERED_NAME, drop_location, location_of
from repro.ir.symbols import walk
from repro.ir.text.plain import RawAttribute
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks

_LARGE = 8
"""A constant with more elements is worth shrinking, as is a string four times as long."""
_WEIGHT_BYTES = 4096
_FLOAT_ELEMENTS = re.compile(r"[x<][bt]?f\d")

_Entry = tuple[Operation, dict[str, Attribute], str]
"""An op, its table of properties or of attributes, and a key in that table."""


def _entries(ops: Iterable[Operation]) -> Iterator[_Entry]:
    return ((op, table, k) for op in ops for table in (op.properties, op.attributes) for k in table)


def drop_locations(problem: Problem) -> None:
    def drop(chunk: list[Operation | BlockArgument]) -> None:
        for item in chunk:
            drop_location(item)

    ops = list(walk(problem.module))
    args = [arg for op in ops for r in op.regions for block in r.blocks for arg in block.args]
    items: list[Operation | BlockArgument] = [*ops, *args]
    edit_in_chunks(problem, [item for item in items if location_of(item) != UNKNOWN_LOCATION], drop)


def drop_attributes(problem: Problem) -> None:
    entries = [
        (table, key) for op, table, key in _entries(walk(problem.module)) if _may_go(op, key)
    ]
    edit_in_chunks(problem, entries, lambda chunk: [table.pop(key) for table, key in chunk])


def _may_go(op: Operation, key: str) -> bool:
    """Whether the op can be valid without this attribute or property."""
    if not isinstance(op, IRDLOperation):
        return key not in (UNREGISTERED_NAME, "function_type", "operandSegmentSizes")
    definition = op.get_irdl_definition()
    declared = definition.properties.get(key) or definition.attributes.get(key)
    # xDSL would accept a public declaration, but MLIR does not.
    is_declaration = key == "sym_visibility" and not any(region.blocks for region in op.regions)
    return not is_declaration and (declared is None or isinstance(declared, OptionalDef))


def drop_weights(problem: Problem) -> None:
    """Delete the ops that hold weights, or else make the weights zero.

    Weights rarely matter to a bug, and each try would pay to print, parse or hash them.
    """
    entries = _entries(walk(problem.module))
    weights = [(op, table, key) for op, table, key in entries if _is_weight(table[key])]
    constants = list(dict.fromkeys(op for op, _, _ in weights if op.results and not op.regions))
    if constants and problem.try_edits([partial(surgery.delete, constants)]) is not None:
        weights = [(op, table, key) for op, table, key in weights if op.parent is not None]

    def make_zero(chunk: list[_Entry]) -> None:
        for _, table, key in chunk:
            if (zeros := _zeros(table[key])) is not None:
                table[key] = zeros

    edit_in_chunks(problem, weights, make_zero)


def _is_weight(value: Attribute) -> bool:
    match value:
        case DenseIntOrFPElementsAttr():
            return len(value.data.data) > _WEIGHT_BYTES and not is_splat(value)
        case RawAttribute():
            is_large = len(value.data) > 2 * _WEIGHT_BYTES
            is_listed = value.data.startswith(("dense<", "sparse<"))
            return (is_large and is_listed) or value.data.startswith("dense_resource<")
    return isinstance(value, DenseResourceAttr)


def _zeros(value: Attribute) -> Attribute | None:
    """A constant of the same type that is short in text, if `value` is a constant."""
    match value:
        case DenseIntOrFPElementsAttr():
            return DenseIntOrFPElementsAttr(value.type, BytesAttr(bytes(len(value.data.data))))
        case DenseResourceAttr(type=TensorType() as shaped) if hasattr(shaped.element_type, "pack"):
            size = shaped.element_type.compile_time_size * shaped.element_count()
            return DenseIntOrFPElementsAttr(shaped, BytesAttr(bytes(size)))
        case RawAttribute() if value.data.startswith(("dense<", "dense_resource<", "sparse<")):
            shaped_text = value.data.partition("> : ")[2]
            zero = "0.0" if _FLOAT_ELEMENTS.search(shaped_text) else "0"
            element = f"({zero},{zero})" if "complex<" in shaped_text else zero
            return RawAttribute(f"dense<{element}> : {shaped_text}")
    return None


def shrink_constants(problem: Problem) -> None:
    """Make large constants uniform, and halve them, and long arrays, dictionaries and strings."""

    def edits(op: Operation) -> Iterator[Edit]:
        for _, table, key in _entries([op]):
            if key not in (UNREGISTERED_NAME, "sym_name", "operandSegmentSizes"):
                yield from (partial(_set, op, table, key, new) for new in _smaller(table[key]))

    edit_each_op(problem, edits)


def _set(op: Operation, table: dict[str, Attribute], key: str, new: Attribute) -> None:
    """Replace an attribute. If a constant changes its type, so does the op's result."""
    old, table[key] = table[key], new
    if isinstance(old, DenseIntOrFPElementsAttr) and isinstance(new, DenseIntOrFPElementsAttr):
        for result in op.results:
            if result.type == old.type != new.type:
                Rewriter.replace_value_with_new_type(result, new.type)


def _smaller(value: Attribute) -> Iterator[Attribute]:
    match value:
        case DenseIntOrFPElementsAttr() if len(value) > _LARGE:
            yield from _smaller_dense(value)
        case DenseArrayBase() if len(value) > _LARGE:
            for half in _halves(value.data.data, value.elt_type.size):
                yield DenseArrayBase(value.elt_type, BytesAttr(half))
        case ArrayAttr() if len(value) > _LARGE:
            yield from map(ArrayAttr, _halves(value.data))
        case DictionaryAttr() if len(value.data) > 1:
            yield from (DictionaryAttr(dict(half)) for half in _halves(list(value.data.items())))
        case StringAttr() if len(value.data) > 4 * _LARGE:
            yield from map(StringAttr, ("", *_halves(value.data)))
        case RawAttribute() if value.data.find("> : ") > 5 * _LARGE:
            yield from filter(None, [_zeros(value)])


def _smaller_dense(value: DenseIntOrFPElementsAttr) -> Iterator[Attribute]:
    data, shaped = value.data.data, value.type
    size = len(data) // len(value)
    if not is_splat(value):
        for element in dict.fromkeys((bytes(size), data[:size])):
            yield DenseIntOrFPElementsAttr(shaped, BytesAttr(element * len(value)))
    if isinstance(shaped, TensorType | VectorType):
        for half in _halves(data, size):
            shape = [1] * (shaped.get_num_dims() - 1) + [len(half) // size]
            yield DenseIntOrFPElementsAttr(
                type(shaped)(shaped.element_type, shape), BytesAttr(half)
            )


def _halves(items: Any, unit: int = 1) -> tuple[Any, Any]:
    middle = len(items) // unit // 2 * unit
    return items[:middle], items[middle:]
