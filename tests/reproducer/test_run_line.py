"""A lit test as the input of a command, and which program `--as-test` names."""

from pathlib import Path

import pytest

from repro import ReproError
from repro.reproducer.reading import parse_reproducer
from repro.triage import reduce, replay, show, triage
from support.tools import FUNCTIONS, ROOT, run


def read(*lines, ir=FUNCTIONS):
    return parse_reproducer("".join(f"// RUN: {line}\n" for line in lines) + ir, "t.mlir")


def write(line, ir=FUNCTIONS):
    Path("t.mlir").write_text(f"// RUN: {line}\n{ir}")
    return "t.mlir"


@pytest.mark.parametrize(
    "lines",
    [
        ["xdsl-opt %s -p cse,dce"],
        ["xdsl-opt -p 'cse,dce' %s --print-op-generic 2>&1 | filecheck %s --check-prefix=A"],
        ["not env A=b my-opt --passes=cse,dce < %s > %t && filecheck %s < %t"],
        ["python -m my.opt %s \\", '  -p "cse,dce"|filecheck %s'],
        ["XDSL_ROUNDTRIP", "repro-opt %s --pass-pipeline='builtin.module(cse,dce)'"],
    ],
)
def test_the_pipeline_is_taken_from_the_run_line(lines):
    file = read(*lines)
    assert (str(file.pipeline), file.remarks, file.tool) == ("builtin.module(cse,dce)", [], [])


def test_flags_become_settings_and_what_is_left_out_is_said():
    file = read("xdsl-opt %s -p 'a{b=\"1%%|\"}' -t x86-asm --disable-verify --odd | xdsl-opt -p c")
    assert str(file.pipeline.steps[0]) == 'a{b="1%|"}'
    assert "x86-asm" in str(file.pipeline.steps[1])
    assert not file.verify_each
    assert ["several pipelines" in file.remarks[0], file.remarks[1][-5:]] == [True, "--odd"]


@pytest.mark.parametrize("other", ["xdsl-opt %s -p dce", "mlir-opt %s --canonicalize"])
@pytest.mark.parametrize(
    "first",
    [
        "xdsl-opt %s -p cse",
        "mlir-opt %s --pass-pipeline='builtin.module(cse)' | mlir-runner"
        " | FileCheck %s --allow-empty --implicit-check-not={{.}}",
    ],
)
def test_any_other_run_line_that_may_run_passes_is_said(first, other):
    assert read(first).remarks == []
    assert "several pipelines" in read(first, other).remarks[0]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("mlir-opt %s --cse", "has no pipeline"),
        ("xdsl-opt other.mlir -p cse", "has no pipeline"),
        ("xdsl-opt %s -p 'cse{'", "in its RUN line"),
        ("xdsl-opt %s -p 'cse", "cannot split its RUN line"),
        ("xdsl-opt %s -p cse --split-input-file", "several tests"),
    ],
)
def test_a_run_line_that_we_cannot_follow_is_refused(line, complaint):
    with pytest.raises(ReproError, match=complaint):
        read(line, ir=f"{FUNCTIONS}// -----\n{FUNCTIONS}")


def test_a_run_line_chooses_nothing_that_is_imported_or_run(here):
    (here / "mine.py").write_text("open('ran', 'w')")
    write("touch ran; repro-opt %s -p cse --load=mine.py --driver=mine.py:f $(touch ran)")
    assert replay("t.mlir").verdict == "succeeds"
    assert "--driver=mine.py:f --load=mine.py" in show("t.mlir")
    with pytest.raises(ReproError, match="--trust"):
        replay(write("repro-opt %s --trust -p 'mlir-opt{executable=touch arguments=ran}'"))
    with pytest.raises(ReproError, match="name it with --tool"):
        replay(write("touch %s ran --pass-pipeline='builtin.module(cse)'"))
    assert not (here / "ran").exists()


def test_triage_does_not_call_a_test_mended_if_it_ran_only_in_part(here):
    write("xdsl-opt %s -p cse\n// RUN: xdsl-opt %s -p test-pass-failure")
    found = triage(".")
    assert not found.succeeding
    assert "several pipelines" in found.unreadable[Path("t.mlir")]


def test_unregistered_ops_need_their_flag_as_in_the_test(here):
    ir = '"unknown.op"() : () -> ()'
    assert replay(write("xdsl-opt %s -p cse --allow-unregistered-dialect", ir)).exit_code == 0
    with pytest.raises(ReproError, match="unknown"):
        replay(write("xdsl-opt %s -p cse", ir))


def test_a_test_that_compares_results_still_does(here):
    load = ROOT / "tests/support/passes.py"
    assert replay(write("repro-opt %s -p miscompile"), load=load).observed is None
    result = replay(write("repro-opt %s -p miscompile --verify-results"), load=load)
    assert (result.observed.kind, result.exit_code) == ("miscompile", 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["miscompile", "test-pass-failure"])
def test_a_test_that_compares_results_reduces_however_it_fails(here, name):
    write(f"repro-opt %s -p cse,{name} --verify-results")
    result = reduce("t.mlir", "small.mlir", load=ROOT / "tests/support/passes.py")
    assert (result.failure.pass_name, len(result.pipeline)) == (name, 1)


def test_a_tools_test_runs_with_the_tool_that_the_user_names(here, mlir_opt):
    write("mlir-opt %s --pass-pipeline='builtin.module(func.func(test-pass-failure))'")
    assert replay("t.mlir", tool=mlir_opt).observed.pass_name == "test-pass-failure"


def test_a_test_for_python_bindings_names_them_as_its_tool():
    file = read("repro python:circt --driver=a.py:f %s --pass-pipeline='builtin.module(cse)'")
    assert (file.tool, file.ir.project.driver) == (["python:circt", "--driver=a.py:f"], None)


@pytest.mark.slow
def test_a_reduced_test_replays_and_reduces_again(here):
    reduce(write("xdsl-opt %s -p cse,test-pass-failure | filecheck %s"), "a.mlir", as_test=True)
    reduce("a.mlir", "b.mlir", as_test=True)
    assert (here / "a.mlir").read_text() == (here / "b.mlir").read_text()
    assert (here / "b.mlir").read_text().startswith("// RUN: xdsl-opt %s -p test-pass-failure\n")
    assert "test-pass-failure" in run("repro-opt", "--run-reproducer", "b.mlir").stderr


PATCH = """
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
CommonSubexpressionElimination.apply = lambda *_: 1 / 0
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pass_", "command"),
    [("test-pass-failure", "xdsl-opt %s -p test-pass-failure\n"), ("cse", "--load=patch.py\n")],
)
def test_a_load_stays_in_the_run_line_only_if_the_bug_needs_it(here, pass_, command):
    (here / "patch.py").write_text(PATCH)
    write(f"xdsl-opt %s -p {pass_}")
    run("repro", "reduce", "t.mlir", "--load=patch.py", "--as-test", "-o", "small.mlir", check=True)
    assert command in (here / "small.mlir").read_text()
