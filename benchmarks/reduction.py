"""How small and how soon `repro reduce` finishes, and what `repro triage` saves."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from repro import read_reproducer
from workload import BIN, argument_parser, command_seconds, compare, module_text

BAD_OP = 'test-pass-crash{on="arith.divsi"}'
SPIRV = "builtin.module(cse,canonicalize,convert-scf-to-spirv,cse)"


def record(source, pipeline, *flags):
    Path("input.mlir").write_text(source)
    capture = "--crash-reproducer=crash.mlir"
    command_seconds(BIN / "repro-opt", "input.mlir", "-p", pipeline, capture, *flags, status=1)


def reduce(*flags, path="crash.mlir"):
    return command_seconds(BIN / "repro", "reduce", path, "-o", "reduced.mlir", *flags)


def size():
    shown = json.loads(subprocess.check_output([BIN / "repro", "show", "--json", "reduced.mlir"]))
    return shown["size"]["ops"], len(shown["steps"])


def corpus():
    if args.corpus is None:
        print("corpus: skipped, as --corpus was not given")
        return
    ops, times, inner = [], [], 0
    for case in json.loads((args.corpus / "crashes.json").read_text()):
        text = (args.corpus / "files" / case["file"]).read_text()
        text = text if case["chunk"] is None else text.split("// -----")[case["chunk"]]
        record(
            text, case["pipeline"], *["--allow-unregistered-dialect"] * case["allow_unregistered"]
        )
        times.append(reduce())
        ops.append(sum(1 for _ in read_reproducer("reduced.mlir").load()[1].walk()))
        before, after = (read_reproducer(f).failure for f in ("crash.mlir", "reduced.mlir"))
        # A signature begins with the pass's name, which changes if an inner pass was taken out.
        if before.signature.partition(":")[2] != after.signature.partition(":")[2]:
            sys.exit(f"{case['file']}: {before.signature} became {after.signature}")
        inner += after.pass_name != before.pass_name
    ninth = sorted(ops)[math.ceil(0.9 * len(ops)) - 1]
    print(
        f"corpus: all {len(ops)} keep their signature, {inner} under an inner pass's name; "
        f"median {statistics.median(ops)} ops, "
        f"nine in ten at most {ninth}, largest {max(ops)}; "
        f"median {statistics.median(times):.2f} s, longest {max(times):.1f} s"
    )


def with_one_bad_op(functions):
    text = module_text(args, functions)
    at = text.index("arith.subi", len(text) * 3 // 5)
    return text[:at] + "arith.divsi" + text[at + len("arith.subi") :]


def one_op():
    record(with_one_bad_op(50), BAD_OP)

    def stock():
        return command_seconds(
            BIN / "xdsl-opt", "input.mlir", "-p", BAD_OP, status=1, says="asked to crash"
        )

    compare("one bad op, reduce / one xdsl-opt run", reduce, stock, args.rounds, 3)
    print("  reduced to {} ops and {} step".format(*size()))
    Path("crash.mlir").rename("small.mlir")
    record(with_one_bad_op(500), BAD_OP)
    compare("at ten times the size", reduce, lambda: reduce(path="small.mlir"), 1, 10)


def mlir():
    tools = Path(subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip())
    opt = tools / "mlir-opt"
    Path("input.mlir").write_text(module_text(args, 10))
    capture = "--mlir-pass-pipeline-crash-reproducer=crash.mlir"
    command_seconds(opt, "input.mlir", f"--pass-pipeline={SPIRV}", capture, status=1)
    # mlir-reduce takes a status of 1 to mean that the case is interesting.
    Path("test.sh").write_text(
        f"#!/bin/sh\n! {opt} \"$1\" --pass-pipeline='{SPIRV}' 2>&1 | grep -q 'failed to legalize'\n"
    )
    Path("test.sh").chmod(0o755)
    tree = f"-reduction-tree=traversal-mode=0 test={Path('test.sh').absolute()}"

    def theirs():
        return command_seconds(tools / "mlir-reduce", "input.mlir", tree, "-o", "theirs.mlir")

    def ours():
        return reduce("--tool", opt, "-j1")

    compare("--tool mlir-opt / mlir-reduce, one job each", ours, theirs, args.rounds, 0.9)
    generic = subprocess.check_output([opt, "theirs.mlir", "--mlir-print-op-generic"], text=True)
    print("  {} ops and {} step; mlir-reduce: {} ops".format(*size(), generic.count('"(')))


def triage():
    Path("many").mkdir()
    small = (
        "func.func @f(%x: i32) -> i32 {\n  %y = arith.divsi %x, %x : i32\n  return %y : i32\n}\n"
    )
    record(small, f"cse,{BAD_OP}")
    for number in range(200):
        Path(f"many/{number}.mlir").write_text(
            Path("crash.mlir").read_text().replace("%y", f"%y{number}")
        )

    def one_by_one():
        return sum(
            command_seconds(BIN / "repro", "replay", f, status=1) for f in Path("many").iterdir()
        )

    together = lambda: command_seconds(BIN / "repro", "triage", "many")  # noqa: E731
    compare("triage of 200 files / 200 replays", together, one_by_one, 1, 0.1)


ROWS = {row.__name__: row for row in (corpus, one_op, mlir, triage)}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS)
    parser.add_argument("--corpus", type=lambda path: Path(path).absolute())
    parser.set_defaults(rounds=3)
    args = parser.parse_args()
    args.generator = args.generator and os.path.abspath(args.generator)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        for row in args.rows or ROWS:
            ROWS[row]()
