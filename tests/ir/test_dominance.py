import random
import tracemalloc

import pytest
from xdsl.dialects.builtin import i1
from xdsl.dialects.test import TestOp as Op
from xdsl.dialects.test import TestTermOp as Branch
from xdsl.ir import Block, Region

from repro.ir.dominance import count_undominated_uses
from support.tools import parse


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ('%a = "test.op"() : () -> i1\n"test.op"(%a) : (i1) -> ()', 0),
        ('"test.op"(%a) : (i1) -> ()\n%a = "test.op"(%a) : (i1) -> i1', 2),
        (
            '"test.termop"() [^l, ^r] : () -> ()\n^l: %a = "test.termop"() [^r] : () -> i1\n'
            '^r: "test.op"(%a) : (i1) -> ()',
            1,
        ),
    ],
)
def test_uses_before_definitions_are_counted(body, count):
    assert count_undominated_uses(parse(f'"test.op"() ({{ {body} }}) : () -> ()')[1]) == count


def cfg(edges, uses):
    """Block `n` branches to the blocks `edges[n]`, and uses the arguments of those in `uses[n]`."""
    blocks = [Block(arg_types=[i1]) for _ in edges]
    for block, targets, used in zip(blocks, edges, uses, strict=True):
        operands = [blocks[number].args[0] for number in used]
        block.add_op(Branch.create(operands=operands, successors=[blocks[n] for n in targets]))
    return Op.create(regions=[Region(blocks)])


def reached(edges, avoiding=None):
    found = [0] if avoiding != 0 else []
    for block in found:
        found += set(edges[block]) - {*found, avoiding}
    return set(found)


def test_a_block_dominates_those_that_cannot_be_reached_without_it():
    rng = random.Random(0)
    for _ in range(150):
        blocks = range(rng.randint(2, 12))
        edges = [rng.choices(blocks, k=rng.randint(1, 3)) for _ in blocks]
        for block in blocks:
            avoiding = reached(edges, block)
            right = [[block] * (user not in avoiding) for user in blocks]
            wrong = [[block] * (user in avoiding) for user in blocks]
            assert count_undominated_uses(cfg(edges, right)) == 0, edges
            assert count_undominated_uses(cfg(edges, wrong)) == len(avoiding), edges


def test_memory_is_linear_in_the_blocks():
    def peak(size):
        ladder = cfg([[n + 1, size] for n in range(size)] + [[]], [[0]] * (size + 1))
        tracemalloc.start()
        try:
            assert count_undominated_uses(ladder) == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 15 * peak(200)
