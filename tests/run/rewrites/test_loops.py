"""The patterns behind a pass that hangs or raises."""

import gc

import pytest

from repro import make_reproducer, read_reproducer
from repro.cli import ReproducerMixin
from repro.run.rewrites import loops
from repro.triage import reduce, replay
from support import planted
from support.planted import IR, Planted
from support.tools import in_process, parse

pytestmark = [pytest.mark.each_xdsl, pytest.mark.usefixtures("here")]

LOAD = [planted.PATH]


def reproducer(*faults):
    make_reproducer([Planted(faults)], parse(IR)[1], "r.mlir")
    return "r.mlir"


def names(blame):
    return sorted(pattern.name for pattern in blame.patterns)


def test_replay_names_a_loop_without_waiting_for_the_limit():
    result = replay(reproducer("SubToXor", "XorToSub"), load=LOAD, timeout=3600)
    assert (result.observed.kind, result.blame.repeats) == ("timeout", True)
    assert names(result.blame) == ["SubToXor", "XorToSub"]
    assert abs(result.blame.counts[0] - result.blame.counts[1]) <= 1
    assert "every 2 rewrites" in str(result)
    assert "3600" not in result.observed.message


def test_ir_that_repeats_while_a_pattern_counts_down_is_no_loop():
    path = reproducer("SubToXor", "XorToSubForAWhile")
    assert replay(path, load=LOAD).verdict == "succeeds"
    # A reduction's runs have no patience, so only the pattern's own field can tell them.
    with pytest.raises(Exception, match="there is no failure to keep"):
        reduce(path, "out.mlir", load=LOAD)


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        (("SubToXor", "XorToSub"), "an endless loop"),
        (("Grows",), "keep firing"),
        (("NeverReturns",), "one pattern never returned: it had been at arith.subi"),
    ],
)
def test_repro_opt_says_which_patterns_hang(faults, words, request):
    # As the command does. Collecting this whole process in the child would pass for a stall.
    gc.freeze()
    request.addfinalizer(gc.unfreeze)
    flags = ["--run-reproducer", f"--load={planted.PATH}", "--timeout=2"]
    status, _, message = in_process(
        ReproducerMixin, reproducer(*faults), *flags, "--crash-reproducer=again.mlir"
    )
    assert status == 124
    assert words in message
    listed = message.partition("pattern: ")[2].partition("reproducer:")[0]
    assert sorted(line.split()[0].rstrip(",") for line in listed.strip().split("\n")) == [*faults]
    failure = read_reproducer("again.mlir").failure
    assert failure.signature == "planted:timeout:Timeout"
    assert "rewrites.py" not in failure.traceback


def test_a_pass_that_makes_progress_is_not_slowed_by_reading_its_ir(monkeypatch, here):
    """Each removal from this chain leaves the worklist as long as it was, as a loop would."""
    chain = "".join(f"%v{n + 1} = arith.ori %v{n}, %v0 : i32\n" for n in range(300))
    text = f"func.func @f(%v0: i32) {{\n{chain}func.return\n}}"
    monkeypatch.setattr(loops._RepeatFinder, "_state", lambda *_: (here / "read").touch())
    make_reproducer("canonicalize", parse(text)[1], "r.mlir")
    assert replay("r.mlir").verdict == "succeeds"
    assert not (here / "read").exists()


@pytest.mark.slow
def test_reducing_keeps_the_same_loop():
    """Without its subtraction, this IR would loop in another pattern, on fewer ops."""
    path = reproducer("SubToXor", "XorToSub", "RebuildsLastDivision")
    result = reduce(path, "out.mlir", load=LOAD, timeout=3600)
    assert names(result.blame) == ["SubToXor", "XorToSub"]
    assert result.ops <= 4
    assert "divui" not in result.path.read_text()


def test_replay_names_the_pattern_that_raised_and_fails_just_as_the_library_did(record):
    result = replay(record(Planted(("Raises",)), IR), load=LOAD)
    assert names(result.blame) == ["Raises"]
    assert result.observed == result.recorded
