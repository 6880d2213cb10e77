import pytest

from repro import make_reproducer, read_reproducer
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
