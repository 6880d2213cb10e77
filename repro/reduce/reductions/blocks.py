"""Shrink control flow."""

from collections.abc import Iterator
from functools import partial

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Block, Operation, Region

from repro.compat.links import replace_uses
from repro.ir.dominance import reachable_blocks
from repro.ir.symbols import op_name, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks


def flatten_regions(problem: Problem) -> None:
    """Put all the ops of a region into one block, as most bugs need no control flow."""
    regions = [
        r for op in walk(problem.module) for r in op.regions if r.first_block is not r.last_block
    ]
    edit_in_chunks(problem, regions, lambda chunk: list(map(_flatten, chunk)))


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


def merge_blocks(problem: Problem) -> None:
    """Flatten the parts of a region that the bug does not need, many blocks at a try."""
    regions = (region for op in walk(problem.module) for region in op.regions)
    blocks = [block for region in regions for block in region.blocks if block.prev_block]
    edit_in_chunks(problem, blocks, _merge_upwards)


def _merge_upwards(blocks: list[Block]) -> None:
    """Append each block to the one above it in the text, unless another block branches to it."""
    mergeable = set(blocks)
    for block in blocks:
        # A merge drops a branch, which may have been all that kept the block above from merging.
        while block in mergeable and (above := block.prev_block) and (end := above.last_op):
            if any(use.operation is not end for use in block.uses):
                break
            _replace_by_contents(end, block)
            surgery.delete_blocks([block])
            block = above


def _replace_by_contents(branch: Operation, block: Block) -> None:
    """Replace `branch` by the ops of `block`, which is left empty."""
    if tuple(branch.successors) == (block,) and branch.operand_types == block.arg_types:
        for arg, operand in zip(block.args, branch.operands, strict=True):
            replace_uses(arg, operand)
    surgery.replace_by_stand_ins(block.args, branch)
    _move_ops(block, branch)
    surgery.delete([branch])


def _move_ops(block: Block, before: Operation) -> None:
    for op in block.ops:
        op.detach()
        surgery.insert_before(before, op)


def simplify_branches(problem: Problem) -> None:
    """Delete unreachable blocks, and make each branch lead to fewer blocks."""

    def edits(op: Operation) -> Iterator[Edit]:
        exits = surgery.exits(op)
        for region in op.regions:
            if dead := _unreachable_blocks(region):
                yield partial(surgery.delete_blocks, dead)
                yield from (partial(_delete_if_unused, block) for block in dead if len(dead) > 1)
            for block in region.blocks:
                if block.last_op and block.last_op.successors:
                    if exits:
                        yield partial(_leave_instead, block.last_op, exits[0])
                    yield from _branch_edits(block.last_op)

    edit_each_op(problem, edits)


def _branch_edits(branch: Operation) -> Iterator[Edit]:
    for target in dict.fromkeys(branch.successors):
        if target is not branch.parent and all(use.operation is branch for use in target.uses):
            yield partial(_merge, branch, target)
        if len(branch.successors) > 1 and op_name(branch).startswith("cf."):
            yield partial(_jump, branch, target)
    for index, target in enumerate(branch.successors):
        if target.has_one_use() and target is not branch.parent and target.last_op:
            for beyond in dict.fromkeys(target.last_op.successors):
                if beyond.arg_types == target.arg_types:
                    yield partial(_retarget, branch, index, beyond)


def _delete_if_unused(block: Block) -> bool:
    is_unused = all(use.operation.parent is block for use in block.uses)
    surgery.delete_blocks([block])
    return is_unused


def _replace_branch(branch: Operation, new: Operation) -> None:
    surgery.insert_before(branch, new)
    surgery.delete([branch])
    _delete_unreachable_blocks(new.parent_region())


def _delete_unreachable_blocks(region: Region | None) -> None:
    assert region is not None
    surgery.delete_blocks(_unreachable_blocks(region))


def _unreachable_blocks(region: Region) -> list[Block]:
    reachable = set(reachable_blocks(region))
    return [block for block in region.blocks if block not in reachable]


def _leave_instead(branch: Operation, end: Operation) -> None:
    """Replace `branch` by a copy of `end`, a terminator that leaves the region."""
    leave = end.clone_without_regions(clone_operands=False)
    leave.operands = surgery.stand_ins(end.operand_types, branch)
    _replace_branch(branch, leave)


def _jump(branch: Operation, target: Block) -> None:
    """Replace a conditional branch by a plain one to `target`."""
    from xdsl.dialects.cf import BranchOp

    cls = UnregisteredOp.with_name("cf.br") if isinstance(branch, UnregisteredOp) else BranchOp
    operands = surgery.stand_ins(target.arg_types, branch)
    _replace_branch(branch, cls.create(operands=operands, successors=[target]))


def _merge(branch: Operation, target: Block) -> None:
    region = target.parent
    _replace_by_contents(branch, target)
    _delete_unreachable_blocks(region)


def _retarget(branch: Operation, index: int, beyond: Block) -> None:
    """Branch past a block that nothing else leads to, and delete it."""
    skipped = branch.successors[index]
    branch.successors[index] = beyond
    surgery.delete_blocks([skipped])
