from repro.reduce.reductions.stand_ins import replace_stand_ins
from support.problem import FakeProblem

CAST = "builtin.unrealized_conversion_cast"
TWO = f"""%a = {CAST} to i32 %b = {CAST} to i32 %c = arith.addi %a, %b : i32"""


def test_in_a_function_they_become_arguments_and_one_does_for_all():
    assert FakeProblem(f"func.func @f() {{ {TWO} func.return }}").after(replace_stand_ins) == (
        "func.func @f(%a: i32, %b: i32) { %c = arith.addi %a, %a : i32 func.return }"
    )


def test_an_earlier_value_replaces_one():
    text = f"%k = arith.constant 1 : i32 {TWO}"
    assert FakeProblem(text).after(replace_stand_ins) == (
        "%k = arith.constant 1 : i32 %c = arith.addi %k, %k : i32"
    )


def test_those_that_must_stay_are_merged():
    text = f'%a = {CAST} to i32 %b = {CAST} to f32 "test.op"(%a, %b) : (i32, f32) -> ()'
    assert FakeProblem(text).after(replace_stand_ins) == (
        '%a, %b = builtin.unrealized_conversion_cast to i32, f32 "test.op"(%a, %b) : (i32, f32) '
        "-> ()"
    )
