import contextlib
import os
import pty
import re
import signal
import subprocess

import pytest

from repro import ReproError, make_reproducer, read_reproducer
from repro.triage import reduce, replay
from support import passes
from support.passes import Misbehave
from support.tools import BIN, FUNCTIONS, parse, run, start, wait_until

LOOPS = """
func.func @caller(%m: memref<8xi32>, %x: i32) -> i32 {
  %r = func.call @loop(%m, %x) : (memref<8xi32>, i32) -> i32
  func.return %r : i32
}
func.func @loop(%m: memref<8xi32>, %x: i32) -> i32 attributes {note = "hot"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%s = %x) -> (i32) {
    %v = memref.load %m[%i] : memref<8xi32>
    %p = arith.cmpi sgt, %v, %s : i32
    %t = scf.if %p -> (i32) {
      %q = "arith.divsi"(%v, %s) : (i32, i32) -> i32 loc("k.py":1:2)
      scf.yield %q : i32
    } else {
      scf.yield %s : i32
    }
    scf.yield %t : i32
  }
  func.return %r : i32
}
"""
BAD = "test-pass-crash{on=arith.divsi}"


def op_names(path="out.mlir"):
    module = read_reproducer(path).load()[1]
    module.verify()
    return [op.name for op in module.walk()][1:]


@pytest.mark.parametrize("before", ["cse,licm", "convert-scf-to-cf,func.func(dce)"])
@pytest.mark.slow
def test_one_bad_op_ends_up_in_a_tidy_function(before, record):
    path = record(f"{before},func.func({BAD}),dce", LOOPS)
    original = path.read_text()
    result = reduce(path, "out.mlir")
    assert (str(result.pipeline), result.ops, result.stopped) == (f"builtin.module({BAD})", 4, None)
    assert re.match(
        r"builtin.module {\n  func.func @\w+\(%arg0: i32\) {\n"
        r"    %0 = arith.divsi %arg0, %arg0 : i32\n    func.return\n  }\n}\n",
        result.path.read_text(),
    )
    assert read_reproducer("out.mlir").failure.signature == read_reproducer(path).failure.signature
    assert path.read_text() == original


@pytest.mark.slow
def test_the_input_moves_past_the_steps_that_prepare_it(record):
    pipeline = "cse,convert-scf-to-cf,options{count=3 flag},test-pass-crash{on=cf.cond_br}"
    assert len(reduce(record(pipeline, LOOPS), "out.mlir").pipeline) == 1
    assert len(op_names()) <= 4


@pytest.mark.slow
def test_options_go_unless_they_are_needed(record):
    result = reduce(record(Misbehave("fail", "arith.subi", lurking="dawdle")), "out.mlir")
    assert str(result.pipeline) == "builtin.module(misbehave{how=fail on=arith.subi})"


@pytest.mark.slow
def test_the_same_result_for_any_number_of_jobs(record):
    path = record("canonicalize,convert-scf-to-cf,test-pass-crash{on=cf.cond_br}", LOOPS)
    assert (
        len({reduce(path, f"{jobs}.mlir", jobs=jobs).path.read_text() for jobs in (1, 2, 5)}) == 1
    )


def test_it_does_not_slip_to_another_bug_in_the_same_pass(record):
    reduce(record(passes.TwoBugs()), "out.mlir")
    assert op_names() == ["func.func", "arith.muli", "func.return"]


@pytest.mark.each_xdsl
def test_invalid_output(record):
    assert reduce(record("cse,test-pass-create-invalid-ir"), "out.mlir").failure.kind == "verify"
    assert op_names() == ["func.func", "func.return"]


@pytest.mark.parametrize("how", ["segfault", "exit", "hang"])
@pytest.mark.slow
def test_deaths_and_hangs(how, here):
    pipeline = f"cse,test-pass-crash{{how={how} on=arith.subi}}"
    run("repro-opt", "-p", pipeline, "--crash-reproducer=r.mlir", "--timeout=1", stdin=FUNCTIONS)
    assert run("repro", "reduce", "r.mlir", "-o", "out.mlir").returncode == 0
    assert op_names() == ["func.func", "arith.subi", "func.return"]
    assert replay("out.mlir").verdict == "same"


@pytest.mark.slow
def test_a_pending_file_is_narrowed(here):
    code = (
        "import support.tools as t, repro; m = repro.PassManager('cse,test-pass-crash{how=abort}')"
    )
    run(
        "python",
        "-c",
        f"{code}; m.enable_reproducer('r.mlir'); m.run(*t.parse())",
        env={"PYTHONPATH": os.path.dirname(os.path.dirname(passes.PATH))},
    )
    [pending] = here.iterdir()
    assert reduce(pending, "out.mlir").failure.type == "SIGABRT"


@pytest.mark.parametrize("lurking", ["segfault", "spin_natively", "hoard"])
@pytest.mark.slow
def test_a_candidate_that_does_something_worse_is_rejected(lurking, record):
    path = record(
        Misbehave("fail", "arith.subi", lurking),
        FUNCTIONS[FUNCTIONS.index("func.func @main") :].replace(
            "func.call @double(%x) : (i32) -> i32", "arith.constant 1 : i32"
        ),
    )
    assert reduce(path, "out.mlir", timeout=1).failure.message == "misbehaving"
    assert "arith.subi" in op_names()


@pytest.mark.slow
def test_a_slow_pass_stays_slow(record):
    path = record(["cse", Misbehave("dawdle", "arith.subi")])
    assert len(reduce(path, "out.mlir", slower_than=0.15).pipeline) == 1
    assert op_names() == ["func.func", "arith.subi", "func.return"]
    with pytest.raises(ReproError, match="not slower than 60 s"):
        reduce(path, "out.mlir", slower_than=60)


@pytest.mark.parametrize("test", ["grep -q arith.muli", "grep -q 'arith.muli %' {} && true"])
@pytest.mark.slow
def test_the_users_own_check_also_on_plain_ir(test, record, here):
    reduce(record("cse,dce"), "out.mlir", test=test)
    assert op_names() == ["func.func", "arith.muli", "func.return"]
    (here / "plain.mlir").write_text(FUNCTIONS)
    assert reduce("plain.mlir", "out.mlir", test=test).ops == 4
    assert "arith.muli" in run("xdsl-opt", "out.mlir").stdout


@pytest.mark.each_xdsl
def test_large_constants_shrink(record):
    values = list(range(300))
    text = f"%0 = arith.constant dense<{values}> : tensor<300xi32>"
    reduce(record(passes.RejectsBigConstants(), text), "out.mlir")
    [constant] = read_reproducer("out.mlir").load()[1].ops
    assert len(constant.value) <= 8


@pytest.mark.slow
def test_a_users_reduction_and_dialect(here):
    text = '%0 = "mint.strike"() <{motto = "In haste"}> : () -> !mint.coin\n' + FUNCTIONS
    flags = ["-p", "test-pass-crash{on=mint.strike}", "--crash-reproducer=r.mlir"]
    run("repro-opt", f"--load={passes.PATH}", *flags, stdin=text)
    assert (
        run("repro", "reduce", "r.mlir", "-o", "out.mlir", f"--load={passes.PATH}").returncode == 0
    )
    assert 'motto = "In"' in (here / "out.mlir").read_text()


@pytest.mark.parametrize(
    ("pipeline", "program"), [(f"func.func({BAD})", "xdsl-opt"), (passes.TwoBugs(), "repro-opt")]
)
@pytest.mark.each_xdsl
@pytest.mark.slow
def test_as_a_test(pipeline, program, record):
    text = reduce(record(pipeline, FUNCTIONS + LOOPS), "out.mlir", as_test=True).path.read_text()
    assert text.startswith(f"// RUN: {program} %s -p ")
    assert "{-#" not in text
    command = f"{BIN}/" + text.splitlines()[0].removeprefix("// RUN: ").replace("%s", "out.mlir")
    env = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(passes.PATH))}
    result = subprocess.run(command, shell=True, capture_output=True, text=True, env=env)
    assert re.search("RuntimeError|AssertionError", result.stderr)


@pytest.mark.slow
def test_an_input_that_does_not_reproduce_is_explained(record, here):
    with pytest.raises(ReproError, match="no failure to keep"):
        reduce(record("cse"), "out.mlir")
    path = record(passes.TwoBugs())
    with pytest.raises(ReproError, match="never overwritten"):
        reduce(path, "./r.mlir")
    path.write_text(path.read_text().replace('"arith.muli"(', '"arith.addi"('))
    with pytest.raises(ReproError, match=r"fails differently(.|\n)*recorded:(.|\n)*now:"):
        reduce(path, "out.mlir")
    make_reproducer(Misbehave("every_other_time"), parse()[1], path)
    with pytest.raises(ReproError, match="does not reproduce reliably"):
        reduce(path, "out.mlir")
    assert not (here / "out.mlir").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL, None])
@pytest.mark.slow
def test_stopping_early_leaves_the_best_so_far(stop, record, here):
    record("cse", LOOPS)
    flags = ["--test", "sleep 0.3; grep -q arith.divsi", *["--max-time=3"] * (stop is None)]
    command = start("repro", "reduce", "r.mlir", "-o", "out.mlir", "-j1", *flags)
    if stop is not None:
        wait_until((here / "out.mlir").exists)
        command.send_signal(stop)
    errors = command.communicate(timeout=60)[1]
    assert command.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9, None: 0}[stop]
    assert "best so far" in errors or stop == signal.SIGKILL
    assert "arith.divsi" in op_names()
    assert len(op_names()) > 3


@pytest.mark.floors
@pytest.mark.slow
def test_progress_shows_on_a_terminal_only(record):
    command = [BIN / "repro", "reduce", record(BAD, LOOPS), "-o", "out.mlir"]
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL, env=env):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    assert b"deleting ops" in shown
    assert subprocess.run(command, capture_output=True).stderr == b""


@pytest.mark.parametrize("max_time", [None, 4])
@pytest.mark.slow
def test_a_pass_that_works_a_while_before_it_hangs_is_not_taken_for_hanging(max_time, here):
    flags = ["-p", "misbehave{how=spin_natively on=arith.subi lurking=dawdle}", "--timeout=1"]
    text = "func.func @f(%x: i32) { %y = arith.subi %x, %x : i32 func.return }"
    run("repro-opt", f"--load={passes.PATH}", *flags, "--crash-reproducer=r.mlir", stdin=text)
    assert reduce("r.mlir", "out.mlir", max_time=max_time).failure.message == "no result after 1 s"
    assert "arith.subi" in op_names()


@pytest.mark.slow
def test_a_reduction_that_raises_is_reported_once(record, caplog):
    class Typo(passes.RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            return op.typo

    assert reduce(record(BAD, LOOPS), "out.mlir", reductions=[Typo()]).ops == 4
    assert caplog.text.count("the reduction Typo raised AttributeError") == 1
