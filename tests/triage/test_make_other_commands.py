"""`repro make` on commands that are more, or other, than mlir-opt with some passes."""

import shlex
from pathlib import Path

import pytest

from repro import ReproError
from repro.reproducer.reading import read_file
from repro.triage import make, reduce, replay
from support.mlir_cases import ENDLESS, FINE, STUCK, reproducer, script
from support.tools import BIN, FUNCTIONS, run

pytestmark = pytest.mark.usefixtures("here")

UNROLL = "--pass-pipeline=builtin.module(func.func(affine-loop-unroll))"


def made(program, ir, *flags, **options):
    Path("in.mlir").write_text(ir)
    return make([program, "in.mlir", *flags], "out.mlir", **options)


@pytest.fixture
def compiler(mlir_opt):
    """mlir-opt with a fixed pipeline, and an opt tool beside it."""
    script(f'exec {mlir_opt} "$@"', "bin/acme-opt")
    passes = "builtin.module(cse,canonicalize,func.func(affine-loop-unroll))"
    listing = f'[ "$1" = --help ] && {{ {mlir_opt} --help | grep -e -crash-reproducer; exit; }}'
    return script(f"{listing}\n{mlir_opt} '--pass-pipeline={passes}' \"$@\"", "bin/acme-compile")


@pytest.mark.slow
def test_a_compiler_gives_its_local_reproducer_and_the_tool_for_it(compiler):
    result = made(compiler, STUCK, "-o", "program")
    assert [step.name for step in result.pipeline.steps] == ["affine-loop-unroll"]
    assert (result.failure.type, Path("program").exists()) == ("SIGFPE", False)
    tool = compiler.with_name("acme-opt")
    assert f"repro reduce --tool={tool} out.mlir" in str(result)
    assert replay("out.mlir", tool=tool).verdict == "same"


@pytest.mark.slow
def test_a_compiler_that_hangs(compiler):
    failure = made(compiler, ENDLESS, timeout=1).failure
    assert (failure.kind, failure.pass_name) == ("timeout", "canonicalize")


@pytest.mark.slow
def test_the_signal_that_stops_a_hang_is_not_reported_as_the_cause(compiler):
    compiler.with_name("acme-opt").unlink()
    assert made(compiler, ENDLESS, timeout=1).failure.kind == "timeout"
    hangs_early = script(f'[ "$1" = --help ] && exec {compiler} --help\nexec sleep 60', "early")
    with pytest.raises(ReproError, match="hangs outside its passes"):
        made(hangs_early, FINE, timeout=0.2)


def test_a_compiler_that_needs_an_output_is_given_one(compiler):
    check = 'case " $* " in *" --help "* | *" -o "*) ;; *) exit 2 ;; esac'
    strict = script(f'{check}\nexec {compiler} "$@"', "bin/acme-strict")
    assert made(strict, STUCK, "-o", "program").failure.type == "SIGFPE"


def test_a_compiler_with_no_opt_tool_still_gives_the_file(compiler, caplog):
    compiler.with_name("acme-opt").unlink()
    assert made(compiler, STUCK).failure is not None
    assert "found no opt tool" in caplog.text
    assert "affine-loop-unroll" in str(read_file("out.mlir").pipeline)


@pytest.mark.parametrize(("ir", "cause"), [(FINE, "command succeeds"), ("}", "outside its passes")])
def test_a_compiler_in_which_no_pass_fails(ir, cause, compiler):
    with pytest.raises(ReproError, match=cause):
        made(compiler, ir)
    assert not Path("out.mlir").exists()


def test_a_program_of_another_kind_is_said_to_be_so(llvm_bin):
    with pytest.raises(ReproError, match="is no opt tool"):
        made(llvm_bin / "mlir-translate", "module {}", "--mlir-to-llvmir")


@pytest.mark.slow
@pytest.mark.parametrize("program", ["xdsl-opt", "repro-opt"])
def test_an_xdsl_tool(program):
    result = made(BIN / program, FUNCTIONS, "-p", "cse,test-pass-failure", "-o", "result")
    assert (result.failure.pass_name, result.failure.step) == ("test-pass-failure", 1)
    assert (replay("out.mlir").verdict, Path("result").exists()) == ("same", False)


@pytest.mark.slow
def test_an_xdsl_tool_in_which_no_pass_fails():
    assert str(made(BIN / "xdsl-opt", FUNCTIONS, "-p", "cse").pipeline) == "builtin.module(cse)"
    with pytest.raises(ReproError, match=r"(?s)outside its passes.*no\.such"):
        made(BIN / "xdsl-opt", '"no.such"() : () -> ()', "-p", "cse")


def test_response_files_are_read_also_within_each_other(mlir_opt):
    Path("outer").write_text("--verify-each\n@inner")
    Path("inner").write_text(f"'{UNROLL}'")
    assert made(mlir_opt, STUCK, "@outer").failure.pass_name == "affine-loop-unroll"
    Path("inner").write_text("@outer")
    with pytest.raises(ReproError, match="names itself"):
        made(mlir_opt, STUCK, "@outer")


@pytest.mark.parametrize(
    "flags",
    [
        ["--no-implicit-module", "--pass-pipeline=func.func(affine-loop-unroll)"],
        ["--verify-roundtrip", UNROLL],
    ],
)
def test_flags_that_change_how_the_ir_is_read(flags, mlir_opt, caplog):
    assert made(mlir_opt, STUCK, *flags).failure.pass_name == "affine-loop-unroll"
    assert not caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("keeps_the_op", [False, True])
def test_a_run_line_allows_unregistered_ops_only_if_there_are_any(keeps_the_op, mlir_opt):
    ir = STUCK.replace("gpu.barrier", '"other.op"() : () -> ()')
    path, test = reproducer(ir, "func.func(affine-loop-unroll)"), "grep -q other.op"
    reduce(path, "test.mlir", tool=mlir_opt, as_test=True, test=test if keeps_the_op else None)
    text = Path("test.mlir").read_text()
    assert ("--allow-unregistered-dialect" in text) == ("other.op" in text) == keeps_the_op


@pytest.mark.slow
def test_run_points_to_make_for_an_opt_tool(mlir_opt):
    Path("in.mlir").write_text(STUCK)
    said = run("repro", "run", "--", mlir_opt, "in.mlir", UNROLL).stderr
    assert "failed in 'affine-loop-unroll'" in run(*shlex.split(said.splitlines()[-1])).stdout
    assert "repro make" not in run("repro", "run", "--", "false").stderr
