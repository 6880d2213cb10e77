"""IR on which mlir-opt 22 really fails, and scripts that stand around it."""

import re
from pathlib import Path

FINE = """\
func.func @fine(%v: f32) -> f32 {
  %w = arith.negf %v : f32
  return %w : f32
}
"""
STUCK = """\
func.func @stuck() {
  affine.for %i = 0 to 9 step 0 {
    gpu.barrier
  }
  return
}
"""
"""affine-loop-unroll dies on it without a word."""
ENDLESS = "%one = arith.constant 1 : i64\n%p = arith.muli %one, %p : i64\n"
"""canonicalize hangs on it."""
HARMLESS_ERROR = 'func.func @m() {\n  %t = memref.alloca() : memref<8xi8, "near">\n  return\n}\n'
"""finalize-memref-to-llvm prints an error for it, and succeeds."""
KILLS_VERIFIER = """\
func.func @hollow(%n: index) {
  "gpu.launch"(%n, %n, %n, %n, %n, %n)
    <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> ({})
    : (index, index, index, index, index, index) -> ()
  return
}
"""


def reproducer(ir, pipeline, threads=False):
    settings = f'pipeline: "builtin.module({pipeline})", disable_threading: '
    settings += "false" if threads else "true"
    path = Path("r.mlir")
    path.write_text(f"{ir}{{-# external_resources: {{mlir_reproducer: {{{settings}}}}} #-}}\n")
    return path


def script(body, name="my-opt"):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def newer_headers(said, options="{}"):
    """As MLIR heads its dumps after release 22."""
    return re.sub(r"(IR Dump \w+ \w+(?: Failed)?) \(([\w-]+)\)", rf"\1: \2{options}", said)
