"""Drop locations and attributes, and shrink large constants."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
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

from repro.ir.symbols import walk
from repro.ir.text.raw import RawAttribute
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks

_LARGE = 8
"""Elements of a constant. A string is large at four times as many characters."""
_RAW_CONSTANT = re.compile(
    r"(?:dense|dense_resource|sparse)<.{40,}?>( : .*)|dense_resource<.*?>( : .*)"
)


def drop_locations(problem: Problem) -> None:
    def drop(chunk: list[Operation | BlockArgument]) -> None:
        for item in chunk:
            item.location = UNKNOWN_LOC

    ops = list(walk(problem.module))
    args = [arg for op in ops for r in op.regions for block in r.blocks for arg in block.args]
    items: list[Operation | BlockArgument] = [*ops, *args]
    edit_in_chunks(problem, [item for item in items if item.location != UNKNOWN_LOC], drop)


def drop_attributes(problem: Problem) -> None:
    entries = [
        (table, key)
        for op in walk(problem.module)
        for table in (op.properties, op.attributes)
        for key in table
        if _may_go(op, key)
    ]
    edit_in_chunks(problem, entries, lambda chunk: [table.pop(key) for table, key in chunk])


def _may_go(op: Operation, key: str) -> bool:
    if not isinstance(op, IRDLOperation):
        return key not in ("op_name__", "function_type", "operandSegmentSizes")
    definition = op.get_irdl_definition()
    declared = definition.properties.get(key) or definition.attributes.get(key)
    # xDSL would accept a public declaration, but MLIR does not.
    is_declaration = key == "sym_visibility" and not any(region.blocks for region in op.regions)
    return not is_declaration and (declared is None or isinstance(declared, OptionalDef))


def shrink_constants(problem: Problem) -> None:
    def edits(op: Operation) -> Iterator[Edit]:
        for table in (op.properties, op.attributes):
            for key, value in table.items():
                if key not in ("op_name__", "sym_name", "operandSegmentSizes"):
                    yield from (partial(_set, op, table, key, new) for new in _smaller(value))

    edit_each_op(problem, edits)


def _set(op: Operation, table: dict[str, Attribute], key: str, new: Attribute) -> None:
    old, table[key] = table[key], new
    if isinstance(old, DenseIntOrFPElementsAttr) and isinstance(new, DenseIntOrFPElementsAttr):
        for result in op.results:
            if result.type == old.type != new.type:
                Rewriter.replace_value_with_new_type(result, new.type)


def _smaller(value: Attribute) -> Iterator[Attribute]:
    match value:
        case DenseResourceAttr(type=TensorType() as shaped) if hasattr(shaped.element_type, "pack"):
            size = shaped.element_type.compile_time_size * shaped.element_count()
            yield DenseIntOrFPElementsAttr(shaped, BytesAttr(bytes(size)))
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
        case RawAttribute() if found := _RAW_CONSTANT.fullmatch(value.data):
            yield from (
                RawAttribute(f"dense<{zero}>{found[1] or found[2]}") for zero in ("0", "0.0")
            )


def _smaller_dense(value: DenseIntOrFPElementsAttr) -> Iterator[Attribute]:
    data, shaped = value.data.data, value.type
    size = len(data) // len(value)
    if data != data[:size] * len(value):
        for splat in dict.fromkeys((bytes(size), data[:size])):
            yield DenseIntOrFPElementsAttr(shaped, BytesAttr(splat * len(value)))
    if isinstance(shaped, TensorType | VectorType):
        for half in _halves(data, size):
            shape = [1] * (shaped.get_num_dims() - 1) + [len(half) // size]
            yield DenseIntOrFPElementsAttr(
                type(shaped)(shaped.element_type, shape), BytesAttr(half)
            )


def _halves(items: Any, unit: int = 1) -> tuple[Any, Any]:
    middle = len(items) // unit // 2 * unit
    return items[:middle], items[middle:]
