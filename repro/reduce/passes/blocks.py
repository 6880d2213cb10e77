"""Shrink control flow."""

from collections.abc import Iterator
from functools import partial

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Block, Operation, Region

from repro.ir.dominance import reachable_blocks
from repro.ir.symbols import op_name, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks


def flatten_regions(problem: Problem) -> None:
    """Most bugs need no control flow, and then one block can hold all the ops."""
    regions = [
        r for op in walk(problem.module) for r in op.regions if r.first_block is not r.last_block
    ]
    edit_in_chunks(problem, regions, _flatten_all)


def _flatten_all(regions: list[Region]) -> None:
    for region in regions:
        _flatten(region)


def _flatten(region: Region) -> None:
    reachable = reachable_blocks(region)
    entry, *others = dict.fromkeys([*reachable, *region.blocks])
    ends = [block.last_op for block in (entry, *others) if block.last_op]
    last = next(end for end in reversed(ends) if not end.successors)
    surgery.delete([end for end in ends if end is not last])
    last.detach()
    entry.add_op(last)
    for block in others:
        surgery.replace_by_stand_ins(block.args, last)
        _move_ops(block, last)
        region.detach_block(block)


def _move_ops(block: Block, before: Operation) -> None:
    for op in block.ops:
        op.detach()
        surgery.insert_before(before, op)


def simplify_branches(problem: Problem) -> None:
    def edits(op: Operation) -> Iterator[Edit]:
        for region in op.regions:
            reachable = set(reachable_blocks(region))
            if dead := [block for block in region.blocks if block not in reachable]:
                yield partial(surgery.delete_blocks, dead)
                yield from (partial(_delete_if_unused, block) for block in dead if len(dead) > 1)
        if not op.successors or (parent := op.parent_op()) is None:
            return
        for end in surgery.exits(parent)[:1]:
            yield partial(_leave_instead, op, end)
        for target in dict.fromkeys(op.successors):
            if target is not op.parent and all(use.operation is op for use in target.uses):
                yield partial(_merge, op, target)
            if len(op.successors) > 1 and op_name(op).startswith("cf."):
                yield partial(_jump, op, target)
        # Skipping a block is progress only if the block then goes.
        for index, target in enumerate(op.successors):
            if target.has_one_use() and target is not op.parent and target.last_op:
                for beyond in dict.fromkeys(target.last_op.successors):
                    if beyond.arg_types == target.arg_types:
                        yield partial(_retarget, op, index, beyond)

    edit_each_op(problem, edits)


def _delete_if_unused(block: Block) -> bool:
    is_unused = all(use.operation.parent is block for use in block.uses)
    surgery.delete_blocks([block])
    return is_unused


def _replace_branch(branch: Operation, new: Operation | None) -> None:
    region = branch.parent_region()
    assert region is not None
    if new is not None:
        surgery.insert_before(branch, new)
    surgery.delete([branch])
    reachable = set(reachable_blocks(region))
    surgery.delete_blocks([block for block in region.blocks if block not in reachable])


def _leave_instead(branch: Operation, end: Operation) -> None:
    leave = end.clone_without_regions(clone_operands=False)
    leave.operands = surgery.stand_ins(end.operand_types, branch)
    _replace_branch(branch, leave)


def _jump(branch: Operation, target: Block) -> None:
    from xdsl.dialects.cf import BranchOp

    cls = UnregisteredOp.with_name("cf.br") if isinstance(branch, UnregisteredOp) else BranchOp
    operands = surgery.stand_ins(target.arg_types, branch)
    _replace_branch(branch, cls.create(operands=operands, successors=[target]))


def _merge(branch: Operation, target: Block) -> None:
    if branch.operand_types == target.arg_types:
        for arg, operand in zip(target.args, branch.operands, strict=True):
            arg.replace_all_uses_with(operand)
    surgery.replace_by_stand_ins(target.args, branch)
    _move_ops(target, branch)
    _replace_branch(branch, None)


def _retarget(branch: Operation, index: int, beyond: Block) -> None:
    skipped = branch.successors[index]
    branch.successors[index] = beyond
    surgery.delete_blocks([skipped])
