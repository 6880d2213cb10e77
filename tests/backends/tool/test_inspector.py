"""Naming the C++ pattern at fault, with the real mlir-opt."""

import pytest

from repro.triage import bisect, replay
from support.mlir_cases import ENDLESS, STUCK, reproducer, script

BRANCHES = """\
func.func @f(%a: i32, %b: i32, %c: i1, %m: memref<i32>) -> i32 {
  %pick = scf.if %c -> i32 {
    scf.yield %a : i32
  } else {
    scf.yield %b : i32
  }
  %two = arith.constant 2 : i32
  %four = arith.muli %two, %two : i32
  memref.store %four, %m[] : memref<i32>
  return %pick : i32
}
"""
ROUND_AND_ROUND = """\
%v = vector.transpose %v, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
vector.print %v : vector<2x2xf32>
"""


def blame(mlir_opt, passes, check):
    return bisect(reproducer(BRANCHES, passes), "out.mlir", check=check, tool=mlir_opt).blame


def test_the_try_after_which_a_check_fails(mlir_opt, here):
    found = blame(mlir_opt, "cse,func.func(canonicalize)", "! grep -q arith.select")
    assert found.summary.endswith("ConvertTrivialIfToSelect on scf.if")
    assert "+    %0 = arith.select" in found.diff
    assert "arith.muli" not in found.diff


def test_a_fold_is_no_pattern(mlir_opt, here):
    found = blame(mlir_opt, "canonicalize", "grep -q arith.muli")
    assert (found.patterns, found.summary[:5]) == ((), "none:")


def test_a_conversion_that_cannot_stop_halfway(mlir_opt, here):
    found = blame(mlir_opt, "convert-scf-to-cf", "! grep -q cf.cond_br")
    assert [pattern.name for pattern in found.patterns] == ["IfLowering"]


def test_a_crash_outside_any_pattern(mlir_opt, here):
    found = replay(reproducer(STUCK, "cse,func.func(affine-loop-unroll)"), tool=mlir_opt).blame
    assert found.summary == "none: no pattern was running"


def test_a_tool_without_the_log(mlir_opt, here):
    refuse = "echo \"Unknown command line argument '$a'\" >&2; exit 1"
    tool = script(
        f'for a; do case $a in *log-actions*) {refuse};; esac; done; exec {mlir_opt} "$@"'
    )
    found = replay(reproducer(STUCK, "func.func(affine-loop-unroll)"), tool=tool).blame
    assert found.summary.endswith("lacks --log-actions-to")


@pytest.mark.slow
def test_a_hang_in_patterns_and_one_outside_them(mlir_opt, here):
    found = replay(reproducer(ROUND_AND_ROUND, "canonicalize"), tool=mlir_opt, timeout=2).blame
    assert "still being tried" in found.summary
    assert "TransposeFolder" in [pattern.name for pattern in found.patterns]
    found = replay(reproducer(ENDLESS, "canonicalize"), tool=mlir_opt, timeout=2).blame
    assert found.summary == "none: no pattern was running"
