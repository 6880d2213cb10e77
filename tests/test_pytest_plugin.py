from xml.etree import ElementTree

import pytest

from repro import make_reproducer, read_reproducer
from repro.reproducer.reading import read_file
from support.tools import parse, run

pytestmark = pytest.mark.floors

TESTS = """
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from repro import PassManager, PipelineFailure

def compile(pipeline):
    PassManager(pipeline).run(Context(), ModuleOp([]))

@pytest.mark.parametrize("name", ["a/b", "a:b"])
def test_fails(name):
    try:
        compile("cse,test-pass-failure")
    finally:
        with pytest.raises(PipelineFailure):
            compile("test-pass-create-invalid-ir")

def test_applies_it():
    from repro_passes.fail import FailPass
    FailPass().apply(Context(), ModuleOp([]))

def test_expects_it():
    with pytest.raises(PipelineFailure):
        compile("test-pass-failure")

def test_fails_by_itself():
    compile("cse")
    assert False
"""


def pytest_run(*args):
    return run("pytest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", *args)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
@pytest.mark.slow
def test_a_failing_test_leaves_its_reproducer(workers, here):
    (here / "test_mine.py").write_text(TESTS)
    report = pytest_run("--repro-dir=repros", *workers).stdout
    assert "4 failed, 1 passed" in report
    files = list((here / "repros").iterdir())
    assert len(files) == 3
    for file in files:
        assert file.name.startswith(("test_mine.py-test_fails-a-b", "test_mine.py-test_appl"))
        assert str(file) in report.partition("= reproducers =")[2]
        assert read_reproducer(file).failure.pass_name == "test-pass-failure"


def test_it_does_nothing_unless_asked(here):
    (here / "test_mine.py").write_text("import sys\ndef test(): assert 'repro' not in sys.modules")
    make_reproducer("test-pass-failure", parse()[1], "bug.mlir")
    assert " 1 passed in " in pytest_run().stdout


@pytest.mark.parametrize("testpaths", ["", "testpaths = unit"])
def test_reproducers_are_regression_tests(testpaths, here):
    (here / "pytest.ini").write_text(f"[pytest]\nrepro_regressions = bugs\n{testpaths}")
    (here / "unit").mkdir()
    make_reproducer("test-pass-failure", parse()[1], "unit/ignored.mlir")
    make_reproducer("cse", parse()[1], "bugs/fixed.mlir")
    make_reproducer("test-pass-crash{how=segfault}", parse()[1], "bugs/open.mlir")
    report = pytest_run().stdout
    assert "1 failed, 1 passed" in report
    assert "FAILED bugs/open.mlir::replay" in report
    assert "SIGSEGV" in report


INDIRECT = """
import os, subprocess, sys
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import DeadCodeElimination
from repro_passes.crash import CrashPass

class Spoil(ModulePass):
    name = "spoil"
    def apply(self, ctx, op):
        op.body.block.add_op(ReturnOp())

def test_verifies():
    ctx, module = Context(), ModuleOp([])
    for each in (DeadCodeElimination(), Spoil(), DeadCodeElimination()):
        each.apply(ctx, module)
    module.verify()

def test_spoils_it_itself():
    DeadCodeElimination().apply(Context(), module := ModuleOp([]))
    module.body.block.add_op(ReturnOp())
    module.verify()

def crash(how):
    CrashPass(how).apply(Context(), ModuleOp([]))

def child(how, **options):
    subprocess.run([sys.executable, "-c", f"import test_mine; test_mine.crash({how!r})"], **options)

def test_expects_a_child_to_fail():
    child("raise")

def test_child():
    child("segfault", check=True, env={**os.environ, "PYTHONPATH": "."})

def test_worker():
    crash("kill")
"""


@pytest.mark.slow
def test_invalid_ir_a_subprocess_and_a_dead_worker_reach_the_report_and_junit(here):
    (here / "test_mine.py").write_text(INDIRECT)
    (here / "pyproject.toml").write_text('[tool.repro]\nload = ["loaded.py"]')
    (here / "loaded.py").write_text("open('was-loaded', 'w').close()")
    report = pytest_run("--repro-dir=repros", "-n1", "--junitxml=junit.xml").stdout
    assert "4 failed, 1 passed" in report
    assert not (here / "was-loaded").exists()
    cases = {case.get("name"): case for case in ElementTree.parse("junit.xml").iter("testcase")}
    found = {}
    for path in (here / "repros").iterdir():
        file = read_file(path)
        test = file.made_by.partition("::")[2]
        found[test] = file.failure.pass_name, file.failure.kind
        assert f"{file.made_by}: {path}" in report.partition("= reproducers =")[2]
        assert str(path) in "".join(cases[test].itertext())
    assert found == {
        "test_verifies": ("spoil", "verify"),
        "test_child": ("test-pass-crash", "signal"),
        "test_worker": ("test-pass-crash", "died"),
    }
    [spoiled] = here.glob("repros/*test_verifies*")
    assert "fails as recorded" in run("repro", "replay", spoiled, "--load=test_mine.py").stdout


def test_the_regression_folder_takes_its_code_from_the_projects_table(here):
    (here / "mine.py").write_text(INDIRECT.replace("op.body.block.add_op(ReturnOp())", "pass"))
    make_reproducer("cse", parse()[1], path := here / "bugs/fixed.mlir")
    path.write_text(path.read_text().replace("(cse)", "(spoil)"))
    (here / "pyproject.toml").write_text(
        '[tool.repro]\nload = ["mine.py"]\n[tool.pytest.ini_options]\nrepro_regressions = ["bugs"]'
    )
    assert "spoil" in path.read_text()
    assert " 1 passed in " in pytest_run().stdout


def test_a_suite_that_replaces_popen_runs_as_before(here):
    (here / "test_mine.py").write_text(
        "import subprocess, unittest.mock\n"
        "def test_first(): subprocess.Popen = unittest.mock.Mock()\n"
        "def test_second(): subprocess.Popen('absent')"
    )
    assert " 2 passed in " in pytest_run("--repro-dir=repros").stdout


def test_a_lit_test_that_ran_only_in_part_does_not_pass(here):
    (here / "pytest.ini").write_text("[pytest]\nrepro_regressions = bugs")
    (here / "bugs").mkdir()
    whole = "// RUN: xdsl-opt %s -p cse | filecheck %s\nbuiltin.module {}\n"
    (here / "bugs/whole.mlir").write_text(whole)
    (here / "bugs/part.mlir").write_text(f"{whole}// RUN: xdsl-opt %s -p test-pass-failure\n")
    report = pytest_run().stdout
    assert "1 failed, 1 passed" in report
    assert "part.mlir ran only in part" in report
    assert "several pipelines" in report
