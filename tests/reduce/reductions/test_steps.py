from repro.reduce.reductions.steps import drop_steps, simplify_steps
from support.problem import EMPTY, FakeProblem

FIVE = "cse,dce,licm,canonicalize,lower-affine"


def test_the_failing_step_alone_is_tried_first():
    problem = FakeProblem(EMPTY, "licm", pipeline=FIVE, failing_step=2)
    drop_steps(problem)
    assert (str(problem.pipeline), problem.tries) == ("builtin.module(licm)", 1)


def test_steps_that_need_each_other_stay():
    problem = FakeProblem(EMPTY, "dce", "canonicalize", pipeline=FIVE)
    drop_steps(problem)
    assert str(problem.pipeline) == "builtin.module(dce,canonicalize)"


def test_one_step_always_stays():
    problem = FakeProblem(pipeline=FIVE)
    drop_steps(problem)
    assert len(problem.pipeline) == 1


def test_anchors_and_options_go():
    pipeline = "func.func(test-pass-crash{how=abort on=arith.addi})"
    problem = FakeProblem(EMPTY, "abort", pipeline=pipeline)
    simplify_steps(problem)
    assert str(problem.pipeline) == "builtin.module(test-pass-crash{how=abort})"


def test_an_option_stays_if_the_pass_would_fail_on_anything_without_it():
    problem = FakeProblem(pipeline="test-pass-crash{how=abort on=arith.addi}")
    problem.needs_ir = lambda pipeline: "on=" in str(pipeline)
    simplify_steps(problem)
    assert str(problem.pipeline) == "builtin.module(test-pass-crash{on=arith.addi})"
