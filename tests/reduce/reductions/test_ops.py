from repro.reduce.reductions.ops import bypass_ops, delete_ops, outline_failing_op, unwrap_ops
from support.problem import FakeProblem
from support.tools import FUNCTIONS


def test_a_deleted_op_leaves_a_stand_in_for_its_used_result():
    assert FakeProblem(FUNCTIONS, "arith.subi").after(delete_ops) == (
        "func.func private @double(i32) -> i32 func.func @main(%x: i32) -> i32 { %r = "
        "builtin.unrealized_conversion_cast to i32 %s = arith.subi %r, %x : i32 func.return %s : "
        "i32 }"
    )


def test_a_function_that_is_still_called_loses_its_body():
    assert "func.func private @double(i32) -> i32 func.func @main" in FakeProblem(
        FUNCTIONS, "func.call"
    ).after(delete_ops)


def test_the_op_that_failed_is_tried_alone_and_only_while_there_is_more():
    problem = FakeProblem(FUNCTIONS, "arith.subi")
    problem.failing_op = "arith.subi"
    alone = problem.after(outline_failing_op)
    assert alone == (
        "func.func @f(%0: i32, %1: i32) -> i32 { %s = arith.subi %0, %1 : i32 "
        "func.return %s : i32 }"
    )
    assert (problem.after(outline_failing_op), problem.tries) == (alone, 1)


def test_few_ops_of_the_failing_name_are_tried_and_none_outside_a_function():
    ops = '"test.op"() : () -> ()\n' * 9 + '"test.op"() {last} : () -> ()\n'
    for text, tries in ((ops, 0), (f"func.func @f() {{ {ops} func.return }}", 3)):
        problem = FakeProblem(text, "last")
        problem.failing_op = "test.op"
        assert (problem.after(outline_failing_op).count("test.op"), problem.tries) == (10, tries)


def test_one_op_among_many_is_found_in_few_tries():
    problem = FakeProblem("\n".join(f'"test.op"() {{n{n}}} : () -> ()' for n in range(64)), "n37")
    assert problem.after(delete_ops) == '"test.op"() {n37} : () -> ()'
    assert problem.tries <= 13


def test_users_of_a_bypassed_op_get_its_operand():
    assert FakeProblem(FUNCTIONS, "arith.muli", "arith.subi").after(bypass_ops) == (
        "func.func @double(%x: i32) -> i32 { %c = arith.muli %x, %x : i32 func.return %c : i32 } "
        "func.func @main(%x: i32) -> i32 { %unused = arith.constant 7 : i32 %s = arith.subi %x, "
        "%x : i32 func.return %s : i32 }"
    )


def test_users_of_a_bypassed_op_get_its_twin_or_go_with_it():
    text = """
    %a = arith.constant 1 : i32
    %b = arith.constant 2 : i32
    "test.op"(%a, %b) {kept} : (i32, i32) -> ()
    %c = arith.constant 3 : i64
    "test.op"(%c) : (i64) -> ()"""
    assert FakeProblem(text, "kept").after(bypass_ops) == (
        '%a = arith.constant 1 : i32 "test.op"(%a, %a) {kept} : (i32, i32) -> ()'
    )


def test_an_op_is_replaced_by_its_region_or_loses_it():
    text = """
    "test.op"() ({
    ^b(%x: i32): %y = arith.addi %x, %x : i32 "test.termop"() : () -> ()
    }) : () -> ()
    "test.op"() ({ "test.termop"() : () -> () }) {kept} : () -> ()"""
    assert FakeProblem(text, "arith.addi", "kept").after(unwrap_ops) == (
        '%x = builtin.unrealized_conversion_cast to i32 %y = arith.addi %x, %x : i32 "test.op"() '
        "({ }) {kept} : () -> ()"
    )
