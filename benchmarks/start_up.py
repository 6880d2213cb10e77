"""What the installed commands cost on a small file, where start-up is most of the time."""

import compileall
import os
import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import xdsl

import repro
import repro_passes
from workload import BIN, argument_parser, command_cpu_seconds, command_seconds, compare

SOURCE = Path(__file__).parents[1].absolute() / "examples/select.mlir"
# Those of `make demo`. The third pass crashes on this file.
SUCCEEDS = "canonicalize,cse"
CRASHES = f"{SUCCEEDS},convert-arith-to-riscv"


def timed(*words, **expected):
    return partial(command_cpu_seconds if args.cpu else command_seconds, *words, **expected)


def against(title, ours, theirs, target):
    ours(), theirs()  # Neither side is to be the first to read its files from the disk.
    compare(title, ours, theirs, args.rounds, target, "CPU s" if args.cpu else "s")


def crash():
    """Leaves crash.mlir, and returns the run of xdsl-opt on its IR and pipeline."""
    flags = ("-p", CRASHES, "--crash-reproducer=crash.mlir")
    command_seconds(BIN / "repro-opt", SOURCE, *flags, status=1, says="crash.mlir")
    ir = subprocess.check_output([BIN / "repro", "show", "--ir", "crash.mlir"])
    Path("ir.mlir").write_bytes(ir)
    return timed(BIN / "xdsl-opt", "ir.mlir", "-p", CRASHES, status=1, says="NotImplementedError")


def run():
    call = shlex.join([str(BIN / "xdsl-opt"), str(SOURCE), "-p", SUCCEEDS])
    calls = ("sh", "-c", " && ".join([call] * 10))
    # This shows that the calls are captured: a run that captured nothing would be quick too.
    command_seconds(BIN / "repro", "run", "--always", "--", *calls, says="10 reproducers")
    ours = timed(BIN / "repro", "run", "-o", "out", "--", *calls)
    against("repro run around ten xdsl-opt calls / those calls", ours, timed(*calls), 1.15)


def show():
    against("repro show / xdsl-opt", timed(BIN / "repro", "show", "crash.mlir"), crash(), 0.3)


def reduce():
    ours = timed(BIN / "repro", "reduce", "crash.mlir", "-o", "reduced.mlir")
    against("repro reduce on the demo's crash / xdsl-opt", ours, crash(), 1.8)


ROWS = {row.__name__: row for row in (run, show, reduce)}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    args = parser.parse_args()
    # Both sides start from bytecode, as they do once pip has installed them.
    for package in (repro, repro_passes, xdsl):
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        for row in args.rows or ROWS:
            ROWS[row]()
