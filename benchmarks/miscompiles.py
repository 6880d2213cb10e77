"""What `--verify-results` costs, and how small and how soon a buried miscompile is reduced."""

import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

import xdsl

from repro import read_reproducer
from workload import (
    BIN,
    PIPELINE,
    argument_parser,
    command_cpu_seconds,
    command_seconds,
    compare,
    module_text,
)

# Each is a pass of xDSL 0.75 and a function that it compiles wrongly.
CASES = {
    "lower-affine": """func.func @wrong(%x: index) -> index {
      %r = affine.apply affine_map<(d0) -> (d0 mod 5)>(%x)
      func.return %r : index
    }""",
    "licm": """func.func @wrong(%n: index, %x: i32, %y: i32) -> i32 {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %r = scf.for %i = %zero to %n step %one iter_args(%sum = %x) -> (i32) {
        %rest = arith.remsi %x, %y : i32
        %next = arith.addi %sum, %rest : i32
        scf.yield %next : i32
      }
      func.return %r : i32
    }""",
    "loop-hoist-memref": """func.func @wrong(%m: memref<8xi32>, %x: i32) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %eight = arith.constant 8 : index
      scf.for %i = %zero to %eight step %one {
        %old = memref.load %m[%one] : memref<8xi32>
        %new = arith.addi %old, %x : i32
        memref.store %new, %m[%one] : memref<8xi32>
        memref.store %x, %m[%i] : memref<8xi32>
      }
      func.return
    }""",
}


def timed(*command, **expected):
    """In seconds on the clock or, with --cpu, of all the command's processes."""
    return (command_cpu_seconds if args.cpu else command_seconds)(*command, **expected)


def verifying():
    Path("input.mlir").write_text(module_text(args, 10))
    plain = (BIN / "repro-opt", "input.mlir", "-p", PIPELINE)
    compare(
        "--verify-results / plain repro-opt, ten functions",
        lambda: timed(*plain, "--verify-results", says="10 of 10 functions"),
        lambda: timed(*plain),
        args.rounds,
        15,
    )


def comparing_nothing():
    matrix = "memref<1024x1024xf32>"
    Path("matmul.mlir").write_text(f"""func.func @f(%a: {matrix}, %b: {matrix}, %c: {matrix}) {{
      %unused = arith.constant 0 : index
      linalg.matmul ins(%a, %b : {matrix}, {matrix}) outs(%c : {matrix})
      func.return
    }}""")
    Path("opaque.mlir").write_text('func.func @f() {\n"test.op"() : () -> ()\nfunc.return\n}')
    # xDSL's wheel has its tests beside the package.
    tests = Path(xdsl.__file__).parents[1] / "tests/filecheck/transforms"
    stencils = (tests / "convert-stencil-to-ll-mlir.mlir").read_text().split("// -----")[0]
    Path("stencils.mlir").write_text(stencils)
    for title, path, pipeline in (
        ("a 1024 x 1024 matmul", "matmul.mlir", "dce"),
        ("xDSL's stencil tests", "stencils.mlir", "convert-stencil-to-ll-mlir"),
        ("one op that cannot be run", "opaque.mlir", "dce"),
    ):
        plain = (BIN / "repro-opt", path, "-p", pipeline)
        compare(
            f"--verify-results / plain repro-opt, {title}",
            partial(command_cpu_seconds, *plain, "--verify-results", says="no results were"),
            partial(command_cpu_seconds, *plain),
            args.rounds,
            2,
            "CPU s",
        )


def reducing():
    for name, function in CASES.items():
        around = module_text(args, 10).rstrip().removesuffix("}")
        Path("input.mlir").write_text(f"{around}{function}\n}}\n")
        flags = ("-p", f"canonicalize,cse,{name},dce", "--crash-reproducer=wrong.mlir")
        command = (BIN / "repro-opt", "input.mlir", "--verify-results", *flags)
        command_seconds(*command, status=1, says=f"pass '{name}'")
        reduce = (BIN / "repro", "reduce", "wrong.mlir", "-o", "reduced.mlir")
        took = statistics.median(timed(*reduce) for _ in range(args.rounds))
        ops = sum(1 for _ in read_reproducer("reduced.mlir").load()[1].walk())
        print(
            f"{name}, buried in ten functions: {ops} ops in {took:.1f} s (at most 30)", flush=True
        )


ROWS = {row.__name__: row for row in (verifying, comparing_nothing, reducing)}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    parser.set_defaults(rounds=3)
    args = parser.parse_args()
    args.generator = args.generator and os.path.abspath(args.generator)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        for row in args.rows or ROWS:
            ROWS[row]()
