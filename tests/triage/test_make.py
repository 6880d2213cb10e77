"""`repro make`, with the real mlir-opt."""

import subprocess

import pytest

from repro import ReproError
from repro.triage import make, replay, show
from support.mlir_cases import ENDLESS, FINE, KILLS_VERIFIER, STUCK, reproducer, script
from support.tools import run

UNROLL = "--pass-pipeline=builtin.module(func.func(affine-loop-unroll))"


@pytest.fixture
def made(mlir_opt, here):
    def made(ir, *flags, tool=mlir_opt, **options):
        (here / "in.mlir").write_text(ir)
        return make([tool, "in.mlir", *flags], "out.mlir", **options)

    return made


def test_flags_become_the_pipeline_the_settings_and_the_tool(made, mlir_opt, here):
    flags = ["--cse", "-o", "result", "--affine-loop-tile=tile-size=2", "--verify-each=0"]
    flags += ["--mlir-timing", "--mlir-print-op-generic", "--mlir-debug-counter", "x-skip=1"]
    result = made(FINE, *flags)
    assert (result.failure, (here / "result").exists()) == (None, False)
    assert str(result.pipeline).startswith("builtin.module(cse,func.func(affine-loop-tile{")
    assert "tile-size=2" in str(result.pipeline)
    text = result.path.read_text()
    assert text.startswith(FINE)
    assert "verify_each: false" in text
    assert "mlir-opt --mlir-debug-counter=x-skip=1 (" in show("out.mlir")
    subprocess.run([mlir_opt, "--run-reproducer", "out.mlir", "-o", "result"], check=True)
    with pytest.raises(ReproError, match="name it with --tool"):
        replay("out.mlir")


@pytest.mark.parametrize(
    ("ir", "flags", "says"),
    [
        (STUCK, [UNROLL], "failed in 'affine-loop-unroll'"),
        (FINE, ["--cse", "--transform-interpreter"], "could not find a nested named sequence"),
        (KILLS_VERIFIER, [], "failed while reading the IR"),
        ('"no.such"() : () -> ()', ["--cse"], "unregistered dialect"),
        (f"{FINE}// -----\n{STUCK}// -----\n{FINE}", [UNROLL, "--split-input-file"], "SIGFPE"),
    ],
    ids=["crash", "error", "verifier", "parser", "chunks"],
)
def test_a_failure_replays_as_recorded(ir, flags, says, made, mlir_opt, caplog):
    assert says in str(made(ir, *flags))
    assert "does not do what the command does" not in caplog.text
    result = replay("out.mlir", tool=mlir_opt)
    assert (result.verdict, result.recorded.kind) == ("same", "tool")


def test_a_hang(made):
    failure = made(ENDLESS, "--cse", "--canonicalize", timeout=1).failure
    assert (failure.kind, failure.pass_name) == ("timeout", "canonicalize")
    assert 'timeout: "1' in show("out.mlir", format="markdown")


def test_a_flag_for_the_output_is_kept_if_the_failure_needs_it(made, mlir_opt):
    tool = script(f'case "$*" in *emit-bytecode*) kill -SEGV $$;; esac; exec {mlir_opt} "$@"')
    result = made(FINE, "--cse", "--emit-bytecode", tool=tool)
    assert (result.failure.type, "my-opt --emit-bytecode" in str(result)) == ("SIGSEGV", True)


def test_a_file_that_does_something_else_is_warned_of(made, mlir_opt, caplog):
    tool = script(f'case "$*" in --cse*) exit 3;; esac; exec {mlir_opt} "$@"')
    made(FINE, "--cse", tool=tool)
    assert "the command fails with exit status 3, and the file succeeds" in caplog.text


def test_the_command_takes_standard_input_and_a_reproducer(mlir_opt, here):
    text = reproducer(STUCK, "func.func(affine-loop-unroll)").read_text()
    result = run("repro", "make", "-o", "out.mlir", "--", mlir_opt, "--run-reproducer", stdin=text)
    assert result.returncode == 0
    assert "failed in 'affine-loop-unroll'" in result.stdout
    assert (here / "out.mlir").read_text().count("mlir_reproducer") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--no-such-pass"], "does not take its command line"), (["b.mlir"], "which of")],
)
def test_a_bad_command_line_gives_no_file(flags, cause, made, here):
    with pytest.raises(ReproError, match=cause):
        made(FINE, *flags)
    assert not (here / "out.mlir").exists()


def test_plain_ir_is_pointed_to_it(here):
    (here / "in.mlir").write_text(FINE)
    with pytest.raises(ReproError, match="repro make -o FILE"):
        replay("in.mlir")
