"""`--tool`, with the real mlir-opt."""

import shlex
import subprocess

import pytest

from repro import ReproError, read_reproducer
from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText
from repro.triage import reduce, replay, show
from support.mlir_cases import (
    ENDLESS,
    FINE,
    HARMLESS_ERROR,
    KILLS_VERIFIER,
    STUCK,
    reproducer,
    script,
)
from support.tools import run

PIPELINE = "builtin.module(cse,canonicalize,convert-scf-to-spirv,cse)"
# Much of this is beyond xDSL's parser.
SOURCE = """
#set = affine_set<(d0) : (d0 - 1 >= 0)>
func.func @other(%i: index) -> (tensor<2xf128>, !async.token) attributes {id = distinct[0]<1>} {
  %s = arith.constant sparse<[[0]], [1.0]> : tensor<2xf128>
  %t = async.execute { async.yield }
  affine.if #set(%i) { "any.thing"() {blob = dense_resource<k> : tensor<1xi8>} : () -> () }
  return %s, %t : tensor<2xf128>, !async.token
}
func.func @sum(%m: memref<64xi32>, %x: i32, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> (i32) {
    %v = memref.load %m[%i] : memref<64xi32>
    %t = arith.addi %v, %s : i32
    scf.yield %t : i32
  }
  return %r : i32
}
{-# dialect_resources: {builtin: {k: "0x010000002A"}} #-}
"""


@pytest.fixture
def crash(mlir_opt, here):
    flags = [f"--pass-pipeline={PIPELINE}", "--mlir-pass-pipeline-crash-reproducer=r.mlir"]
    command = [mlir_opt, "--allow-unregistered-dialect", *flags]
    assert subprocess.run(command, input=SOURCE, capture_output=True, text=True).returncode == 1
    return here / "r.mlir"


@pytest.mark.slow
def test_a_real_failure_is_replayed_and_reduced(crash, mlir_opt):
    first = replay(crash, tool=mlir_opt)
    assert (first.exit_code, first.recorded) == (1, None)
    assert "failed to legalize" in first.observed.message
    result = reduce(crash, "out.mlir", tool=mlir_opt, jobs=2)
    assert (str(result.pipeline), result.ops <= 8) == ("builtin.module(convert-scf-to-spirv)", True)
    assert read_reproducer("out.mlir").failure.signature == first.observed.signature
    assert replay("out.mlir", tool=mlir_opt).verdict == "same"
    assert "name it with --tool" in run("repro", "replay", "out.mlir").stderr
    assert "scf.for %" in result.path.read_text()
    real = subprocess.run(
        [mlir_opt, "--run-reproducer", "out.mlir"], capture_output=True, text=True
    )
    assert "failed to legalize" in real.stderr


@pytest.mark.slow
def test_aliases_and_blobs_stay_while_they_are_used(crash, mlir_opt):
    test = "grep -q 0x010000002A {} && grep -q 'affine.if' {}"
    text = reduce(crash, "out.mlir", tool=mlir_opt, test=test, jobs=2).path.read_text()
    assert "affine_set" in text
    assert "async" not in text
    assert replay("out.mlir", tool=mlir_opt).verdict == "succeeds"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("convert-scf-to-spirv", "no-such-pass", "does not take the pipeline"),
        ("convert-scf-to-spirv", "tosa-to-linalg", "does not take the pipeline"),
        ("arith.addi", "arith.addx", "cannot read the IR"),
        ("convert-scf-to-spirv", "snapshot-op-locations{filename=victim}", "would open 'victim'"),
        (
            "convert-scf-to-spirv",
            "inline{default-pipeline=x{to=../victim}}",
            "would open '../victim'",
        ),
    ],
)
def test_what_cannot_or_may_not_be_run(old, new, cause, crash, mlir_opt, here):
    crash.write_text(crash.read_text().replace(old, new))
    result = run("repro", "replay", crash, "--tool", mlir_opt)
    assert (result.returncode, cause in result.stderr) == (125, True)
    assert not (here / "victim").exists()


@pytest.mark.slow
def test_a_tool_that_asserts(crash, mlir_opt, here):
    (tool := here / "my-opt").write_text(
        f"""#!/bin/sh
        ir=$(cat)
        case "$* $ir" in *canonicalize*memref.load*)
          echo "my-opt: /build/$$/X.cpp:$$: void f(): Assertion \\`ok' failed." >&2; kill -ABRT $$;;
        esac
        echo "$ir" | {mlir_opt} "$@"
        """
    )
    tool.chmod(0o755)
    crash.write_text(crash.read_text().replace("convert-scf-to-spirv", "cse"))
    result = reduce(crash, "out.mlir", tool=tool, jobs=2)
    assert (result.failure.type, result.ops) == ("SIGABRT", 4)
    assert str(result.pipeline) == "builtin.module(canonicalize)"


@pytest.mark.slow
def test_real_crashes_with_no_message_are_told_apart_by_their_pass(mlir_opt, here):
    def signature(pipeline):
        ir = 'func.func @f() { "foo.bar"() ({}) : () -> () return }'
        (here / "r.mlir").write_text(f"// configuration: -pass-pipeline='{pipeline}'\n{ir}")
        return replay("r.mlir", tool=mlir_opt).observed.signature

    assert signature("inline") == signature("cse,inline") != signature("normalize-memrefs")


def test_the_tool_reports_how_long_its_passes_took(crash, mlir_opt):
    crash.write_text(crash.read_text().replace("convert-scf-to-spirv", "cse"))
    with pytest.raises(ReproError, match=r"its passes took 0\."):
        reduce(crash, "out.mlir", tool=mlir_opt, slower_than=5)


@pytest.mark.slow
def test_a_hang_names_its_pass_and_has_no_stack_of_ours(mlir_opt, here):
    result = replay(
        reproducer(ENDLESS, "symbol-dce,cse,canonicalize,cse"), tool=mlir_opt, timeout=1.5
    )
    hang = result.observed
    assert (hang.kind, hang.pass_name, hang.step, hang.traceback) == (
        "timeout",
        "canonicalize",
        2,
        "",
    )


@pytest.mark.parametrize(
    ("pipeline", "step"),
    [
        ("finalize-memref-to-llvm,func.func(affine-loop-unroll)", 1),
        ("func.func(cse,affine-loop-unroll,cse,affine-loop-unroll)", 1),
        ("tosa-to-linalg-pipeline,gpu.module(cse),func.func(affine-loop-unroll)", 2),
    ],
)
def test_a_silent_crash_is_put_down_to_its_step(pipeline, step, mlir_opt, here):
    failure = replay(reproducer(HARMLESS_ERROR + STUCK, pipeline), tool=mlir_opt).observed
    assert (failure.pass_name, failure.step, failure.message) == ("affine-loop-unroll", step, "")


@pytest.mark.slow
def test_the_file_records_the_tool_but_never_chooses_it(mlir_opt, here):
    tool = script(f'echo "$1" >> calls; exec {mlir_opt} "$@"', "my tools/vendor-opt")
    path = reproducer(STUCK, "func.func(affine-loop-unroll),vendor-only,cse")
    result = reduce(path, "out.mlir", tool=f"{tool} --mlir-print-local-scope --verify-region-info")
    assert str(result.pipeline) == "builtin.module(func.func(affine-loop-unroll))"
    shown = show("out.mlir")
    assert "vendor-opt' --mlir-print-local-scope --verify-region-info (" in shown
    assert "version 22" in shown
    *_, flag, name = shlex.split(shown.partition("replay:")[2].partition("\n")[0])
    assert replay(name, tool=flag.removeprefix("--tool=")).notes == ()
    (here / "calls").unlink()
    with pytest.raises(ReproError, match="vendor-opt"):
        replay("out.mlir")
    other = replay("out.mlir", tool=mlir_opt)
    assert (other.verdict, "flags that --tool lacks" in other.notes[0]) == ("same", True)
    assert not (here / "calls").exists()


def test_a_pass_that_the_tool_lacks_matters_unless_an_earlier_one_fails(mlir_opt, here):
    pipeline = "func.func(affine-loop-unroll),cse{vendor=1},cse"
    [note] = replay(reproducer(STUCK, pipeline), tool=mlir_opt).notes
    assert "left out 2 steps" in note
    with pytest.raises(ReproError, match="The passes before that one succeed"):
        replay(reproducer(FINE, pipeline), tool=mlir_opt)


@pytest.mark.slow
def test_only_the_flags_that_a_tool_takes_are_passed(mlir_opt, here):
    rename = "s/--allow-unregistered-dialect/&-no/; s/--mlir-print-skip-regions/&-no/"
    picky = script(f"""exec {mlir_opt} $(echo "$@" | sed '{rename}')""")
    assert replay(reproducer(FINE, "cse"), tool=picky).verdict == "succeeds"
    failure = replay(reproducer(STUCK, "cse,func.func(affine-loop-unroll)"), tool=picky).observed
    assert failure.step == 1
    other = script(
        'case "$*" in *timing*) echo "Unknown option: --mlir-timing" >&2; exit 2;; esac\n'
        f'exec {mlir_opt} "$@"',
        "other-opt",
    )
    assert replay(reproducer(FINE, "cse"), tool=other).verdict == "succeeds"
    for tool in (f"{mlir_opt} --no-such-flag", f"{mlir_opt} --cse"):
        with pytest.raises(ReproError, match="does not take"):
            replay("r.mlir", tool=tool)


@pytest.mark.slow
def test_a_failure_that_needs_threads(mlir_opt, here):
    racy = script(
        'case "$*" in *disable-threading*) ;; *pass-pipeline*) kill -SEGV $$ ;; esac\n'
        f'exec {mlir_opt} "$@"'
    )
    assert replay(reproducer(FINE, "cse"), tool=racy).verdict == "succeeds"
    [note] = replay(reproducer("module {}", "cse", threads=True), tool=racy).notes
    assert "only with threads" in note
    assert "disable_threading: false" in reduce("r.mlir", "out.mlir", tool=racy).path.read_text()


@pytest.mark.slow
def test_a_crash_in_the_verifier_is_reduced(mlir_opt, here):
    result = reduce(reproducer(FINE + KILLS_VERIFIER, "cse"), "out.mlir", tool=mlir_opt)
    text = result.path.read_text()
    assert ("gpu.launch" in text, "negf" in text) == (True, False)
    assert "failed while reading the IR" in show("out.mlir")


def test_a_crash_in_the_parser_is_reduced_by_lines_and_runs_no_pass(mlir_opt, here):
    tool = script(
        'echo "$*" >> calls; ir=$(cat)\ncase "$ir" in *"step 0"*) kill -SEGV $$;; esac\n'
        f'echo "$ir" | {mlir_opt} "$@"'
    )
    result = reduce(reproducer(FINE + STUCK, "cse"), "out.mlir", tool=tool, jobs=2)
    ir = result.path.read_text().partition("{-#")[0]
    assert ("step 0" in ir, "@fine" in ir, "return" in ir) == (True, False, False)
    assert "pass-pipeline" not in (here / "calls").read_text()


def test_bytecode_is_printed_by_the_tool(mlir_opt, here):
    path = reproducer(STUCK, "func.func(affine-loop-unroll)")
    subprocess.run([mlir_opt, path, "--emit-bytecode", "-o", "r.mlirbc"], check=True)
    assert replay("r.mlirbc", tool=mlir_opt).observed.pass_name == "affine-loop-unroll"


def test_properties_of_any_kind_and_aliases_that_span_lines():
    ir = (
        '#a = #x.y<1,\n  #b = 2>\n#unused = #x.y<\n>\n"builtin.module"() ({\n'
        '  "a.b"() <[1, "}>"]> {k = #a} : () -> ()\n}) : () -> ()\n'
    )
    text = OpaqueText(IRText(ir))
    written = text.write(Snapshot(text.module)).text
    assert written.startswith("#a = #x.y<1,\n  #b = 2>\nbuiltin.module")
    assert '"a.b"() <[1, "}>"]> {k = #a}' in written
