"""Comparing results works on each xDSL, and imports no more than it needs."""

import subprocess
import sys

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.interpreter import Interpreter, InterpreterFunctions
from xdsl.interpreters.arith import ArithFunctions

from repro import PassManager, ReproError
from repro.compat.interpreter import scalars_are_attributes
from support.tools import ROOT

pytestmark = pytest.mark.each_xdsl


def test_scalars_are_held_as_xdsls_own_functions_hold_them():
    interpreter = Interpreter(ModuleOp([]))
    interpreter.register_implementations(ArithFunctions())
    (value,) = interpreter.run_op(arith.ConstantOp(IntegerAttr(7, 32)), ())
    assert value == (IntegerAttr(7, 32) if scalars_are_attributes() else 7)


def test_an_interpreter_that_has_changed_is_refused(monkeypatch):
    monkeypatch.delattr(InterpreterFunctions, "_ext_impls")
    with pytest.raises(ReproError, match=r"interpreter of xDSL 0\..* has changed"):
        PassManager("cse", verify_results=True)


def test_comparing_does_not_import_all_of_xdsls_interpreters():
    code = "import sys, repro.interpreter.comparison; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "xdsl.interpreter" in imported
    assert "xdsl.interpreters" not in imported


def test_the_interpreter_is_not_imported_unasked():
    code = "import sys, repro.cli.main, repro.cli.opt.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "repro.cli.opt.session" in imported
    assert not {"xdsl.interpreters", "repro.interpreter.machine"} & set(imported)


PROJECT = """
import repro.interpreter.comparison
from xdsl.dialects import tensor
from xdsl.interpreter import InterpreterFunctions, impl, register_impls
from xdsl.interpreters.shaped_array import ShapedArray
from support.tools import parse

@register_impls
class Functions(InterpreterFunctions):
    @impl(tensor.CollapseShapeOp)
    def flatten_by_columns(self, interpreter, op, args):
        assert isinstance(args[0], ShapedArray)
        assert str(args[0].data) in repr(args[0])
        return (ShapedArray(args[0].transposed(0, 1).data_ptr, [4]),)

text = '''func.func @f(%t: tensor<2x2xi32>) -> i32 {
  %i = arith.constant 1 : index
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %r = tensor.extract %flat[%i] : tensor<4xi32>
  func.return %r : i32
}'''
comparison = repro.interpreter.comparison.Comparison(parse(text)[1])
found = comparison.advance(parse(text.replace("constant 1", "constant 2"))[1], 1)
assert (int(found.after), int(found.before)) == found.input[0].elements[1:3]
"""


def test_a_project_that_is_imported_after_us_gets_and_gives_shaped_arrays():
    subprocess.run([sys.executable, "-c", PROJECT], cwd=ROOT / "tests", check=True)


PROJECT_WITH_CONTROL_FLOW = """
from xdsl.dialects import test
from xdsl.interpreter import InterpreterFunctions, ReturnedValues, Successor
from xdsl.interpreter import impl, impl_terminator, register_impls
from repro.interpreter.comparison import Comparison
from support.tools import parse

@register_impls
class Functions(InterpreterFunctions):
    @impl(test.TestOp)
    def last_op_twice(self, interpreter, op, args):
        (once,) = interpreter.run_ssacfg_region(op.regions[0], args)
        return interpreter.run_op(op.regions[0].last_block.first_op, (once, once))

    @impl_terminator(test.TestTermOp)
    def leave(self, interpreter, op, args):
        return Successor(op.successors[0], args) if op.successors else ReturnedValues(args), ()

text = '''func.func @f(%x: i32) -> i32 {
  %r = "test.op"(%x) ({
  ^a(%a: i32): "test.termop"(%a)[^b] : (i32) -> ()
  ^b(%b: i32): %c = arith.addi %b, %b : i32
    "test.termop"(%c) : (i32) -> ()
  }) : (i32) -> i32
  func.return %r : i32
}'''
found = Comparison(parse(text)[1]).advance(parse(text.replace("addi", "subi"))[1], 1)
assert (int(found.before), int(found.after)) == (4 * found.input[0].elements[0], 0)
"""


def test_a_projects_functions_may_branch_and_run_our_ops():
    command = [sys.executable, "-c", PROJECT_WITH_CONTROL_FLOW]
    subprocess.run(command, cwd=ROOT / "tests", check=True)


PROJECT_THAT_RUNS_A_SYMBOL = """
from xdsl.dialects import test
from xdsl.interpreter import InterpreterFunctions, impl, register_impls
from repro.interpreter.behaviour import observe
from repro.interpreter.executable import Executable
from support.tools import parse

@register_impls
class Functions(InterpreterFunctions):
    @impl(test.TestOp)
    def run_named(self, interpreter, op, args):
        return interpreter.run_op("named", args)

    @impl(test.TestPureOp)
    def greet(self, interpreter, op, args):
        interpreter.print("hello", end="")
        return ()

executable = Executable(parse('''"test.pureop"() {sym_name = "named"} : () -> ()
func.func @f() { "test.op"() : () -> () func.return }''')[1])
seen = observe(executable, *executable.functions(), (), 100)
assert (seen.stop, seen.printed) == (None, "hello")
"""


def test_a_projects_functions_may_run_an_op_by_its_symbol():
    command = [sys.executable, "-c", PROJECT_THAT_RUNS_A_SYMBOL]
    subprocess.run(command, cwd=ROOT / "tests", check=True)
