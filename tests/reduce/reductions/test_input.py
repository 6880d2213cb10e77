"""`repro reduce` shrinks the input on which a miscompile shows."""

import pytest

from repro import PassManager, PipelineFailure, read_reproducer
from repro.reduce.reductions.values import shrink_input
from repro.triage import reduce, replay
from support import miscompiles
from support.problem import FakeProblem
from support.tools import parse

HALVING = """func.func @halve(%x: i32, %unused: i32) -> i32 {
  %two = arith.constant 2 : i32
  %h = arith.divsi %x, %two : i32
  func.return %h : i32
}"""


@pytest.mark.slow
def test_the_input_becomes_the_simplest_that_shows_the_miscompile(here, monkeypatch):
    manager = PassManager([miscompiles.StrengthReduce()], verify_results=True)
    manager.enable_reproducer("r.mlir")
    with pytest.raises(PipelineFailure) as caught:
        manager.run(*parse(HALVING))
    # A shift differs from a division on negative odd numbers, of which -1 is the simplest.
    simplest = "(-1 : i32, 0 : i32)"
    assert caught.value.failure.miscompile.input != simplest
    only_this = [("shrinking the input", shrink_input)]
    monkeypatch.setattr("repro.reduce.reducer.all_reductions", lambda _: only_this)
    reduce("r.mlir", "small.mlir", load=[miscompiles.PATH])
    found = read_reproducer("small.mlir").failure.miscompile
    assert (found.input, found.before, found.after) == (simplest, "0", "-1")
    assert replay("small.mlir", load=[miscompiles.PATH]).verdict == "same"


@pytest.mark.parametrize(("possible", "tries"), [(0, 1), (3, 4), (10**6, 100)])
def test_it_stops_at_the_first_refusal_or_after_a_hundred_rounds(possible, tries):
    class Shrinking(FakeProblem):
        def try_simpler_input(self):
            self.tries += 1
            return self.tries <= possible

    shrink_input(problem := Shrinking())
    assert problem.tries == tries
