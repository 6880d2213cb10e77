"""Whether values are defined before they are used, which xDSL's verifier does not check."""

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from repro.ir.symbols import walk


def count_undominated_uses(root: Operation) -> int:
    order = {id(op): index for index, op in enumerate(walk(root))}
    dominators: dict[int, dict[int, set[int]]] = {}

    def is_dominated(user: Operation, value: SSAValue) -> bool:
        owner = value.owner
        block = owner if isinstance(owner, Block) else owner.parent
        if block is None or block.parent is None:
            return False
        outer: Operation | None = user
        while outer is not None and outer.parent_region() is not block.parent:
            outer = outer.parent_op()
        if outer is None:
            return False
        if outer.parent is block:
            return not isinstance(value, OpResult) or order[id(value.op)] < order[id(outer)]
        if id(block.parent) not in dominators:
            dominators[id(block.parent)] = _dominators(block.parent)
        # Nothing runs in an unreachable block, so anything goes there.
        return id(block) in dominators[id(block.parent)].get(id(outer.parent), {id(block)})

    return sum(not is_dominated(op, value) for op in walk(root) for value in op.operands)


def reachable_blocks(region: Region) -> list[Block]:
    found = dict.fromkeys(filter(None, [region.first_block]))
    queue = list(found)
    for block in queue:
        for successor in block.last_op.successors if block.last_op else ():
            if successor not in found:
                found[successor] = None
                queue.append(successor)
    return queue


def _dominators(region: Region) -> dict[int, set[int]]:
    entry, *others = reachable_blocks(region)
    found = {id(entry): {id(entry)}}
    changed = True
    while changed:
        changed = False
        for block in others:
            above = [found[id(p)] for p in block.predecessors() if id(p) in found]
            new = set.intersection(*above) | {id(block)}
            changed |= found.get(id(block)) != new
            found[id(block)] = new
    return found
