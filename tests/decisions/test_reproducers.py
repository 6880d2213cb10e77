"""Decisions travel in the reproducer, from `repro-opt` to replay and reduction."""

import shutil
from pathlib import Path

import pytest
from xdsl.passes import ModulePass

from decisions.support import read_strictly
from repro import PassManager, ReproError, make_reproducer
from repro.decisions import Advisor, TensorSpec
from repro.triage import reduce, replay
from support.tools import FUNCTIONS, capture, parse, run

LOOP = """
func.func @loop(%x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%s = %x) -> (i32) {
    %t = func.call @double(%s) : (i32) -> i32
    scf.yield %t : i32
  }
  func.return %r : i32
}
"""
ADVISED = "advised-inline{model=inline.onnx},func.func(advised-unroll{model=unroll.onnx})"


@pytest.fixture
def models(mock_models, here):
    (here / "in.mlir").write_text(FUNCTIONS + LOOP)
    return [Path(shutil.copy(mock_models[kind], f"{kind}.onnx")) for kind in ("inline", "unroll")]


def test_a_replay_needs_no_model_no_onnxruntime_and_no_trust(models, here):
    flags = ["--generate-reproducer=r.mlir", "--decision-log=run.log"]
    first = run("repro-opt", "in.mlir", "-p", f"{ADVISED},advised-score", *flags)
    assert first.returncode == 0, first.stderr
    for model in models:
        model.unlink()
    (here / "absent").mkdir()
    (here / "absent" / "onnxruntime.py").write_text("raise ImportError")
    flags = ["--run-reproducer", "r.mlir", "--decision-log=again.log"]
    assert run("repro-opt", *flags, env={"PYTHONPATH": "absent"}).stdout == first.stdout
    assert read_strictly("again.log") == read_strictly("run.log")
    assert read_strictly("run.log")[-1][-1] == len(list(parse(first.stdout)[1].walk()))


@pytest.mark.parametrize("local", [[], ["--local-reproducer"]])
@pytest.mark.slow
def test_decisions_survive_a_hard_death_and_a_reduction(local, models):
    pipeline = f"{ADVISED},test-pass-crash{{how=kill on=arith.muli}},{ADVISED}"
    assert (
        run("repro-opt", "in.mlir", "-p", pipeline, "--crash-reproducer=r.mlir", *local).returncode
        == 137
    )
    for model in models:
        model.unlink()
    assert replay("r.mlir").verdict == "same"
    assert reduce("r.mlir", "out.mlir").ops == 4


def test_other_features_are_named_as_the_divergence(models, here):
    run("repro-opt", "in.mlir", "-p", ADVISED, "--generate-reproducer=r.mlir")
    extra = '\n    "test.op"() : () -> ()\n    %c ='
    (here / "r.mlir").write_text((here / "r.mlir").read_text().replace("\n    %c =", extra))
    errors = run("repro-opt", "--run-reproducer", "r.mlir").stderr
    assert "decision 0" in errors
    assert "callee_ops" in errors


def test_a_model_with_no_stored_decisions_needs_trust(models, caplog):
    make_reproducer(ADVISED, parse()[1], "r.mlir")
    assert "the contents of 'inline.onnx'" in caplog.text
    assert "--trust" in run("repro-opt", "--run-reproducer", "r.mlir").stderr
    assert run("repro-opt", "--run-reproducer", "r.mlir", "--trust").returncode == 0


@pytest.mark.slow
def test_a_failure_of_the_policy_itself_replays_and_reduces(models):
    models[1].write_text("not a model")
    assert run("repro-opt", "in.mlir", "-p", ADVISED, "--crash-reproducer=r.mlir").returncode == 1
    assert replay("r.mlir").verdict == "same"
    assert len(reduce("r.mlir", "out.mlir").pipeline) == 1
    assert replay("out.mlir").verdict == "same"

    with pytest.raises(ReproError, match="as a test with no trailer"):
        reduce("r.mlir", "test.mlir", as_test=True)
    assert replay("test.mlir").verdict == "same"


def test_a_model_that_never_starts_leaves_an_older_log(models, here):
    (here / "run.log").write_text("older")
    result = run(
        "repro-opt", "in.mlir", "-p", "advised-inline{model=typo}", "--decision-log=run.log"
    )
    assert (result.returncode, (here / "run.log").read_text()) == (1, "older")


class Asks(ModulePass):
    name = "asks"
    answer = 0

    def apply(self, ctx, op):
        def policy(*_):
            return lambda inputs: Asks.answer

        with Advisor([TensorSpec("x")], TensorSpec("d"), policy=policy) as advisor:
            if advisor.decide({"x": 1}, default=0):
                raise RuntimeError("bad advice")


class RunsAsks(ModulePass):
    name = "runs-asks"

    def apply(self, ctx, op):
        PassManager(Asks()).run(ctx, op)


def test_the_decisions_of_a_run_inside_a_pass_reach_the_outer_file(here, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Asks, "answer", 1)
        assert "bad advice" in str(capture(RunsAsks(), "r.mlir"))
    assert replay("r.mlir").verdict == "same"
