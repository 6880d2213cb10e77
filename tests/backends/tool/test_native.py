"""Wrong code from the real mlir-opt 22, found by running it with the real mlir-runner."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from repro import ReproError
from repro.backends.attempt import attempt
from repro.backends.tool.native import NativeRunner
from repro.backends.tool.program import Program
from repro.ir.text.model import IRText
from repro.triage import bisect, make, reduce, replay, show, triage
from support.mlir_cases import script
from support.tools import run

LICM = "--affine-loop-invariant-code-motion"
EXPAND = "--math-expand-ops"
PRINT_CEILING = """\
  %x = arith.constant -0.5 : f64
  %up = func.call @ceiling(%x) : (f64) -> f64
  vector.print %up : f64
"""
CEILING = """\
func.func @ceiling(%x: f64) -> f64 {
  %up = math.ceil %x : f64
  return %up : f64
}
"""
"""math-expand-ops loses the sign of a zero result."""


def program(body, rest=CEILING):
    return f"{rest}func.func @main() {{\n{body}  return\n}}\n"


def never_stores(then):
    """The pass LICM hoists the store, though the loop never runs. `%n` is then 0, and not 3."""
    body = """\
  %cell = memref.alloca() : memref<index>
  %three = arith.constant 3 : index
  %zero = arith.constant 0 : index
  memref.store %three, %cell[] : memref<index>
  affine.for %i = 0 to 0 {
    affine.store %zero, %cell[] : memref<index>
  }
  %n = memref.load %cell[] : memref<index>
"""
    return program(body + then, "")


@pytest.fixture
def made(mlir_opt, here):
    def made(ir, *flags, tool=mlir_opt, **options):
        Path("in.mlir").write_text(ir)
        return make([tool, "in.mlir", *flags], "r.mlir", verify_results=True, **options)

    return made


@pytest.fixture
def runner_command(mlir_opt):
    library = next((mlir_opt.parents[1] / "lib").glob("libmlir_c_runner_utils.*"))
    return f"{mlir_opt.with_name('mlir-runner')} --entry-point-result=void --shared-libs={library}"


def printed_command(result, label):
    [line] = [line for line in str(result).splitlines() if line.startswith(f"  {label}:")]
    return shlex.split(line.partition(":")[2])


@pytest.mark.slow
def test_the_pass_is_named_and_a_stored_file_needs_trust(made, mlir_opt):
    result = made(program(PRINT_CEILING), "--cse", EXPAND, "--symbol-dce")
    assert str(result).startswith("pass 'math-expand-ops' (step 2 of 3) changed what @main prints")
    facts = result.failure.miscompile
    assert (result.failure.kind, facts.before, facts.after) == ("miscompile", "-0", "0")
    with pytest.raises(ReproError, match=r"natively\n.*--trust"):
        replay("r.mlir", tool=mlir_opt)
    with pytest.raises(ReproError, match=r"name it with --tool.*--trust"):
        replay("r.mlir", trust=True)
    assert replay("r.mlir", tool=mlir_opt, trust=True).verdict == "same"
    Path("r.mlir").write_text(Path("r.mlir").read_text().replace("-0.5", "-1.5"))
    assert replay("r.mlir", tool=mlir_opt, trust=True).verdict == "succeeds"


@pytest.mark.slow
def test_a_pipe_is_one_pipeline_and_its_end_is_the_runner(mlir_opt, runner_command, here):
    Path("a|b.mlir").write_text(program(PRINT_CEILING))
    pipe = f"{mlir_opt} 'a|b.mlir' --cse |\n {mlir_opt} {EXPAND} --convert-to-llvm \\\n | "
    said = run("repro", "make", "-o", "r.mlir", "--verify-results", "--", pipe + runner_command)
    assert "pass 'math-expand-ops' (step 2 of 3)" in said.stdout
    words = printed_command(said.stdout, "bisect")
    assert f"--runner={runner_command}" in words
    assert "on math.ceil" in run(*words).stdout
    assert (
        run(*printed_command(show("r.step.mlir").replace("\n", "\n  "), "replay")).returncode == 1
    )
    [group] = triage(here, tool=mlir_opt, runner=runner_command, trust=True).groups
    assert group.signature == "math-expand-ops:miscompile:WrongResult"


def test_a_pipe_without_the_flag_runs_no_runner(mlir_opt, here, caplog):
    Path("in.mlir").write_text(program(PRINT_CEILING))
    result = make(f"{mlir_opt} in.mlir --cse | {mlir_opt} --inline | touch ran", "r.mlir")
    assert [step.name for step in result.pipeline.steps] == ["cse", "inline"]
    assert ("--verify-results" in caplog.text, Path("ran").exists()) == (True, False)
    with pytest.raises(ReproError, match="only the first call"):
        make(f"{mlir_opt} in.mlir | {mlir_opt} in.mlir", "r.mlir")


def test_a_runner_gets_the_ir_as_it_is_and_the_file_never_chooses_it(made, mlir_opt):
    runner = "touch ran; grep -c math.ceil; true"
    facts = made(program(PRINT_CEILING), EXPAND, runner=runner).failure.miscompile
    assert (facts.before, facts.after) == ("1", "0")
    Path("ran").unlink()
    assert runner in "".join(replay("r.mlir", tool=mlir_opt, trust=True).notes)
    assert not Path("ran").exists()


def test_a_stage_that_cannot_be_run_is_stepped_over(made, mlir_opt):
    runner = "grep -o 'math.ceil\\|llvm.fptosi'"
    result = made(program(PRINT_CEILING), EXPAND, "--convert-arith-to-llvm", runner=runner)
    assert str(result).startswith("one of steps 1 to 2 of 2")
    with pytest.raises(ReproError, match=r"cannot tell.*after step 2 cannot be run"):
        replay("r.mlir", tool=mlir_opt, runner="grep -o math.ceil", trust=True)


@pytest.mark.parametrize(
    "runner",
    ["grep -o math.ceil | cat", "grep -o math.ceil || exit 255"],
    ids=["early in a pipe", "with a status that is no signal's"],
)
def test_a_runner_that_fails_is_no_miscompile(runner, made):
    result = made(program(PRINT_CEILING), EXPAND, runner=runner)
    assert (result.failure, "after step 1 cannot be run" in str(result)) == (None, True)


def test_a_pipe_that_stops_reading_has_not_crashed(made):
    assert made(program(PRINT_CEILING), EXPAND, runner="yes | head -1").failure is None


def test_the_limit_on_output_is_the_same_for_the_input(made):
    with pytest.raises(ReproError, match="when the input runs, it meets the limit"):
        made(program(PRINT_CEILING), EXPAND, runner="head -c 40000000 /dev/zero")


def test_a_pass_that_also_lowers_the_input_is_not_cleared(made):
    assert "a bug in lower-affine may not show" in str(
        made(program(PRINT_CEILING), "--lower-affine")
    )


def test_tensors_are_lowered_and_addresses_are_ignored(made):
    body = """\
  %a = "tosa.const"() <{values = dense<[1.0, 2.0]> : tensor<2xf32>}> : () -> tensor<2xf32>
  %b = tosa.add %a, %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %c = tensor.cast %b : tensor<2xf32> to tensor<*xf32>
  call @printMemrefF32(%c) : (tensor<*xf32>) -> ()
"""
    ir = program(body, "func.func private @printMemrefF32(tensor<*xf32>)\n")
    result = made(ir, "--canonicalize")
    assert (result.failure, "prints the same throughout" in str(result)) == (None, True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%m = memref.alloca() : memref<4xi32>\n%i = arith.constant 3 : index\n", "fresh memory"),
        ("%m = memref.alloc() : memref<4xi32>\n%i = arith.constant 4 : index\n", "runtime checks"),
    ],
    ids=["unset", "out of bounds"],
)
def test_an_undefined_input_is_no_miscompile(body, cause, made):
    body += "%v = memref.load %m[%i] : memref<4xi32>\nvector.print %v : i32\n"
    with pytest.raises(ReproError, match=f"(?s)the input is undefined.*{cause}"):
        made(program(body + PRINT_CEILING), EXPAND)


def test_an_input_with_no_main_is_refused(made):
    with pytest.raises(ReproError, match="no function @main"):
        made(CEILING, EXPAND)


@pytest.mark.parametrize(
    ("then", "effect"),
    [
        ('%ok = arith.cmpi ne, %n, %zero : index\ncf.assert %ok, "zero"\n', "Undefined"),
        pytest.param(
            "scf.for %j = %zero to %three step %n { vector.print %j : index }\n",
            "Endless",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["crash", "hang"],
)
@pytest.mark.slow
def test_a_program_that_dies_or_never_ends_after_the_pass(then, effect, made):
    assert made(never_stores(then), LICM).failure.type == effect


@pytest.mark.slow
def test_an_endless_input_meets_the_time_limit(made):
    with pytest.raises(ReproError, match="time ran out before @main had ended"):
        made(program(PRINT_CEILING), EXPAND, runner="sleep 100", timeout=2)


def test_a_later_stage_that_sleeps_has_as_long_as_the_timeout_allows(made, monkeypatch):
    monkeypatch.setattr("repro.backends.tool.native._SLOWDOWN", 0.1)
    runner = "grep -c math.ceil || sleep 1"
    assert made(program(PRINT_CEILING), EXPAND, runner=runner).failure.type == "WrongResult"


def test_a_runner_that_sleeps_in_its_crash_handler_has_crashed(made):
    runner = "grep -c math.ceil || { echo 'Stack dump:' >&2; sleep 600 | cat; }"
    failure = made(program(PRINT_CEILING), EXPAND, runner=runner).failure
    assert (failure.type, failure.miscompile.after) == ("Undefined", "0\n(it crashes)")


def test_a_runner_that_says_where_to_report_bugs_and_waits_has_not_crashed(made):
    runner = "echo 'Please report issues to us' >&2; sleep 0.6; grep -c math.ceil || true"
    assert made(program(PRINT_CEILING), EXPAND, runner=runner).failure.type == "WrongResult"


def test_an_input_that_corrupts_the_heap_is_not_taken_for_a_hang(made):
    body = """\
  %m = memref.alloc() : memref<4xf32>
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to 300 { memref.store %one, %m[%i] : memref<4xf32> }
"""
    with pytest.raises(ReproError, match=r"when the input runs, it|the input is undefined"):
        made(program(body + PRINT_CEILING), EXPAND)


def test_a_tool_with_no_runner_beside_it(made, mlir_opt, monkeypatch):
    tool = script(f'exec {mlir_opt} "$@"')
    monkeypatch.setenv("PATH", os.defpath)
    with pytest.raises(ReproError, match="no mlir-runner beside"):
        made(program(PRINT_CEILING), EXPAND, tool=tool)


def test_a_tool_without_the_counter_stops_at_the_pass(made, mlir_opt):
    made(program(PRINT_CEILING), EXPAND)
    refuse = "echo \"Unknown command line argument '$a'\" >&2; exit 1"
    tool = script(f'for a; do case $a in *debug-counter*) {refuse};; esac; done; {mlir_opt} "$@"')
    found = bisect("r.mlir", "step.mlir", tool=tool, runner="grep -c ceil; true", trust=True)
    assert found.pass_name == "math-expand-ops"
    assert found.blame.summary.endswith("lacks --mlir-debug-counter")


def run_as_lit(path, mlir_opt):
    lines = Path(path).read_text().splitlines()
    command = " ".join(line[7:].rstrip("\\") for line in lines if line.startswith("// RUN:"))
    for name in ("mlir_runner_utils", "mlir_c_runner_utils"):
        library = next((mlir_opt.parents[1] / "lib").glob(f"lib{name}.*"))
        command = command.replace(f"%{name}", str(library))
    env = os.environ | {"PATH": f"{mlir_opt.parent}:{os.environ['PATH']}"}
    words = ["bash", "-o", "pipefail", "-c", command.replace("%s", str(path))]
    return subprocess.run(words, env=env, capture_output=True, text=True)


def test_check_lines_match_text_that_filecheck_would_act_on(mlir_opt, here):
    ir = program('  vector.print str "[[a]] {{b}} RUN: 0x7f0011223344 -nan\\n"\n', "")
    runner = NativeRunner(Program([str(mlir_opt)], trust=True), None, None)
    lines = attempt(lambda: runner.lit_lines(IRText(ir, {}))).checked().value
    test = "\n".join(["// RUN: mlir-opt %s \\", *lines, ir.replace("RUN:", "RUN\\3A")])
    Path("t.mlir").write_text(test)
    assert run_as_lit("t.mlir", mlir_opt).returncode == 0
    Path("t.mlir").write_text(test.replace('"[[a]]', '"more\\n[[a]]'))
    assert run_as_lit("t.mlir", mlir_opt).returncode == 1


@pytest.mark.slow
def test_a_reduction_stays_defined_and_gives_a_test_that_fails_until_the_fix(
    made, mlir_opt, caplog
):
    then = "  %m = arith.muli %n, %three : index\n  vector.print %m : index\n"
    made(never_stores(then), "--cse", LICM)
    result = reduce("r.mlir", "t.mlir", tool=mlir_opt, trust=True, as_test=True, jobs=2)
    text = Path("t.mlir").read_text()
    assert (len(result.pipeline), "arith.muli" in text, caplog.text) == (1, False, "")
    # Without this store the outputs would still differ, by reading memory that was never set.
    assert "memref.store" in text
    assert "CHECK: expected string not found" in run_as_lit("t.mlir", mlir_opt).stderr
    assert replay("t.mlir", tool=mlir_opt, trust=True).observed.kind == "miscompile"
    Path("t.mlir").write_text(text.replace(LICM[2:], "cse"))
    assert replay("t.mlir", tool=mlir_opt, trust=True).verdict == "succeeds"
    assert run_as_lit("t.mlir", mlir_opt).returncode == 0
