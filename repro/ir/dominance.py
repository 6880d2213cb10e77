"""Whether values are defined before they are used, which xDSL's verifier does not check."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from repro.ir.symbols import walk


def count_undominated_uses(root: Operation) -> int:
    """How many operands in `root` may be read before their value is defined."""
    order = {id(op): index for index, op in enumerate(walk(root))}
    spans_by_region: dict[Region, dict[Block, range]] = {}

    def is_dominated(user: Operation, value: SSAValue) -> bool:
        owner = value.owner
        block = owner if isinstance(owner, Block) else owner.parent
        if block is None or block.parent is None:
            return False
        outer: Operation | None = user
        while outer is not None and outer.parent_region() is not block.parent:
            outer = outer.parent_op()
        if outer is None or outer.parent is None:
            return False
        if outer.parent is block:
            return not isinstance(value, OpResult) or order[id(value.op)] < order[id(outer)]
        if block.parent not in spans_by_region:
            spans_by_region[block.parent] = _dominated_spans(block.parent)
        spans = spans_by_region[block.parent]
        # Nothing runs in an unreachable block, so it may use any value.
        return outer.parent not in spans or spans[outer.parent].start in spans.get(block, ())

    return sum(not is_dominated(op, value) for op in walk(root) for value in op.operands)


def reachable_blocks(region: Region) -> list[Block]:
    """The blocks that control can reach from the entry block, nearest first."""
    found = dict.fromkeys(filter(None, [region.first_block]))
    queue = list(found)
    for block in queue:
        for successor in _successors(block):
            if successor not in found:
                found[successor] = None
                queue.append(successor)
    return queue


def _dominated_spans(region: Region) -> dict[Block, range]:
    """Number the reachable blocks so that those which a block dominates form a range.

    Each block's range starts with its own number.
    """
    blocks, parents = _depth_first(region)
    dominators = _immediate_dominators(blocks, parents)
    sizes = [1] * len(blocks)
    for index in range(len(blocks) - 1, 0, -1):
        sizes[dominators[index]] += sizes[index]
    spans, next_free = [range(sizes[0])], [1]
    for index in range(1, len(blocks)):
        start = next_free[dominators[index]]
        next_free[dominators[index]] += sizes[index]
        spans.append(range(start, start + sizes[index]))
        next_free.append(start + 1)
    return dict(zip(blocks, spans, strict=True))


def _depth_first(region: Region) -> tuple[list[Block], list[int]]:
    """The reachable blocks in preorder, and for each the index of the one that led to it."""
    parents: dict[Block, int] = {}
    stack = [(region.blocks[0], 0)]
    while stack:
        block, parent = stack.pop()
        if block not in parents:
            stack += [(successor, len(parents)) for successor in _successors(block)]
            parents[block] = parent
    return list(parents), list(parents.values())


def _immediate_dominators(blocks: list[Block], parents: list[int]) -> list[int]:
    """The index of each block's immediate dominator, by the Semi-NCA algorithm that LLVM uses.

    Simpler algorithms take quadratic time on a long chain of early exits.
    """
    numbers = {block: number for number, block in enumerate(blocks)}
    predecessors: list[list[int]] = [[] for _ in blocks]
    for block, number in numbers.items():
        for successor in _successors(block):
            predecessors[numbers[successor]].append(number)
    # For a finished block: an ancestor, and the least semidominator on the way up to that.
    ancestors: dict[int, int] = {}
    lowest = list(range(len(blocks)))

    def lowest_above(start: int) -> int:
        path, node = [], start
        while ancestors.get(node) in ancestors:
            path.append(node)
            node = ancestors[node]
        for node in reversed(path):
            above = ancestors[node]
            lowest[node], ancestors[node] = min(lowest[node], lowest[above]), ancestors[above]
        return lowest[start]

    semi, dominators = list(lowest), list(parents)
    for node in range(len(blocks) - 1, 0, -1):
        semi[node] = lowest[node] = min(map(lowest_above, predecessors[node]))
        ancestors[node] = parents[node]
    for node in range(1, len(blocks)):
        while dominators[node] > semi[node]:
            dominators[node] = dominators[dominators[node]]
    return dominators


def _successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()
