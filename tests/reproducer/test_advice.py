"""The tool that we suggest for a file that MLIR wrote."""

import subprocess
from dataclasses import replace

import pytest

from repro import ReproError
from repro.reproducer.advice import next_command, tool_to_read
from repro.reproducer.failure.model import Failure
from repro.reproducer.reading import read_file
from repro.triage import replay, show
from support.mlir_cases import FINE, reproducer


@pytest.mark.parametrize(
    ("ir", "says"),
    [
        (
            f'// tt.func !a.b\n#map = 1\n{FINE}"test.op"() {{s = "#c.d"}}\n',
            "--tool=mlir-opt",
        ),
        ("tt.func @k() {\n  tt.return\n}\n", "building Triton's source"),
        ('%0 = "comb.add"() : () -> i1\n', "the project that defines comb"),
        ("func.func private @f(!torch.vtensor<[5],f32>)\n", "the project that defines torch"),
    ],
    ids=["upstream", "triton", "op", "type"],
)
def test_mlir_opt_is_suggested_only_if_it_has_the_dialects(ir, says, here):
    path = reproducer(ir, "symbol-privatize")
    with pytest.raises(ReproError) as refusal:
        replay(path)
    for text in (show(path), str(refusal.value)):
        assert says in text
        assert ("mlir-opt" in text) == ("mlir-opt" in says)


def test_every_dialect_of_mlir_opt_is_known(mlir_opt):
    listed = subprocess.check_output([mlir_opt, "--show-dialects"], input="", text=True)
    names = listed.partition(":")[2].split()[0].split(",")
    assert "arith" in names
    assert tool_to_read("".join(f"{name}.op\n" for name in names)) == ("mlir-opt", None)


@pytest.mark.parametrize(
    ("pipeline", "error", "command", "warns"),
    [
        ("unknown<mine>,cse", "MLIRError", "show", True),
        ("cse,unknown<mine>", "KeyError", "show", True),
        ("cse,mine", "KeyError", "show", True),
        ("cse,unknown<mine>", "MLIRError", "reduce", True),
        ("cse", "MLIRError", "reduce", False),
    ],
)
def test_a_pass_written_in_python_is_not_offered_to_a_tool(pipeline, error, command, warns, here):
    texts = dict.fromkeys(("message", "traceback", "signature"), "")
    failure = Failure(step=None, pass_name=None, kind="exception", type=error, **texts)
    file = replace(read_file(reproducer(FINE, pipeline)), tool=["python:mlir"], failure=failure)
    advice = next_command(file, "r.mlir")
    assert (advice.split()[1], "written in Python" in advice) == (command, warns)
