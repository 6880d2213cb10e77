"""A trailer in bytecode, with the real mlir-opt."""

import subprocess

import pytest

from repro import ReproError
from repro.reproducer.bytecode import trailer_in, with_trailer
from repro.reproducer.trailer import format_trailer
from repro.triage import replay, show
from support.mlir_cases import STUCK

BLOB = """
"memref.global"() <{sym_name = "w", type = memref<2xi32>,
  initial_value = dense_resource<w> : tensor<2xi32>}> : () -> ()
{-# dialect_resources: {builtin: {w: "0x100000000100000002000000"}} #-}
"""


def trailer(passes):
    settings = {"pipeline": f"builtin.module({passes})"}
    return format_trailer({"external_resources": {"mlir_reproducer": settings}})


@pytest.mark.slow
def test_the_latest_trailer_is_read_and_mlir_still_reads_the_ir(mlir_opt, here):
    def tool(data, *flags):
        return subprocess.check_output([mlir_opt, *flags], input=data)

    plain = tool((STUCK + BLOB).encode(), "--emit-bytecode")
    latest = trailer("func.func(affine-loop-unroll)")
    noted = with_trailer(with_trailer(plain, trailer("cse")), latest)
    assert (trailer_in(plain), trailer_in(noted)) == ("", latest)
    assert tool(noted) == tool(plain)
    (here / "r.mlir").write_bytes(noted)
    assert "func.func(affine-loop-unroll)" in show("r.mlir")
    with pytest.raises(ReproError, match="is MLIR bytecode"):
        show("r.mlir", format="ir")
    assert replay("r.mlir", tool=mlir_opt).observed.pass_name == "affine-loop-unroll"
