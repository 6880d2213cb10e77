"""replay, bisect, profile and triage."""

import json
import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from repro import ReproError, make_reproducer, read_reproducer
from repro.triage import bisect, profile, triage
from support import passes
from support.passes import Misbehave
from support.tools import FUNCTIONS, parse, run

LOAD = f"--load={passes.PATH}"


@pytest.mark.parametrize(
    ("edit", "status", "words"),
    [
        (("", ""), 1, "fails as recorded"),
        (('version.xdsl: "', 'version.xdsl: "0.0.'), 1, "recorded with xdsl 0.0."),
        (('"arith.muli"(', '"arith.addi"('), 125, "fails differently\n  recorded:"),
        (("(two-bugs)", "(cse)"), 0, "succeeds"),
        (("(two-bugs)", "(test-pass-crash{how=hang})"), 125, "timed out"),
        (("(two-bugs)", "(no-such)"), 125, "unknown pass"),
        (('"arith.muli"(', '"arith.muli"'), 125, "r.mlir:6:"),
    ],
)
def test_replay_exits_as_git_bisect_expects(edit, status, words, record):
    path = record(passes.TwoBugs())
    path.write_text(path.read_text().replace(*edit))
    result = run("repro", "replay", "r.mlir", LOAD, f"--timeout={1 if 'hang' in edit[1] else 60}")
    assert result.returncode == status
    assert words in result.stdout + result.stderr


def test_bisect_finds_the_first_bad_step(here):
    make_reproducer(["cse", passes.Miscompile(), "dce"], parse()[1], "r.mlir")
    result = run(
        "repro", "bisect", "r.mlir", LOAD, "--check", "! grep -q 'arith.divsi %'", "-o", "out.mlir"
    )
    assert "after step 2, pass 'miscompile'" in result.stdout
    stored = read_reproducer("out.mlir")
    assert (str(stored.pipeline), stored.failure) == ("builtin.module(miscompile)", None)
    assert str(stored.load()[1]).count("arith.addi") == 1


@pytest.mark.parametrize(
    ("pipeline", "check", "cause"),
    [
        ("cse", "false", "already fails on the input"),
        ("cse", "true", "nothing to find"),
        ("cse,test-pass-failure", "true", "held until pass 'test-pass-failure'"),
    ],
)
def test_bisect_says_when_there_is_no_such_step(pipeline, check, cause, record):
    with pytest.raises(ReproError, match=cause):
        bisect(record(pipeline), "out.mlir", check=check)


@pytest.mark.floors
@pytest.mark.slow
def test_profile(record, here):
    path = record(["cse", Misbehave("dawdle"), "dce"])
    result = profile(path, repeats=2, trace="trace.json", output="slowest.mlir")
    assert [(s.ops_before, s.ops_after) for s in result.steps] == [(11, 9), (9, 9), (9, 9)]
    assert result.slowest_step == 1
    assert min(result.steps[1].seconds, result.steps[1].recorded_seconds) >= 0.25
    assert sum(step.share for step in result.steps) == pytest.approx(1)
    assert "sleep" in result.hottest[0].function
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"][::2] == ["cse", "dce"]
    assert str(read_reproducer("slowest.mlir").pipeline) == "builtin.module(misbehave{how=dawdle})"

    (here / "saved.json").write_text(result.to_json())
    other = record("dce,canonicalize", path="other.mlir")
    for against in ("saved.json", path):
        compared = profile(other, repeats=1, against=against)
        assert [step.against_seconds is None for step in compared.steps] == [False, True]
    table = run(
        "repro", "profile", other, "--against=saved.json", "--step=2", "-o", "step.mlir"
    ).stdout
    assert table.split()[:2] == ["step", "pass"]
    assert "Hottest functions" in table
    assert str(read_reproducer("step.mlir").pipeline) == "builtin.module(canonicalize)"


def test_profile_goes_as_far_as_a_pipeline_that_dies(here):
    make_reproducer("cse,test-pass-crash{how=abort},dce", parse()[1], "r.mlir")
    result = profile("r.mlir", repeats=1)
    assert ([step.ops_after for step in result.steps], result.failure.type) == (
        [9, None],
        "SIGABRT",
    )


@pytest.fixture
def folder(record, here):
    record(passes.TwoBugs(), path="cases/big.mlir")
    record(
        ["cse", passes.TwoBugs()], FUNCTIONS[: FUNCTIONS.index("func.func @main")], "cases/in/small"
    )
    record(passes.TwoBugs(), FUNCTIONS.replace("muli", "addi"), "cases/other.mlir")
    record("cse", path="cases/fine.mlir")
    for how in ("kill", "hang"):
        make_reproducer(f"test-pass-crash{{how={how}}}", parse()[1], f"cases/{how}.mlir")
    (here / "cases" / "corrupt.mlir").write_bytes(b"\xff{-#")
    (here / "cases" / "notes.txt").write_text("not a reproducer")
    return here / "cases"


def check(report):
    assert [group["count"] for group in report["groups"]] == [2, 1, 1, 1]
    assert Path(report["groups"][0]["smallest"]).name == "small"
    assert {group["failure"]["kind"] for group in report["groups"]} == {
        "exception",
        "signal",
        "timeout",
    }
    assert [Path(path).name for path in report["succeeding"]] == ["fine.mlir"]
    assert [Path(entry["file"]).name for entry in report["unreadable"]] == ["corrupt.mlir"]


@pytest.mark.slow
def test_triage_groups_and_reduces(folder):
    report = json.loads(
        run("repro", "triage", folder, LOAD, "--timeout=1", "--json", "--reduce").stdout
    )
    check(report)
    for group in report["groups"]:
        reduced = read_reproducer(group["reduced"])
        assert reduced.failure.signature == group["signature"]
        assert len(list(reduced.load()[1].walk())) <= 4
    text = run("repro", "triage", folder, LOAD, "--timeout=1").stdout
    assert text.endswith(
        "5 failing in 4 groups, 0 no longer failing, "
        "1 succeeding with no failure recorded, 1 unreadable\n"
    )


@pytest.mark.slow
def test_triage_on_workers_that_see_none_of_the_files(folder, here):
    shutil.copy(passes.PATH, "passes.py")
    (here / "far").mkdir()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, context, initializer=os.chdir, initargs=("far",)) as pool:
        result = triage("cases", executor=pool, load=["passes.py"], timeout=1)
    check(json.loads(result.to_json()))


@pytest.mark.floors
@pytest.mark.slow
def test_triage_on_dask(folder):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        flags = [LOAD, "--timeout=1", "--json", "--scheduler", cluster.scheduler_address]
        check(json.loads(run("repro", "triage", folder, *flags).stdout))
