"""Small, dialect-blind changes to IR, from which the reductions are built."""

from collections.abc import Collection, Iterable, Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FunctionType,
    ModuleOp,
    UnrealizedConversionCastOp,
    UnregisteredOp,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.traits import IsTerminator

from repro.compat.links import replace_uses
from repro.ir.symbols import signature_of, walk


def is_stand_in(op: Operation) -> bool:
    """A cast from nothing, which only provides values."""
    return isinstance(op, UnrealizedConversionCastOp) and not op.operands and not op.attributes


def is_used(op: Operation) -> bool:
    return any(result.first_use for result in op.results)


def used(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if value.first_use]


def is_terminator(op: Operation) -> bool:
    """For an unregistered op, a guess from its place."""
    if isinstance(op, UnregisteredOp):
        return op.next_op is None and not op.results and not isinstance(op.parent_op(), ModuleOp)
    return op.has_trait(IsTerminator)


def insert_before(anchor: Operation, *ops: Operation) -> None:
    assert anchor.parent is not None
    anchor.parent.insert_ops_before(ops, anchor)


def stand_ins(types: Sequence[Attribute], before: Operation) -> Sequence[SSAValue]:
    if not types:
        return ()
    insert_before(before, cast := UnrealizedConversionCastOp.create(result_types=types))
    return cast.results


def replace_by_stand_ins(values: Iterable[SSAValue], before: Operation) -> None:
    needed = used(values)
    for old, new in zip(needed, stand_ins([value.type for value in needed], before), strict=True):
        replace_uses(old, new)


def delete(ops: Sequence[Operation]) -> None:
    """Results that are still used get stand-ins, and stand-ins that lose their last use go."""
    feeders: dict[Operation, None] = {}
    for op in ops:
        for inner in walk(op):
            feeders |= {
                v.op: None for v in inner.operands if isinstance(v, OpResult) and is_stand_in(v.op)
            }
            if inner.operands:
                inner.operands = ()
            if inner.successors:
                inner.successors = ()
    for op in ops:
        if op.parent is not None:
            replace_by_stand_ins(op.results, op)
            op.detach()
    for feeder in feeders:
        if feeder.parent is not None and not is_used(feeder):
            feeder.detach()


def delete_blocks(blocks: Sequence[Block]) -> None:
    delete([op for block in blocks for op in block.ops])
    for block in blocks:
        assert block.parent is not None
        block.parent.detach_block(block)


def drop_operands(op: Operation, indices: Collection[int]) -> None:
    _shrink_segments(op, "operandSegmentSizes", indices)
    op.operands = [operand for index, operand in enumerate(op.operands) if index not in indices]


def insert_operands(op: Operation, position: int, values: Sequence[SSAValue]) -> None:
    """They join the first group of operands."""
    for table in (op.properties, op.attributes):
        if isinstance(segments := table.get("operandSegmentSizes"), DenseArrayBase):
            first, *rest = map(int, segments.get_values())
            position = min(position, first)
            table["operandSegmentSizes"] = DenseArrayBase.from_list(
                i32, [first + len(values), *rest]
            )
    op.operands = [*op.operands[:position], *values, *op.operands[position:]]


def drop_results(op: Operation, indices: Collection[int]) -> None:
    _shrink_segments(op, "resultSegmentSizes", indices)
    replace_by_stand_ins([op.results[index] for index in indices], op)
    kept = [result for result in op.results if result.index not in indices]
    for index, result in enumerate(kept):
        result.index = index
    op.results = type(op.results)(kept)


def drop_argument(block: Block, index: int) -> None:
    if block.first_op is not None:
        replace_by_stand_ins([block.args[index]], block.first_op)
    block.erase_arg(block.args[index])


def set_signature(
    op: Operation,
    *,
    inputs: Sequence[Attribute] | None = None,
    outputs: Sequence[Attribute] | None = None,
) -> None:
    old = signature_of(op)
    assert old is not None
    new = FunctionType.from_lists(
        old.inputs.data if inputs is None else inputs,
        old.outputs.data if outputs is None else outputs,
    )
    for table in (op.properties, op.attributes):
        if "function_type" in table:
            table["function_type"] = new
        if len(new.inputs) < len(old.inputs):
            table.pop("arg_attrs", None)
        elif isinstance(per_argument := table.get("arg_attrs"), ArrayAttr):
            padding = [DictionaryAttr({})] * (len(new.inputs) - len(old.inputs))
            table["arg_attrs"] = ArrayAttr([*per_argument, *padding])
        if len(new.outputs) != len(old.outputs):
            table.pop("res_attrs", None)


def exits(op: Operation) -> list[Operation]:
    """The terminators that leave the regions of `op`."""
    ends = (block.last_op for region in op.regions for block in region.blocks)
    return [end for end in ends if end and is_terminator(end) and not end.successors]


def _shrink_segments(op: Operation, key: str, indices: Collection[int]) -> None:
    for table in (op.properties, op.attributes):
        if isinstance(segments := table.get(key), DenseArrayBase):
            sizes, start = [], 0
            for size in map(int, segments.get_values()):
                sizes.append(size - sum(start <= index < start + size for index in indices))
                start += size
            table[key] = DenseArrayBase.from_list(i32, sizes)
