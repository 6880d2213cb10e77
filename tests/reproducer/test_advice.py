"""The tool that we suggest for a file that MLIR wrote."""

import subprocess

import pytest

from repro import ReproError
from repro.reproducer.advice import tool_to_read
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
