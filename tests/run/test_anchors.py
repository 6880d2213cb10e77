import dataclasses

import pytest
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from repro import PassManager, PipelineFailure
from repro.pipeline.binding import as_pipeline
from support.passes import Call
from support.tools import FUNCTIONS, parse

pytestmark = pytest.mark.each_xdsl

NESTED = f"{FUNCTIONS} builtin.module @inner {{ func.func @deep() {{ func.return }} }}"


def under(anchor, function):
    pipeline = as_pipeline(Call(function))
    return PassManager(pipeline.with_steps(dataclasses.replace(pipeline.steps[0], anchor=anchor)))


def symbols(module):
    return [op.sym_name.data for op in module.ops]


@pytest.mark.parametrize(
    ("anchor", "seen"),
    [
        (("func.func",), [["double"], ["main", "double"]]),
        (("any",), [["double"], ["main", "double"], ["deep"]]),
        (("builtin.module", "func.func"), [["deep"]]),
        (("no.such",), []),
    ],
)
def test_a_pass_sees_its_op_and_declarations_of_what_that_uses(anchor, seen):
    ctx, module = parse(NESTED)
    before, found = str(module), []

    def look(_, scratch):
        scratch.verify()
        assert all(op.is_declaration for op in list(scratch.ops)[1:])
        found.append(symbols(scratch))

    under(anchor, look).run(ctx, module)
    assert found == seen
    assert str(module) == before


def test_the_result_is_that_of_running_at_module_level():
    (ctx, nested), (_, flat) = parse(), parse()
    PassManager("func.func(canonicalize,cse)").run(ctx, nested)
    PassManager("canonicalize,cse").run(ctx, flat)
    assert str(nested) == str(flat) != str(parse()[1])


def test_a_pass_may_replace_its_op():
    def replace(_, scratch):
        clone = scratch.ops.first.clone()
        clone.attributes["new"] = UnitAttr()
        Rewriter.replace_op(scratch.ops.first, clone)

    ctx, module = parse(NESTED)
    under(("func.func",), replace).run(ctx, module)
    assert symbols(module) == ["double", "main", "inner"]
    assert ["new" in op.attributes for op in module.ops] == [True, True, False]


def test_adding_a_sibling_fails_and_leaves_the_op_in_place():
    ctx, module = parse('func.func @f() { printf.print_format "hi" func.return }')
    with pytest.raises(PipelineFailure, match="run this pass at module level") as caught:
        PassManager("func.func(printf-to-llvm)").run(ctx, module)
    assert (caught.value.symbol, symbols(module)) == ("f", ["f"])


def test_changing_a_declaration_fails():
    manager = under(
        ("func.func",),
        lambda _, m: m.ops.last.attributes.update({m.ops.first.sym_name.data: UnitAttr()}),
    )
    with pytest.raises(PipelineFailure, match=r"changed func\.func @double.*module level"):
        manager.run(*parse())


def test_an_op_that_shares_values_is_no_anchor():
    with pytest.raises(PipelineFailure, match="cannot be an anchor"):
        PassManager("func.func(arith.addi(cse))").run(*parse())


def test_an_anchor_that_stops_matching_is_warned_of(caplog):
    ctx, module = parse("func.func @f() { func.return }")
    PassManager("no.such(cse),func.func(cse),convert-func-to-riscv-func,func.func(dce)").run(
        ctx, module
    )
    assert [record.getMessage()[:22] for record in caplog.records] == ["step 4, func.func(dce)"]


def test_a_pass_may_optimize_its_copy_of_a_symbol_table_but_not_add_to_it():
    text = """
    builtin.module @kernels {
      func.func @k(%x: i32) -> i32 {
        %a = arith.addi %x, %x : i32
        %b = arith.addi %x, %x : i32
        %c = arith.muli %a, %b : i32
        func.return %c : i32
      }
    }
    func.func @main() {
      "test.op"() {kernel = @kernels::@k} : () -> ()
      func.return
    }
    """
    ctx, module = parse(text)
    PassManager("func.func(cse)").run(ctx, module)
    assert str(module).count("arith.addi") == 2

    def add_a_kernel(ctx, op):
        op.ops.last.body.block.add_op(FuncOp.external("more", [], []))

    [step] = as_pipeline(Call(add_a_kernel)).steps
    anchored = as_pipeline([]).with_steps(dataclasses.replace(step, anchor=("func.func",)))
    with pytest.raises(PipelineFailure, match="outside its anchor"):
        PassManager(anchored).run(ctx, module)
