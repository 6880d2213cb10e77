"""Logs of --mlir-print-ir-before-all, from the real mlir-opt."""

import re
import subprocess

import pytest

from repro import ReproError, read_reproducer
from repro.triage import extract, replay, show
from support.logs import prefixed
from support.mlir_cases import FINE, STUCK, newer_headers

DUMPS = ["--mlir-print-ir-before-all", "--mlir-disable-threading"]
UNROLL = "func.func(cse,affine-loop-unroll{unroll-factor=3})"


@pytest.fixture
def log(mlir_opt, here, monkeypatch):
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")

    def log(ir, pipeline, *flags):
        command = [mlir_opt, f"--pass-pipeline=builtin.module({pipeline})", *flags]
        return subprocess.run(command, input=ir, capture_output=True, text=True).stderr

    return log


def extracted(text, here):
    (here / "log").write_text(text)
    [path] = extract("log", "out.mlir")
    return str(read_reproducer(path).pipeline)[len("builtin.module(") : -1], path.read_text()


@pytest.mark.parametrize(
    "flags", [[], ["--mlir-print-ir-module-scope", "--mlir-print-ir-after-all"]]
)
def test_the_pass_that_crashed_and_its_input(flags, log, mlir_opt, here, caplog):
    said = log(FINE + STUCK, f"symbol-dce,{UNROLL}", *DUMPS, *flags)
    pipeline, text = extracted(prefixed(said, lambda n: f"10:00:{n:02} | "), here)
    assert pipeline == "func.func(affine-loop-unroll{unroll-factor=3})"
    assert ("@fine" in text, "holds only the func.func" in caplog.text) == (bool(flags), not flags)
    assert "failed in affine-loop-unroll" in show("out.mlir", format="markdown")
    assert replay("out.mlir", tool=mlir_opt).observed.pass_name == "affine-loop-unroll"


def test_a_newer_header_tells_the_options(log, here):
    said = newer_headers(log(STUCK, UNROLL, *DUMPS), "{unroll-factor=5 }")
    assert extracted(said, here)[0] == "func.func(affine-loop-unroll{unroll-factor=5})"


def test_an_error_is_kept_with_the_blobs_of_the_dump(log, mlir_opt, here):
    ir = "module attributes {a.b = dense_resource<k> : tensor<1xi8>} {}\n"
    ir += '{-# dialect_resources: {builtin: {k: "0x010000002A"}} #-}'
    pipeline, text = extracted(log(ir, "cse,transform-interpreter,cse", *DUMPS), here)
    assert (pipeline, "0x010000002A" in text) == ("transform-interpreter", True)
    message = replay("out.mlir", tool=mlir_opt).observed.message
    assert re.search(f"in the log: +error: {message}", show("out.mlir"))


def test_a_pass_that_another_one_ran_is_passed_over_once_it_has_finished(log, here):
    said = log(FINE, "inline", *DUMPS, "--mlir-print-ir-after-all")
    assert "Canonicalizer" in said
    cut = said[: said.index("// -----// IR Dump After Inliner")]
    assert extracted(f"{cut}LLVM ERROR: no room\n", here)[0] == "inline"


def test_what_cannot_be_made_from_dumps(log, here):
    with pytest.raises(ReproError, match="make it with --mlir-print-ir-before-all"):
        extracted(log(FINE, "cse", "--mlir-print-ir-after-all"), here)
    with pytest.raises(ReproError, match="the end of the IR is cut off"):
        extracted(log(FINE, "cse", *DUMPS).partition("return")[0], here)


@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"]])
@pytest.mark.parametrize("around", [["gpu.module"], ["builtin.module", "builtin.module"]])
@pytest.mark.slow
def test_the_whole_anchor_of_a_pass_that_ran_further_down(around, flags, log, mlir_opt, here):
    ir, pipeline = STUCK, UNROLL
    for number, op in enumerate(around):
        ir, pipeline = f"{op} @m{number} {{\n{ir}\n}}", f"{op}({pipeline})"
    said = log(FINE + ir, pipeline, *DUMPS, "--mlir-print-ir-module-scope", *flags)
    assert extracted(said, here)[0] == pipeline.replace("cse,", "")
    assert replay("out.mlir", tool=mlir_opt).observed.pass_name == "affine-loop-unroll"


@pytest.mark.parametrize("name", ["@inner", ""])
def test_a_pass_on_a_nested_module_is_told_from_one_on_the_top(name, log, here, caplog):
    ir, pipeline = f"module {{ module {name} {{}} }}", "builtin.module(transform-interpreter)"
    taken, _ = extracted(log(ir, pipeline, *DUMPS, "--mlir-print-ir-module-scope"), here)
    assert (taken == pipeline) == bool(name)
    assert ("does not tell which builtin.module" in caplog.text) == (not name)
