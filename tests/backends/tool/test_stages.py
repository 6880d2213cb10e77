"""`bisect` and `profile` with the real mlir-opt."""

import pytest

from repro import ReproError, read_reproducer
from repro.triage import bisect, profile, replay
from support.mlir_cases import FINE, STUCK, reproducer

TWICE = FINE.replace("  return", "  %unused = arith.negf %w : f32\n  return")


def test_bisect_finds_the_step_and_writes_its_input(mlir_opt, here):
    path = reproducer(TWICE, "symbol-dce,func.func(cse),convert-arith-to-llvm,cse")
    result = bisect(path, "out.mlir", check="grep -q '= arith.negf'", tool=mlir_opt)
    assert (result.step, result.pass_name) == (2, "convert-arith-to-llvm")
    assert str(read_reproducer("out.mlir").pipeline) == "builtin.module(convert-arith-to-llvm)"
    assert result.path.read_text().count("arith.negf") == 1
    assert replay("out.mlir", tool=mlir_opt).verdict == "succeeds"


def test_bisect_says_why_it_finds_nothing(mlir_opt, here):
    path = reproducer(STUCK, "symbol-dce,func.func(affine-loop-unroll)")
    with pytest.raises(ReproError, match="held until the tool failed in 'affine-loop-unroll'"):
        bisect(path, "out.mlir", check="true", tool=mlir_opt)
    with pytest.raises(ReproError, match="run its code natively"):
        bisect(path, "out.mlir", tool=mlir_opt)


def test_profile_counts_and_times_each_step_up_to_a_failure(mlir_opt, here):
    path = reproducer(TWICE + STUCK, "canonicalize,func.func(affine-loop-unroll),cse")
    result = profile(path, tool=mlir_opt, repeats=1, step=1, output="out.mlir", trace="t.json")
    assert [(step.ops_before, step.ops_after) for step in result.steps] == [(10, 9), (9, None)]
    assert result.steps[0].seconds > 0
    assert (result.failure.step, result.failure.type) == (1, "SIGFPE")
    assert replay("out.mlir", tool=mlir_opt).observed.type == "SIGFPE"
