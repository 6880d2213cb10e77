"""Reductions of what does not happen in the same way each time, or changes as the IR shrinks."""

import os
from pathlib import Path

import pytest

from repro import read_reproducer
from repro.triage import reduce
from support import passes
from support.mlir_cases import FINE, STUCK, reproducer, script
from support.tools import FUNCTIONS, run

MOODY = """
import os
from dataclasses import dataclass
from xdsl.passes import ModulePass

@dataclass(frozen=True)
class Moody(ModulePass):
    name = "moody"

    def apply(self, ctx, op):
        names = [each.name for each in op.walk()]
        with open("runs", "ab", buffering=0) as stream:
            stream.write(b".")
            runs = stream.tell()
        if "arith.subi" in names and (message := {}):
            raise ValueError(message)
"""

WITH_A_SCRATCH_FILE = """
import os, time
from pathlib import Path
from xdsl.passes import ModulePass

class Scratch(ModulePass):
    name = "scratch"

    def apply(self, ctx, op):
        Path("scratch.txt").write_text(str(os.getpid()))
        time.sleep(0.1)
        if Path("scratch.txt").read_text() != str(os.getpid()):
            raise OSError("another run has written the file")
        if any(each.name == "arith.subi" for each in op.walk()):
            raise ValueError("the real bug")
"""


def count_run():
    with open("runs", "a") as stream:
        stream.write(".")
    return os.path.getsize("runs")


def names_in(module):
    return [op.name for op in module.walk()]


def names_left():
    return names_in(read_reproducer("out.mlir").load()[1])


@pytest.fixture
def reduce_moody(here):
    """Records and reduces a pass that, given an `arith.subi`, raises the value of `message`."""

    def record_and_reduce(message, jobs="-j1"):
        Path("moody.py").write_text(MOODY.format(message))
        flags = ["--load=moody.py", "-p", "moody", "--crash-reproducer=r.mlir"]
        run("repro-opt", *flags, stdin=FUNCTIONS)
        return run("repro", "reduce", "r.mlir", "-o", "out.mlir", jobs, "--load=moody.py")

    return record_and_reduce


@pytest.mark.parametrize("period", [2, 7])
@pytest.mark.slow
def test_a_test_that_comes_to_hold_by_chance_keeps_what_made_it_steady(period, record, caplog):
    def test(module):
        names = names_in(module)
        return "arith.subi" in names and ("arith.muli" in names or count_run() % period)

    reduce(record("cse"), "out.mlir", test=test)
    assert {"arith.subi", "arith.muli"} <= set(names_left())
    assert "arith.addi" not in names_left()
    assert "Went back to" in caplog.text


@pytest.mark.slow
def test_a_test_that_was_never_steady_is_reported(record, caplog):
    def test(module):
        return "arith.subi" in names_in(module) and count_run() % 15

    reduce(record("cse"), "out.mlir", test=test)
    assert "and so does the input" in caplog.text


def lapsing_once(shown):
    """A test that wants an `arith.subi`, and objects to the first run that confirms the result."""

    def test(module):
        is_confirming = any("confirming" in line for line in shown)
        return "arith.subi" in names_in(module) and not (is_confirming and count_run() == 1)

    return test


@pytest.mark.slow
def test_a_single_lapse_of_the_result_is_reported(record, caplog):
    shown = []
    reduce(record("cse"), "out.mlir", test=lapsing_once(shown), on_progress=shown.append)
    assert "but on one before them" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("activity", "warning"), [("confirming", "by chance"), ("always holds", "now and then")]
)
def test_an_interrupt_does_not_hide_that_a_result_is_in_doubt(activity, warning, record, caplog):
    shown = []

    def interrupt(line):
        shown.append(line)
        if activity in line:
            raise KeyboardInterrupt

    result = reduce(record("cse"), "out.mlir", test=lapsing_once(shown), on_progress=interrupt)
    assert (result.stopped, warning in caplog.text) == ("interrupt", True)
    assert "arith.subi" in names_left()


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_a_failure_that_comes_to_be_chance_goes_back(jobs, reduce_moody):
    result = reduce_moody('("arith.muli" in names or runs % 2) and "no room"', jobs)
    assert (result.returncode, "Went back to" in result.stderr) == (0, True)
    assert "arith.muli" in names_left()


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_a_pass_that_words_its_error_in_several_ways_reduces(jobs, reduce_moody):
    result = reduce_moody('["no room", "no time", "no way"][runs % 3]', jobs)
    assert result.returncode == 0, result.stderr
    assert "one job" not in result.stderr
    assert all(f"ValueError: no {word}" in result.stderr for word in ("room", "time", "way"))
    assert len(names_left()) == 4


@pytest.mark.slow
def test_runs_that_disturb_each_other_keep_the_bug_and_give_the_result_of_one_job(here):
    Path("scratch.py").write_text(WITH_A_SCRATCH_FILE)
    load = "--load=scratch.py"
    run("repro-opt", load, "-p", "scratch", "--crash-reproducer=r.mlir", stdin=FUNCTIONS)
    alone = run("repro", "reduce", "r.mlir", load, "-o", "-", "-j1")
    together = run("repro", "reduce", "r.mlir", load, "-o", "-", "-j2")
    assert "the real bug" in alone.stdout
    assert together.stdout == alone.stdout
    assert "going on with one job" in together.stderr
    assert "All these count" not in together.stderr


@pytest.mark.slow
def test_the_input_is_repeated_with_all_that_xdsl_adds_to_an_error(record, caplog):
    def test(module):
        with pytest.raises(ValueError, match="no room") as raised:
            module.emit_error("look here", ValueError("no room"))
        return "look here" in raised.exconly() and "arith.subi" in names_in(module)

    reduce(record("cse"), "out.mlir", test=test)
    assert not caplog.text


@pytest.mark.slow
def test_the_detail_of_an_error_is_kept_and_a_change_of_words_is_shown(reduce_moody):
    detail = '("two products" if "arith.muli" in names else "one difference")'
    result = reduce_moody(f'"refused:\\n" + {detail} + f" among {{len(names)}} ops"')
    assert "arith.muli" in names_left()
    assert "two products among 11 ops" in result.stderr
    assert f"two products among {len(names_left())} ops" in result.stderr


@pytest.mark.slow
def test_a_steady_error_is_confirmed_in_few_runs_and_in_silence(record, caplog):
    shown = []
    result = reduce(record(passes.TwoBugs()), "out.mlir", on_progress=shown.append)
    before = next(line for line in shown if "confirming" in line)
    assert f"after {result.tries - 2} tries" in before
    assert not caplog.text


@pytest.mark.slow
def test_a_crash_of_a_tool_stays_at_its_site(mlir_opt, here):
    # Without @fine the tool still crashes, but at other addresses.
    tool = script(
        f'cat >in.$$; {mlir_opt} "$@" <in.$$ 2>said.$$; status=$?\n'
        r"grep -q negf in.$$ || sed -i -E 's/(0x0000[0-9a-f]{9})[0-9a-f]{3}/\1abc/' said.$$"
        "\ncat said.$$ >&2; exit $status"
    )
    reduce(reproducer(FINE + STUCK, "func.func(affine-loop-unroll)"), "out.mlir", tool=tool)
    assert "negf" in Path("out.mlir").read_text()


@pytest.mark.slow
def test_a_crash_whose_site_wanders_reduces(mlir_opt, here, caplog):
    tool = script(
        f'{mlir_opt} "$@" 2>said.$$; status=$?; at=$(printf %03x $(($$ % 4096)))\n'
        r'sed -E "s/(0x0000[0-9a-f]{9})[0-9a-f]{3}/\1$at/" said.$$ >&2; exit $status'
    )
    reduce(reproducer(FINE + STUCK, "func.func(affine-loop-unroll)"), "out.mlir", tool=tool)
    assert "negf" not in Path("out.mlir").read_text()
    assert "the place in the code varies" in caplog.text
