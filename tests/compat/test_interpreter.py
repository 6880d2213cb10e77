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
