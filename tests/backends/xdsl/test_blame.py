"""From a step down to the rewrite: for a failed check, and for invalid IR."""

import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro import make_reproducer, read_reproducer
from repro.backends.xdsl.blame import narrow
from repro.triage import bisect, reduce, replay
from support import planted
from support.planted import IR, SWAP_CHECK, Composite, Planted
from support.tools import parse

pytestmark = pytest.mark.each_xdsl

LOAD = [planted.PATH]
BREAKS_FOR_A_WHILE = ("BreaksFirstDivision", "MendsFirstDivision")


def names(blame):
    return [pattern.name for pattern in blame.patterns]


def changed_lines(blame):
    lines = blame.diff.splitlines()
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


@given(st.integers(1, 5000), st.data())
def test_narrowing_takes_a_logarithmic_number_of_checks(last, data):
    first_bad = data.draw(st.integers(1, last))
    start, end = sorted(data.draw(st.tuples(st.integers(1, last), st.integers(1, last))))
    asked = []

    def is_bad(moment):
        asked.append(moment)
        return None if start <= moment < end else moment >= first_bad

    good, bad = narrow(range(last + 1), is_bad)
    is_hidden = start < end and start <= first_bad <= end
    assert (good, bad) == ((start - 1, end) if is_hidden else (first_bad - 1, first_bad))
    assert len(asked) <= 3 * math.log2(last + 1) + 16
    assert len(set(asked)) == len(asked)


@pytest.mark.parametrize("anchor", ["{}", "func.func({})"])
def test_bisect_names_the_rewrite_and_keeps_the_steps_reproducer(anchor, here):
    step = anchor.format("planted{faults={Swaps}}")
    make_reproducer(["dce", Planted(("Swaps",)), "cse"], parse(IR)[1], "r.mlir")
    Path("r.mlir").write_text(Path("r.mlir").read_text().replace("planted{faults={Swaps}}", step))
    found = bisect("r.mlir", "out.mlir", check=SWAP_CHECK, load=LOAD)
    [pattern] = found.blame.patterns
    assert "Swaps on arith.subi in @second" in found.blame.summary
    file, line = pattern.source.split(":")
    assert Path(planted.PATH).read_text().splitlines()[int(line) - 2].startswith("class Swaps(")
    assert file.endswith("planted.py")
    assert changed_lines(found.blame) == [
        "-%b = arith.subi %x, %y : i32",
        "+%b = arith.subi %y, %x : i32",
    ]
    assert str(read_reproducer("out.mlir").pipeline) == f"builtin.module({step})"


@pytest.mark.parametrize(
    ("pass_", "patterns", "words"),
    [
        (Planted(("SwapsQuietly", "MarksSubtraction")), ["SwapsQuietly"], "without telling"),
        (Planted(("WalksInside",)), ["Swaps"], "Swaps on arith.subi"),
        (Composite(), [], "outside any pattern"),
    ],
)
def test_bisect_blames_only_what_made_the_change(pass_, patterns, words, record):
    blame = bisect(record(pass_, IR), "out.mlir", check=SWAP_CHECK, load=LOAD).blame
    assert names(blame) == patterns
    assert words in blame.summary
    assert len(changed_lines(blame)) == 2


def test_bisect_gives_a_range_if_the_ir_is_invalid_around_the_rewrite(record):
    path = record(Planted(("Swaps", *BREAKS_FOR_A_WHILE)), IR)
    blame = bisect(path, "out.mlir", check=f"cat >> seen; {SWAP_CHECK}", load=LOAD).blame
    assert {"Swaps", *BREAKS_FOR_A_WHILE} <= set(names(blame))
    assert blame.summary.startswith("one of numbers {} to {} of".format(*blame.rewrites))
    divisions = [line for line in Path("seen").read_text().splitlines() if "divui" in line]
    assert divisions
    assert not any("i64" in line or "%0" in line for line in divisions)


@pytest.mark.parametrize("others", [(), BREAKS_FOR_A_WHILE, ("CopiesBrokenOps",)])
def test_replay_names_the_rewrite_that_brought_in_the_final_error(others, record):
    result = replay(record(["dce", Planted(("BreaksLastDivision", *others))], IR), load=LOAD)
    assert (result.verdict, result.observed.kind) == ("same", "verify")
    assert names(result.blame) == ["BreaksLastDivision"]
    assert "+%0 = arith.constant 7 : i64" in changed_lines(result.blame)
    assert "BreaksLastDivision (" in str(result)


def test_invalid_ir_from_a_pass_with_no_patterns_is_blamed_on_none(record):
    blame = replay(record("test-pass-create-invalid-ir")).blame
    assert (blame.patterns, blame.rewrites) == ((), None)
    assert "outside any pattern" in blame.summary


@pytest.mark.slow
def test_reduce_names_it_too(record):
    result = reduce(record(Planted(("BreaksLastDivision",)), IR), "out.mlir", load=LOAD)
    assert result.ops <= 4
    assert names(result.blame) == ["BreaksLastDivision"]
