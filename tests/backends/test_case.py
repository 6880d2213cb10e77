"""The middle layer: a case, its attempts and its stages, on both backends."""

import os
import signal
import time
from dataclasses import replace
from importlib import import_module

import pytest

from repro import ReproError
from repro.backends.attempt import attempt
from repro.backends.case import Case, Setup, StageSummary
from repro.backends.watcher import deadline, report
from repro.reproducer.model import ReproducerFile
from repro.triage import bisect, profile
from support.tools import FUNCTIONS


@pytest.fixture(params=["xdsl", "tool"])
def tool(request):
    return request.getfixturevalue("mlir_opt") if request.param == "tool" else None


def test_the_stages_are_the_same_on_both_backends(record, tool):
    case = Case.open(record("cse,cse,canonicalize"), Setup.of(tool, (), False, None), None)
    surveyed = case.survey(ir := case.load())
    assert ir.count_ops() == 11
    assert surveyed.reported(StageSummary) == [(9, True), (9, False), (9, False)]
    assert (surveyed.failure, len(surveyed.record.seconds)) == (None, 3)


def test_a_stage_keeps_the_ir_from_before_its_step(record, tool):
    case = Case.open(record("cse,cse"), Setup.of(tool, (), False, None), None)
    texts = case.attempt(lambda: [s.before().text for s in list(case.stages(case.load_here()))])
    assert [text.count("arith.addi") for text in texts.value] == [FUNCTIONS.count("addi"), 1]


def test_reports_survive_a_death_for_which_no_pass_is_blamed():
    def die():
        report(1)
        os.kill(os.getpid(), signal.SIGKILL)

    died = attempt(die)
    assert (died.reported(int), died.record) == ([1], None)
    assert str(died.problem) == "the process ended by SIGKILL while no pass was running"


def test_a_deadline_says_what_ran_out_of_time():
    def dawdle():
        with deadline("the kettle had boiled", 0.05):
            time.sleep(30)

    assert "the time ran out before the kettle had boiled" in str(attempt(dawdle).problem)


@pytest.mark.slow
def test_the_time_of_a_check_does_not_count_against_a_pass(record, tool):
    path = record("canonicalize,cse")
    with pytest.raises(ReproError, match="nothing to find"):
        bisect(path, "out.mlir", check="sleep 1.2; true", timeout=2, tool=tool)
    with pytest.raises(ReproError, match="ran out before the check had ended"):
        bisect(path, "out.mlir", check="sleep 30; true", timeout=1, tool=tool)


def test_looking_for_the_rewrite_does_not_repeat_a_warning(record, caplog):
    case = Case.open(record("test-pass-create-invalid-ir"), Setup(), None)
    ir = replace(case.file.ir, project=replace(case.file.ir.project, driver="theirs:Opt"))
    case = case.with_file(replace(case.file, ir=ir))
    assert case.blame(case.replay()) is not None
    assert caplog.text.count("was recorded with the driver theirs:Opt") == 1


def test_with_only_a_time_to_give_up_at_parsing_may_take_until_then(record, monkeypatch):
    case = Case.open(record("cse"), Setup(), None)
    monkeypatch.setattr(Case, "_parse_seconds", 1e-9)
    load = ReproducerFile.load
    monkeypatch.setattr(ReproducerFile, "load", lambda *given: time.sleep(0.2) or load(*given))
    assert case.load(give_up_at=time.monotonic() + 60).count_ops() == 11


def test_the_hottest_functions_leave_out_our_own_reports_to_the_watcher(record, monkeypatch):
    monkeypatch.setattr(import_module("repro.triage.profile"), "_MOST_FUNCTIONS", None)
    names = [hot.function for hot in profile(record("cse"), repeats=1).hottest]
    assert "<built-in method builtins.isinstance>" in names
    assert "<built-in method posix.write>" not in names
