"""From `verify_results` to a named step, a named rewrite and a reduced file."""

import json
import logging
import pickle
import re
import shutil
from pathlib import Path

import pytest
from xdsl.dialects.builtin import IntegerAttr
from xdsl.interpreter import Interpreter
from xdsl.interpreters.arith import ArithFunctions
from xdsl.interpreters.func import FuncFunctions
from xdsl.parser import Parser

from repro import PassManager, PipelineFailure, ReproError, make_reproducer, read_reproducer
from repro.cli import ReproducerMixin
from repro.triage import bisect, reduce, replay, show, triage
from support import miscompiles, passes
from support.miscompiles import Count, DropStoresInLoops, LowerCount, StrengthReduce, Veil
from support.tools import ROOT, context, in_process, parse, run

LOAD = [miscompiles.PATH]

HALVING = """\
func.func @other(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  func.return %r : i32
}
func.func @halve(%x: i32, %y: i32) -> i32 {
  %two = arith.constant 2 : i32
  %a = arith.addi %x, %y : i32
  %b = arith.xori %a, %y : i32
  %h = arith.divsi %b, %two : i32
  %r = arith.addi %h, %x : i32
  func.return %r : i32
}
"""

FILLING = """\
func.func @fill(%m: memref<?xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %x, %m[%i] : memref<?xi32>
  }
  func.return
}
"""

TWICE = """\
func.func @f(%x: i32) -> i32 {
  %r = "count.twice"(%x) : (i32) -> i32
  func.return %r : i32
}
"""


def miscompile(pipeline, text=HALVING, path="r.mlir", **mode):
    manager = PassManager(pipeline, verify_results=True)
    manager.enable_reproducer(path, **mode)
    ctx = context()
    ctx.load_dialect(Count)
    with pytest.raises(PipelineFailure) as caught:
        manager.run(ctx, Parser(ctx, text).parse_module())
    return caught.value


def op_names(path):
    return [op.name for op in read_reproducer(path).load()[1].walk()][2:-1]


@pytest.mark.each_xdsl
def test_the_failure_names_the_step_the_call_and_both_results(here):
    failure = miscompile(["cse", StrengthReduce(), "dce"])
    facts = failure.failure.miscompile
    assert (failure.step, failure.failure.kind, facts.function) == (1, "miscompile", "@halve")
    assert int(facts.before) == int(facts.after) + 1
    assert str(failure).splitlines()[:4] == [
        "pass 'strength-reduce' (step 2 of 3) changed the result of @halve",
        f"  input:      {facts.input}",
        f"  before:     {facts.before}",
        f"  after:      {facts.after}",
    ]
    assert read_reproducer("r.mlir").failure == failure.failure
    assert (
        json.loads(show("r.mlir", format="json"))["failure"]["miscompile"]["after"] == facts.after
    )
    assert str(pickle.loads(pickle.dumps(failure.__cause__))) == failure.failure.message


def test_it_replays_until_the_pass_is_mended(here):
    miscompile(["cse", StrengthReduce()], local=True)
    assert replay("r.mlir", load=LOAD).verdict == "same"
    status, _, said = in_process(ReproducerMixin, "--run-reproducer", "r.mlir", f"--load={LOAD[0]}")
    assert (status, "changed the result of @halve" in said) == (1, True)
    Path("r.mlir").write_text(Path("r.mlir").read_text().replace("(strength-reduce)", "(cse)"))
    assert replay("r.mlir").verdict == "succeeds"


def test_the_stored_input_is_tried_though_no_seeded_one_would_do(here):
    miscompile([StrengthReduce()])
    stored = Path("r.mlir").read_text()
    # Only the x for which x * 65537 == 2, which no constant gives away, shows the fault.
    rare = HALVING.replace(
        "%b = arith.xori %a, %y : i32",
        """%k = arith.constant 65537 : i32
        %p = arith.muli %x, %k : i32
        %c = arith.cmpi eq, %p, %two : i32
        %b = arith.extsi %c : i1 to i32""",
    )
    PassManager([StrengthReduce()], verify_results=True).run(*parse(rare))
    x = 2 * pow(65537, -1, 2**32) % 2**32 - 2**32
    arguments = json.dumps([{"type": "i32", "shape": None, "elements": [n]} for n in (x, 0)])
    lines = [
        f"failure.arguments: {json.dumps(arguments)}," if "failure.arguments" in line else line
        for line in stored[stored.index("{-#") :].splitlines()
    ]
    Path("r.mlir").write_text(rare + "\n".join(lines))
    assert replay("r.mlir", load=LOAD).observed.miscompile.input == f"({x} : i32, 0 : i32)"


def test_a_stored_input_keeps_its_layout(here):
    text = """func.func @f(%m: memref<2xi32, strided<[?], offset: ?>>) -> i32 {
      %d:4 = "memref.extract_strided_metadata"(%m)
          : (memref<2xi32, strided<[?], offset: ?>>) -> (memref<i32>, index, index, index)
      %two = arith.constant 2 : i32
      %offset = arith.index_cast %d#1 : index to i32
      %minus = arith.subi %two, %offset : i32
      %r = arith.divsi %minus, %two : i32
      func.return %r : i32
    }"""
    facts = miscompile([StrengthReduce()], text).failure.miscompile
    assert re.search(r"> at offset [35] with strides \[\d\]\)$", facts.input)
    assert replay("r.mlir", load=LOAD).observed.miscompile == facts


def test_a_replay_that_cannot_run_the_function_is_no_success(here):
    miscompile([StrengthReduce()])
    Path("r.mlir").write_text(Path("r.mlir").read_text().replace("arith.xori", "test.op"))
    with pytest.raises(ReproError, match=r"cannot tell if @halve .* lacks test\.op"):
        replay("r.mlir", load=LOAD)


def test_a_malformed_input_is_refused(here):
    miscompile([StrengthReduce()])
    Path("r.mlir").write_text(Path("r.mlir").read_text().replace("elements", "other"))
    with pytest.raises(ReproError, match=r"'failure\.arguments' is malformed"):
        replay("r.mlir", load=LOAD)


def test_blame_is_a_range_across_ir_that_cannot_be_run(here):
    failure = miscompile(["cse", Veil(), StrengthReduce(), Veil(lift=True)], local=True)
    assert str(failure).startswith("one of steps 2 to 4 of 4 (veil, strength-reduce, veil) changed")
    assert replay("r.mlir", load=LOAD).verdict == "same"
    assert bisect("r.mlir", "b.mlir", load=LOAD).blame is None
    assert len(read_reproducer("b.mlir").pipeline) == 3
    assert replay("b.mlir", load=LOAD).verdict == "same"


@pytest.mark.each_xdsl
def test_bisect_needs_no_check_and_names_the_rewrite(here):
    make_reproducer(["cse", StrengthReduce(), "dce"], parse(HALVING)[1], "r.mlir")
    found = bisect("r.mlir", "b.mlir", load=LOAD)
    assert (found.step, [p.name for p in found.blame.patterns]) == (1, ["HalveByShifting"])
    assert read_reproducer("b.mlir").failure.miscompile == found.failure.miscompile
    make_reproducer("cse", parse(HALVING)[1], "r.mlir")
    with pytest.raises(ReproError, match=r"(?s)no step changes a result.*2 of 2 functions"):
        bisect("r.mlir", "b.mlir")


@pytest.mark.each_xdsl
@pytest.mark.slow
def test_reduce_keeps_it_runnable_and_shrinks_the_input(here):
    miscompile(["cse", StrengthReduce(), "dce"])
    result = reduce("r.mlir", "small.mlir", load=LOAD)
    assert op_names("small.mlir") == ["arith.constant", "arith.divsi"]
    assert result.failure.message.endswith("(-1 : i32); before: 0; after: -1")
    reduce("small.mlir", "test.mlir", load=LOAD, as_test=True)
    assert "--verify-results" in Path("test.mlir").read_text().splitlines()[0]


@pytest.mark.slow
def test_triage_groups_and_reduces_a_change_to_memory(here):
    for name in ("a", "b"):
        miscompile([DropStoresInLoops()], FILLING.replace("fill", name), f"cases/{name}.mlir")
    (group,) = triage("cases", load=LOAD, reduce_to="out", jobs=1).groups
    assert len(group.files) == 2
    assert op_names(group.reduced) == ["scf.for", "memref.store", "scf.yield"]


@pytest.mark.each_xdsl
@pytest.mark.parametrize("flag", [f"--load={LOAD[0]}", f"--driver={LOAD[0]}:counting_context"])
@pytest.mark.slow
def test_a_projects_interpreter_functions_come_with_its_code(flag, here):
    failure = miscompile([LowerCount()], TWICE)
    assert ["miscompiles" in origin for origin in failure.failure.miscompile.load] == [True]
    result = run("repro", "bisect", "r.mlir", "-o", "b.mlir", flag)
    assert "the result of @f first differs after step 1, pass 'lower-count'" in result.stdout


@pytest.mark.each_xdsl
def test_a_stored_miscompile_is_a_failing_regression_test(here):
    Path("cases").mkdir()
    shutil.copy(ROOT / "tests/reproducer/samples/version-2.miscompile.mlir", "cases")
    settings = f"repro_regressions = cases\nrepro_replay_args = --load={passes.PATH}"
    Path("pytest.ini").write_text(f"[pytest]\n{settings}\n")
    said = run("pytest", "-q", "-p", "no:cacheprovider").stdout
    assert "1 failed" in said
    assert "fails as recorded" in said
    assert "changed the result of @double" in said


@pytest.mark.each_xdsl
def test_a_run_says_how_much_was_compared(here, caplog):
    opaque = 'func.func @g() {\n "test.op"() : () -> ()\n func.return\n}\n'
    Path("in.mlir").write_text(HALVING + opaque)
    said = in_process(ReproducerMixin, "in.mlir", "-p", "cse", "--verify-results")[2]
    assert "note: no results needed comparing: 2 of 3 functions did not change" in said
    Path("in.mlir").write_text(HALVING.replace("%b, %two", "%a, %two") + opaque)
    status, output, said = in_process(
        ReproducerMixin, "in.mlir", "-p", "canonicalize", "--verify-results"
    )
    assert (status, output) == in_process(ReproducerMixin, "in.mlir", "-p", "canonicalize")[:2]
    assert "note: compared the results of 2 of 3 functions" in said
    assert "not @g: the interpreter lacks test.op" in said
    with caplog.at_level(logging.WARNING, "repro"):
        PassManager("cse", verify_results=True).run(*parse(opaque))
    assert "no results were compared" in caplog.text


def halves_wrongly(ctx, module):
    """A user's own checker, which runs @halve with xDSL's interpreter."""

    def result():
        interpreter = Interpreter(module)
        interpreter.register_implementations(ArithFunctions())
        interpreter.register_implementations(FuncFunctions())
        return interpreter.call_op("halve", (IntegerAttr(-5, 32), IntegerAttr(2, 32)))

    before = result()
    StrengthReduce().apply(ctx, module)
    return result() != before


@pytest.mark.slow
def test_a_python_test_that_runs_the_program_makes_progress(here):
    chain = "".join(f"%n{n + 1} = arith.addi %n{n}, %y : i32\n" for n in range(4))
    text = HALVING.replace(
        "%r = arith.addi %h, %x", f"%n0 = arith.addi %h, %y : i32\n{chain}%r = arith.addi %n4, %y"
    )
    Path("in.mlir").write_text(text.replace("%b = arith.xori", "%b = arith.addi"))
    reduce("in.mlir", "small.mlir", test=halves_wrongly)
    module = parse(Path("small.mlir").read_text())[1]
    assert [op.name for op in module.walk()][2:-1] == ["arith.constant", "arith.divsi"]


def test_a_python_check_gets_a_copy_of_the_ir(here):
    def has_no_shift(module):
        names = [op.name for op in module.walk()]
        module.body.block.erase_op(module.body.block.last_op)
        return "arith.shrsi" not in names

    make_reproducer(["cse", StrengthReduce()], parse(HALVING)[1], "r.mlir")
    found = bisect("r.mlir", "b.mlir", check=has_no_shift, load=LOAD)
    assert (found.step, found.check_result) == (1, "the result False")
    assert [pattern.name for pattern in found.blame.patterns] == ["HalveByShifting"]


@pytest.mark.parametrize(
    ("test", "cause"),
    [(lambda: True, r"must take \(module\)"), (lambda module: 1 / 0, "ZeroDivisionError")],
)
def test_a_python_test_that_cannot_work_is_refused(test, cause, here):
    Path("in.mlir").write_text(HALVING)
    with pytest.raises(ReproError, match=cause):
        reduce("in.mlir", "small.mlir", test=test)


@pytest.mark.parametrize(("test", "warns"), [("true", True), ("grep -q divsi", False)])
@pytest.mark.slow
def test_reduce_warns_of_a_test_that_holds_for_an_empty_module(test, warns, here, caplog):
    Path("in.mlir").write_text(HALVING)
    reduce("in.mlir", "small.mlir", test=test)
    assert ("also holds for an empty module" in caplog.text) == warns


@pytest.mark.slow
def test_a_test_may_show_the_fault_as_another_kind_of_change(here):
    """With its bounds as arguments, a seeded input has the hoisted load out of bounds."""
    text = """
    func.func @f(%m: memref<4xi32>, %a: i32, %b: i32) {
      %one = arith.constant 1 : index
      %zero = arith.constant 0 : index
      %three = arith.constant 3 : index
      scf.for %i = %zero to %three step %one {
        %v = memref.load %m[%one] : memref<4xi32>
        %w = arith.addi %v, %a : i32
        memref.store %w, %m[%one] : memref<4xi32>
        memref.store %b, %m[%i] : memref<4xi32>
      }
      func.return
    }
    """
    Path("in.mlir").write_text(text)
    flags = ["-p", "loop-hoist-memref", "--verify-results"]
    if in_process(ReproducerMixin, "in.mlir", *flags, "--crash-reproducer=r.mlir")[0] == 0:
        pytest.skip("this xDSL has mended the pass")
    assert read_reproducer("r.mlir").failure.type == "WrongResult"
    reduce("r.mlir", "test.mlir", as_test=True)
    assert "undefined" in in_process(ReproducerMixin, "test.mlir", *flags)[2]
