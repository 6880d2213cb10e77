"""Wrong code from mlir-opt, buried in ten functions and ten passes: ours against mlir-reduce."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from workload import BIN, argument_parser, command_cpu_seconds, report

GUILTY = "--affine-loop-invariant-code-motion"
PASSES = [
    *("--cse", "--sccp", "--symbol-dce", "--control-flow-sink", "--loop-invariant-code-motion"),
    GUILTY,
    *("--canonicalize", "--inline", "--cse", "--arith-expand", "--canonicalize"),
]
# The pass hoists the store out of a loop that never runs.
WRONG = """\
func.func @wrong() -> i32 {
  %cell = memref.alloca() : memref<i32>
  %kept = arith.constant 3 : i32
  %never = arith.constant 8 : i32
  memref.store %kept, %cell[] : memref<i32>
  affine.for %i = 0 to 0 {
    affine.store %never, %cell[] : memref<i32>
  }
  %v = memref.load %cell[] : memref<i32>
  return %v : i32
}
"""
FINE = """\
func.func @fine{n}() -> i32 {{
  %seed = arith.constant {n} : i32
  %sum = affine.for %i = 0 to 1{n} iter_args(%so_far = %seed) -> i32 {{
    %k = arith.index_cast %i : index to i32
    %square = arith.muli %k, %k : i32
    %mixed = arith.xori %square, %so_far : i32
    %next = arith.addi %mixed, %seed : i32
    affine.yield %next : i32
  }}
  return %sum : i32
}}
"""
# mlir-reduce takes a status of 1 to mean that the case is interesting.
SCRIPT = """\
#!/bin/sh
run() {{
  {tools}/mlir-opt "$@" --lower-affine --convert-scf-to-cf --convert-vector-to-llvm \\
    --convert-to-llvm --reconcile-unrealized-casts |
    timeout 10 {tools}/mlir-runner --entry-point-result=void --shared-libs={library}
}}
before=$(run "$1" 2>/dev/null) && after=$(run "$1" {guilty} 2>/dev/null) || exit 0
[ "$before" = "$after" ]
"""


def buried():
    names = [f"fine{n}" for n in range(10)]
    names.insert(6, "wrong")
    calls = (f"  %{f} = call @{f}() : () -> i32\n  vector.print %{f} : i32\n" for f in names)
    functions = "".join(FINE.format(n=n) for n in range(10))
    return f"{functions}{WRONG}func.func @main() {{\n{''.join(calls)}  return\n}}\n"


def seconds(*commands):
    """Of CPU, and by the clock."""
    began = time.perf_counter()
    return sum(command_cpu_seconds(*words) for words in commands), time.perf_counter() - began


def ours():
    make = ("make", "-o", "r.mlir", "--verify-results", "--", opt, "in.mlir", *PASSES)
    reduce = ("reduce", "r.mlir", "--tool", opt, "--trust", "-j1", "-o", "ours.mlir")
    return seconds((BIN / "repro", *make), (BIN / "repro", *reduce))


def theirs():
    tree = f"-reduction-tree=traversal-mode=0 test={Path('test.sh').absolute()}"
    return seconds((tools / "mlir-reduce", "in.mlir", tree, "-o", "theirs.mlir"))


def describe(name):
    generic = subprocess.check_output([opt, name, "--mlir-print-op-generic"], text=True)
    make = [BIN / "repro", "make", "-o", "again.mlir", "--verify-results", "--", opt, name, GUILTY]
    said = subprocess.run(make, capture_output=True, text=True)
    ops, verdict = generic.count('"('), (said.stdout or said.stderr).splitlines()[0]
    print(f"  {name}: {ops} ops; {verdict}")


if __name__ == "__main__":
    args = argument_parser(__doc__, {}, rounds=3).parse_args()
    tools = Path(subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip())
    opt, library = tools / "mlir-opt", next((tools.parent / "lib").glob("libmlir_c_runner_utils.*"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("in.mlir").write_text(buried())
        Path("test.sh").write_text(SCRIPT.format(tools=tools, library=library, guilty=GUILTY))
        Path("test.sh").chmod(0o755)
        rounds = [(ours(), theirs()) for _ in range(args.rounds)]
        for index, unit in enumerate(("CPU s", "s")):
            pairs = [(mine[index], other[index]) for mine, other in rounds]
            report("make and reduce / mlir-reduce, one job each", pairs, 1, unit)
        for name in ("in.mlir", "ours.mlir", "theirs.mlir"):
            describe(name)
