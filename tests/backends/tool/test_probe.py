"""Naming the C++ pattern at fault, with the real mlir-opt."""

import re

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
%view = memref.subview %view[0][4][1] : memref<4xf32> to memref<4xf32>
%i = arith.constant 0 : index
%v = memref.load %view[%i] : memref<4xf32>
vector.print %v : f32
"""
"""fold-memref-alias-ops folds the view into its users for ever."""
STUCK_IN_A_PATTERN = """\
%p = affine.apply affine_map<(d0) -> (d0 + 1)>(%p)
vector.print %p : index
"""


def blame(mlir_opt, passes, check):
    return bisect(reproducer(BRANCHES, passes), "out.mlir", check=check, tool=mlir_opt).blame


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_check_that_fails_only_once_blames_no_pattern(mlir_opt, here):
    check = script(f'! grep -q arith.select "$@" || ! mkdir {here}/failed')
    found = blame(mlir_opt, "canonicalize", str(check))
    assert (found.patterns, found.summary[:10]) == ((), "not known:")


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
@pytest.mark.parametrize(
    ("ir", "passes", "says"),
    [
        (ROUND_AND_ROUND, "fold-memref-alias-ops", "still being tried.*SubViewOpFolder"),
        (STUCK_IN_A_PATTERN, "canonicalize", "SimplifyAffineOp.* on affine.apply had not returned"),
        (ENDLESS, "canonicalize", "none: no pattern was running"),
    ],
    ids=["loop", "stuck", "fold"],
)
def test_a_hang(ir, passes, says, mlir_opt, here):
    result = replay(reproducer(ir, passes), tool=mlir_opt, timeout=2)
    assert re.search(says, str(result), re.DOTALL), result


@pytest.mark.slow
def test_the_pattern_that_was_running_at_a_crash(mlir_opt, here):
    tool = script(f'ulimit -t 1; exec {mlir_opt} "$@"')
    found = replay(reproducer(STUCK_IN_A_PATTERN, "canonicalize"), tool=tool).blame
    assert found.summary == "SimplifyAffineOp<AffineApplyOp> on affine.apply was running"
