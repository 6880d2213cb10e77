from repro.reduce.reductions.ops import outline_ops
from support.problem import FakeProblem

NESTED = """
func.func @outer(%p: i1, %x: i32) {
  scf.if %p {
    %a = arith.addi %x, %x : i32
    %m = arith.muli %a, %x : i32
    "test.op"(%m) : (i32) -> ()
  }
  func.return
}"""


def test_a_nested_op_becomes_a_function_that_returns_its_result():
    assert FakeProblem(NESTED, "arith.muli").after(outline_ops) == (
        "func.func @f(%0: i32, %1: i32) -> i32 { %m = arith.muli %0, %1 : i32 func.return %m : "
        "i32 }"
    )


def test_ops_that_need_each_other_are_outlined_together():
    assert FakeProblem(NESTED, "arith.addi", "arith.muli").after(outline_ops) == (
        "func.func @f(%0: i32) { %a = arith.addi %0, %0 : i32 %m = arith.muli %a, %0 : i32 "
        '"test.op"(%m) : (i32) -> () func.return }'
    )
