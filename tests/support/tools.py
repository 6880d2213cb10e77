"""Real commands in real processes, and small helpers around xDSL."""

import contextlib
import io
import os
import subprocess
import sys
import time
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

from repro import PassManager, PipelineFailure, make_reproducer, read_reproducer

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent

FUNCTIONS = """\
func.func @double(%x: i32) -> i32 {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %x, %x : i32
  %c = arith.muli %a, %b : i32
  func.return %c : i32
}
func.func @main(%x: i32) -> i32 {
  %unused = arith.constant 7 : i32
  %r = func.call @double(%x) : (i32) -> i32
  %s = arith.subi %r, %x : i32
  func.return %s : i32
}
"""


def context(allow_unregistered=False):
    ctx = Context(allow_unregistered=allow_unregistered)
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    return ctx


def parse(text=FUNCTIONS, allow_unregistered=False):
    ctx = context(allow_unregistered)
    return ctx, Parser(ctx, text).parse_module()


def capture(pipeline, destination, **mode):
    """Run `pipeline` on `FUNCTIONS`, and return its failure if it has one."""
    manager = PassManager(pipeline)
    if destination is not None:
        manager.enable_reproducer(destination, **mode)
    try:
        manager.run(*parse())
    except PipelineFailure as failure:
        return failure
    return None


def round_trip(module, folder):
    make_reproducer("cse", module, folder / "trip.mlir")
    return read_reproducer(folder / "trip.mlir").load()[1]


def run(program, *args, stdin="", env=None, **kwargs):
    return subprocess.run(
        [BIN / program, *map(str, args)],
        input=stdin,
        capture_output=True,
        text=isinstance(stdin, str),
        env=os.environ | (env or {}),
        timeout=120,
        **kwargs,
    )


def start(program, *args, **kwargs):
    pipe = subprocess.PIPE
    command = [BIN / program, *map(str, args)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, **kwargs
    )


def in_process(tool, *args):
    """The exit status, stdout and stderr of an `xDSLOptMain`, without the cost of a process."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            tool(args=[str(arg) for arg in args]).run()
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
