import pytest
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr, UnknownLoc

from repro.ir.text.plain import RawAttribute
from repro.reduce.reductions.attributes import (
    drop_attributes,
    drop_locations,
    drop_weights,
    shrink_constants,
)
from support.problem import FakeProblem

WEIGHTS = f"dense<{list(range(2000))}> : tensor<2000xi32>"


def test_locations_go_from_ops_and_arguments():
    problem = FakeProblem("func.func @f(%x: i32) { func.return }")
    [function] = problem.module.ops
    items = function, function.args[0]
    for item in items:
        item.location = FileLineColLoc(StringAttr("k.py"), IntAttr(1), IntAttr(2))
    drop_locations(problem)
    assert [item.location for item in items] == [UnknownLoc()] * 2


def test_optional_attributes_go_but_a_declaration_stays_private():
    text = "func.func private @f() attributes {a, kept} %c = arith.constant {b} 1 : i32"
    assert FakeProblem(text, "kept").after(drop_attributes) == (
        "func.func private @f() -> () attributes {kept} %c = arith.constant 1 : i32"
    )


@pytest.mark.parametrize("value", [WEIGHTS, "dense_resource<blob> : tensor<2000xi32>"])
def test_weights_go_in_one_try_or_else_become_zero(value):
    text = f'%w = "test.op"() {{value = {value}}} : () -> i32 "test.op"(%w) : (i32) -> ()'
    problem = FakeProblem(text)
    assert "value" not in problem.after(drop_weights)
    assert problem.tries == 1
    assert "dense<0> : tensor<2000xi32>" in FakeProblem(text, "value").after(drop_weights)


@pytest.mark.parametrize(
    ("element", "zero"), [("i8", "0"), ("bf16", "0.0"), ("complex<f32>", "(0.0,0.0)")]
)
def test_an_outside_tools_weights_become_zeros_of_their_type(element, zero):
    problem = FakeProblem('"test.op"() : () -> ()')
    [op], shaped = problem.module.ops, f"tensor<9000x{element}>"
    op.attributes["value"] = RawAttribute(f'dense<"0x{"AB" * 9000}"> : {shaped}')
    assert f"dense<{zero}> : {shaped}" in problem.after(drop_weights)


@pytest.mark.parametrize(
    ("value", "kept", "smaller"),
    [
        (f"dense<{list(range(40))}> : tensor<40xi8>", "dense", "dense<0> : tensor<5xi8>"),
        (
            f"dense<{list(range(16))}> : tensor<16xi8>",
            "14",
            "dense<[8, 9, 10, 11, 12, 13, 14, 15]> : tensor<8xi8>",
        ),
        (
            f"array<i32: {str(list(range(16)))[1:-1]}>",
            "array",
            "array<i32: 0, 1, 2, 3, 4, 5, 6, 7>",
        ),
        (str([True] * 15 + [False]), "false", "[true, true, true, true, true, true, true, false]"),
        ("{a, b, kept}", "kept", "{kept}"),
        (f'"{"x" * 100}"', "value", '""'),
    ],
)
def test_large_values_are_halved(value, kept, smaller):
    problem = FakeProblem(f'"test.op"() {{value = {value.lower()}}} : () -> ()', kept)
    assert problem.after(shrink_constants) == f'"test.op"() {{value = {smaller}}} : () -> ()'
