"""Verification is skipped when a snapshot is unchanged, so every kind of change must show."""

import pytest
from xdsl.dialects import test
from xdsl.dialects.builtin import (
    FileLineColLoc,
    FloatAttr,
    IntAttr,
    IntegerAttr,
    StringAttr,
    f32,
    i64,
)
from xdsl.ir import Block, Region
from xdsl.rewriter import Rewriter

from repro import PassManager, PipelineFailure
from repro.compat.contexts import new_context
from repro.compat.snapshot import Snapshot
from repro.ir.text.loader import load_ir
from repro.ir.text.writer import write_ir
from support.passes import Call
from support.structure import structure
from support.tools import parse

pytestmark = pytest.mark.each_xdsl

TEXT = """
func.func @f(%x: i32, %c: i1) -> i32 {
  %k = arith.constant 1 : i32
  %a = arith.addi %x, %k {tag = 0.0 : f32, other} : i32
  cf.cond_br %c, ^left(%a : i32), ^right
^left(%y: i32):
  func.return %y : i32
^right:
  %b = arith.muli %a, %x : i32
  func.return %b : i32
}
"""
PLACE = FileLineColLoc(StringAttr("f"), IntAttr(1), IntAttr(2))


class Parts:
    def __init__(self, module):
        self.module, self.function, self.constant, self.add, self.branch, *rest = module.walk()
        self.first_return, self.multiply, _ = rest
        self.entry, self.left, self.right = self.function.body.blocks


def move_first(op):
    block = op.parent
    op.detach()
    block.insert_op_before(op, block.first_op)


def rename_key(table, old, new):
    table[new] = table.pop(old)


BREAKING = {
    "attribute added": lambda p: (
        p.module.body.block.add_op(test.TestOp())
        or p.module.body.block.last_op.attributes.update(sym_name=StringAttr("f"))
    ),
    "property replaced": lambda p: p.constant.properties.update(value=IntegerAttr(1, i64)),
    "property removed": lambda p: p.constant.properties.clear(),
    "property renamed": lambda p: rename_key(p.constant.properties, "value", "other"),
    "property made an attribute": lambda p: p.constant.attributes.update(
        value=p.constant.properties.pop("value")
    ),
    "properties swapped out": lambda p: setattr(p.constant, "properties", {}),
    "result type": lambda p: setattr(p.add.result, "_type", i64),
    "result type by rewriter": lambda p: Rewriter.replace_value_with_new_type(p.add.result, i64),
    "argument type": lambda p: setattr(p.entry.args[0], "_type", i64),
    "one operand": lambda p: p.add.operands.__setitem__(0, p.entry.args[1]),
    "all operands": lambda p: setattr(p.add, "operands", [p.constant.result]),
    "erased value": lambda p: p.constant.result.erase(safe_erase=False),
    "one successor": lambda p: p.branch.successors.__setitem__(1, Block()),
    "all successors": lambda p: setattr(p.branch, "successors", [p.left]),
    "argument added": lambda p: p.entry.insert_arg(i64, 0),
    "argument erased": lambda p: p.entry.erase_arg(p.entry.args[1], safe_erase=False),
    "op order": lambda p: move_first(p.branch),
    "op added": lambda p: p.left.add_op(test.TestOp()),
    "op detached": lambda p: p.branch.detach(),
    "op's class": lambda p: setattr(p.constant, "__class__", type(p.add)),
    "op's parent": lambda p: setattr(p.add, "parent", p.left),
    "block order": lambda p: p.function.body.insert_block(p.function.body.detach_block(p.left), 0),
    "block detached": lambda p: p.function.body.detach_block(p.right),
    "region added": lambda p: p.add.add_region(Region()),
    "region detached": lambda p: p.function.detach_region(0),
}
HARMLESS = {
    "attribute replaced": lambda p: p.add.attributes.update(tag=FloatAttr(-0.0, f32)),
    "attribute renamed": lambda p: rename_key(p.add.attributes, "other", "another"),
    "attribute order": lambda p: rename_key(p.add.attributes, "tag", "tag"),
    "name hint": lambda p: setattr(p.add.result, "name_hint", "sum"),
    "block name": lambda p: setattr(p.left, "name_hint", "port"),
    "location": lambda p: setattr(p.add, "location", PLACE),
    "argument location": lambda p: setattr(p.left.args[0], "location", PLACE),
    "use order": lambda p: p.add.operands.__setitem__(0, p.add.operands[0]),
    "use from outside": lambda p: test.TestOp([p.constant.result]),
}


@pytest.mark.parametrize("name", [*BREAKING, *HARMLESS])
def test_a_change_shows_and_the_earlier_state_can_still_be_written(name):
    _, module = parse(TEXT)
    expected, before = structure(module), Snapshot(module)
    assert Snapshot(module).same_as(before)
    (BREAKING | HARMLESS)[name](Parts(module))
    assert not Snapshot(module).same_as(before)
    assert structure(load_ir(new_context(), write_ir(before, {}), "")) == expected


@pytest.mark.parametrize("name", BREAKING)
def test_a_breaking_change_is_blamed_on_its_step(name):
    ctx, module = parse(TEXT)
    breaker = Call(lambda _, op: BREAKING[name](Parts(op)))
    with pytest.raises(PipelineFailure) as caught:
        PassManager(["test-module-pass", breaker, "test-module-pass"]).run(ctx, module)
    assert (caught.value.step, caught.value.failure.kind) == (1, "verify")


def test_only_changed_ir_is_verified():
    ctx, module = parse()
    verified = []
    module.verify = lambda: verified.append(len(list(module.walk())))
    PassManager("test-module-pass,cse,cse,dce").run(ctx, module)
    assert verified == [11, 9]


def test_a_use_list_tied_into_a_loop_is_survived():
    _, module = parse(TEXT)
    first, second = Parts(module).add.result.uses
    second._next_use = first
    assert "arith.muli" in write_ir(Snapshot(module), {}).text
