"""Loading a script that was never meant to be imported."""

import sys
from types import ModuleType

import pytest

from repro.pipeline.project.driver import import_source
from repro.system.origins import origin_of

pytestmark = pytest.mark.usefixtures("here")

GUARD = 'if __name__ == "__main__":\n'


@pytest.mark.parametrize(
    ("name", "text", "origin"),
    [
        ("a.py", f"class A: ...\n{GUARD}    main()", "a.py"),
        ("a", f"class A: ...\n{GUARD}    main()", "./a"),
        ("a.py", "class A: ...\nmain()", "a.py:classes"),
        ("a.py", f"{GUARD}    class A: ...\n    main()", "a.py:classes"),
        ("a.py", f"class A: ...\nargs = parser.parse_args()\n{GUARD}    main()", "a.py:classes"),
    ],
)
def test_the_origin_of_a_scripts_class_loads_it(name, text, origin, here, monkeypatch):
    (here / name).write_text(text)
    main = ModuleType("__main__")
    main.__file__ = str(here / name)
    monkeypatch.setitem(sys.modules, "__main__", main)
    assert origin_of(type("A", (), {"__module__": "__main__"})) == origin
    assert origin_of(import_source(origin).A) == origin


def test_classes_get_the_tables_that_they_use_as_the_script_filled_them(here):
    (here / "filled.py").write_text(
        "COSTS = {}\n"
        "class A:\n"
        "    def costs(self): return COSTS\n"
        "COSTS.update(add=1)\n"
        "module = compile_it()\n"
        "COSTS.update(last=module)\n"
    )
    assert import_source("filled.py:classes").A().costs() == {"add": 1}


def test_a_script_does_not_take_our_arguments_for_its_own(here, monkeypatch):
    (here / "nosy.py").write_text("import sys\nARGUMENTS = sys.argv[1:]")
    monkeypatch.setattr(sys, "argv", ["repro", "replay", "crash.mlir"])
    assert import_source("nosy.py").ARGUMENTS == []
    assert sys.argv[1:] == ["replay", "crash.mlir"]


@pytest.mark.parametrize(
    ("statement", "is_run"),
    [
        ("handle = enrol(Mine)", True),
        ("enrol(Mine.name, lambda: Mine)", True),
        ("TABLE['mine'] = Mine", True),
        ("for each in (Mine, Mine):\n    enrol('mine', each)", True),
        (f"{GUARD}    enrol(Mine)\n    1 / 0", True),
        ("enrol(Mine())", False),
        ("enrol('input.mlir', Mine)", False),
        ("run_all(Mine)", False),
        ("for each in (Mine, Mine):\n    enrol(each())", False),
    ],
)
def test_loading_classes_registers_them_and_does_no_other_work(statement, is_run, here):
    (here / "enrols.py").write_text(
        "TABLE = {}\n"
        "def enrol(*what): TABLE[what] = 1\n"
        "def run_all(what): TABLE[what] = 1\n"
        "class Mine:\n"
        "    name = 'mine'\n"
        "    def table(self): return TABLE\n" + statement
    )
    assert bool(import_source("enrols.py:classes").Mine().table()) == is_run
