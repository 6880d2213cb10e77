import re

from repro.reduce.reductions.values import drop_values, drop_yielded_values, shrink_signatures
from support.problem import FakeProblem


def test_a_function_and_its_calls_shrink_together():
    text = """
    func.func private @f(i1, i8, i16, i32) -> (f16, f32, f64)
    %a, %b, %c, %d = "test.op"() : () -> (i1, i8, i16, i32)
    %x, %y, %z = func.call @f(%a, %b, %c, %d) : (i1, i8, i16, i32) -> (f16, f32, f64)"""
    assert FakeProblem(text, lambda text: re.search(r"@f\(.*i8.*f32.*test.op", text)).after(
        shrink_signatures
    ) == (
        'func.func private @f(i8) -> f32 %a, %b, %c, %d = "test.op"() : () -> (i1, i8, i16, i32) '
        "%y = func.call @f(%b) : (i8) -> f32"
    )


def test_a_loop_loses_a_carried_value():
    text = """
    %n, %x = "test.op"() : () -> (index, f32)
    %r = scf.for %i = %n to %n step %n iter_args(%s = %x) -> (f32) { scf.yield %s : f32 }"""
    problem = FakeProblem(text)
    drop_yielded_values(problem)
    assert problem.after(drop_values) == (
        '%n = "test.op"() : () -> index scf.for %i = %n to %n step %n { }'
    )


def test_a_block_loses_an_argument_along_with_what_branches_pass():
    text = """func.func @f(%p: i1, %x: i32) {
      cf.cond_br %p, ^end(%x : i32), ^end(%x : i32)
    ^end(%unused: i32):
      func.return
    }"""
    assert FakeProblem(text).after(drop_values) == (
        "func.func @f(%p: i1, %x: i32) { cf.cond_br %p, ^end, ^end ^end: func.return }"
    )
