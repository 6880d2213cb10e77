"""The pytest suite. In `examples/`: pytest. The factor 0 meets tally's bug."""

import pytest
from xdsl.parser import Parser

from tally.context import small_machine
from tally.lowering import LowerTally


@pytest.mark.parametrize(("factor", "instruction"), [(8, "shli"), (6, "muli"), (0, "muli")])
def test_scale(factor, instruction):
    ctx = small_machine()
    text = f"%x = arith.constant 5 : i32\n%y = tally.scale %x by {factor} : i32"
    module = Parser(ctx, text).parse_module()
    LowerTally().apply(ctx, module)
    assert module.body.block.last_op.name == f"arith.{instruction}"
