import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from repro import make_reproducer
from repro.triage import reduce, triage
from support.tools import FUNCTIONS, parse

SOURCE = """
from xdsl.passes import ModulePass
import edited_helper

class Edited(ModulePass):
    name = "edited"

    def apply(self, ctx, op):
        assert {}
"""


def test_a_worker_that_outlives_a_call_loads_edited_code_again(here):
    make_reproducer("cse", parse()[1], path := here / "cases" / "r.mlir")
    path.write_text(path.read_text().replace("module(cse)", "module(edited)"))
    edits = [("False", ""), ("edited_helper.OK", "OK = True"), ("edited_helper.OK", "OK = 0")]
    failing = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as workers:
        for condition, helper in edits:
            (here / "edited.py").write_text(SOURCE.format(condition))
            (here / "edited_helper.py").write_text(helper)
            found = triage("cases", executor=workers, load="edited.py")
            assert not found.unreadable
            failing.append(len(found.groups))
    assert failing == [1, 0, 1]


@pytest.mark.slow
def test_tests_that_are_cut_short_leave_no_temporary_files(here, monkeypatch):
    (here / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(here / "tmp"))
    (here / "in.mlir").write_text(FUNCTIONS)
    # The candidates that fail are slow, so those after one that passes are killed as they run.
    test = "dirname {} >> folders; grep -q muli {} || { sleep 0.05; false; }"
    reduce("in.mlir", "out.mlir", test=test, jobs=3)
    assert (here / "folders").read_text().startswith(str(here / "tmp"))
    assert os.listdir("tmp") == []


def test_a_worker_in_another_folder_is_sent_a_script_whose_classes_alone_are_loaded(here):
    make_reproducer("cse", parse()[1], path := here / "cases" / "r.mlir")
    path.write_text(path.read_text().replace("module(cse)", "module(edited)"))
    script = SOURCE.format("False").replace("import edited_helper", "") + "raise SystemExit(3)\n"
    (here / "edited.py").write_text(script)
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, initializer=os.chdir, initargs=["cases"]) as workers:
        found = triage("cases", executor=workers, load="edited.py:classes")
    assert (found.unreadable, [group.failure.type for group in found.groups]) == (
        {},
        ["AssertionError"],
    )
