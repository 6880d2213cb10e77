"""Comparing results works, or says which xDSL it needs; and costs nothing until it is asked for."""

import subprocess
import sys

import pytest
from xdsl.interpreters import builtin

from repro import PassManager, ReproError
from support.tools import parse

pytestmark = pytest.mark.each_xdsl


def test_an_older_interpreter_is_refused_by_name(monkeypatch):
    if hasattr(builtin, "scalar_attr"):
        PassManager("cse", verify_results=True).run(*parse())
        monkeypatch.delattr(builtin, "scalar_attr")
    with pytest.raises(ReproError, match=r"needs xDSL 0\.75 or later, and this is xDSL 0\."):
        PassManager("cse", verify_results=True)


def test_the_interpreter_is_not_imported_unasked():
    code = "import sys, repro.cli.main, repro.cli.opt.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "repro.cli.opt.session" in imported
    assert not {"xdsl.interpreters", "repro.interpreter.machine"} & set(imported)
