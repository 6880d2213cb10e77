"""`--tool`, with the real mlir-opt."""

import subprocess

import pytest

from repro import ReproError, read_reproducer
from repro.triage import reduce, replay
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
