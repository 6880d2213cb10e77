from repro.reduce.reductions.blocks import flatten_regions, merge_blocks, simplify_branches
from support.problem import FakeProblem

DIAMOND = """
func.func @f(%p: i1, %x: i32) {
  cf.cond_br %p, ^left, ^right
^left:
  %a = arith.addi %x, %x : i32
  cf.br ^end(%a : i32)
^right:
  %m = arith.muli %x, %x : i32
  cf.br ^end(%m : i32)
^end(%r: i32):
  %s = arith.subi %r, %r : i32
  func.return
}"""


def test_a_flattened_region_keeps_all_but_its_branches():
    assert FakeProblem(DIAMOND).after(flatten_regions) == (
        "func.func @f(%p: i1, %x: i32) { %a = arith.addi %x, %x : i32 %m = arith.muli %x, %x : "
        "i32 %r = builtin.unrealized_conversion_cast to i32 %s = arith.subi %r, %r : i32 "
        "func.return }"
    )


def test_a_long_chain_merges_in_few_tries():
    chain = "".join(f'"cf.br"() [^b{n}] {{n{n}}} : () -> ()\n^b{n}:\n' for n in range(128))
    problem = FakeProblem(f"func.func @f() {{ {chain} func.return }}", "n40")
    assert problem.after(merge_blocks) == ("func.func @f() { cf.br ^b40 {n40} ^b40: func.return }")
    assert problem.tries <= 15


def test_a_branch_goes_only_where_it_must():
    assert FakeProblem(DIAMOND, "arith.muli", "arith.subi").after(simplify_branches) == (
        "func.func @f(%p: i1, %x: i32) { %m = arith.muli %x, %x : i32 cf.br ^end(%m : i32) "
        "^end(%r: i32): %s = arith.subi %r, %r : i32 func.return }"
    )


def test_a_branch_that_must_stay_skips_a_block():
    kept = "cf.cond_br", "arith.addi"
    text = """func.func @f(%p: i1) {
      cf.cond_br %p, ^skipped, ^end
    ^skipped:
      cf.br ^end
    ^dead:
      cf.br ^end
    ^end:
      %a = arith.addi %p, %p : i1
      func.return
    }"""
    assert FakeProblem(text, *kept).after(simplify_branches) == (
        "func.func @f(%p: i1) { cf.cond_br %p, ^end, ^end ^end: %a = arith.addi %p, %p : i1 "
        "func.return }"
    )
