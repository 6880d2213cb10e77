import json
import re

import pytest

from repro import (
    ArtifactDumper,
    PassManager,
    ReproError,
    make_reproducer,
    read_reproducer,
)
from support.passes import Misbehave
from support.tools import ROOT, capture, parse, run, start


def kept(folder):
    """The names of the artifacts in each transaction."""
    transactions = sorted(path for path in folder.glob("[!.]*"))
    return [sorted(path.name[5:] for path in each.glob("[!.]*")) for each in transactions]


@pytest.mark.parametrize(
    ("retain", "counts"),
    [("never", [0, 0, 0]), ("crashes", [0, 0, 1]), ("errors", [0, 1, 2]), ("all", [1, 2, 3])],
)
def test_what_each_policy_keeps(retain, counts, tmp_path):
    dumper = ArtifactDumper(tmp_path, retain=retain)
    capture("cse", dumper)
    assert kept(tmp_path) == [["reproducer.mlir"]] * counts[0]
    failure = capture("cse,test-pass-failure", dumper, local=True)
    assert kept(tmp_path) == [["reproducer.mlir"]] * counts[1]
    if retain in ("errors", "all"):
        assert len(read_reproducer(failure.reproducer).pipeline) == 1
    else:
        assert failure.reproducer is None
    capture(Misbehave("dawdle"), dumper, slower_than=0.1)
    assert kept(tmp_path) == [["reproducer.mlir"]] * counts[2]


def test_the_stages_of_one_compilation_stay_together(tmp_path):
    dumper = ArtifactDumper(tmp_path)
    for last_stage in ("dce", "test-pass-failure"):
        with dumper.transaction() as transaction:
            transaction.write_artifact("source", "txt", "x + 1")
            capture("cse", dumper)
            capture(last_stage, dumper)
    assert kept(tmp_path) == [["reproducer.mlir", "reproducer.mlir", "source.txt"]]


def test_a_transaction_that_is_held_open_is_a_destination_too(tmp_path):
    transaction = ArtifactDumper(tmp_path).transaction()
    capture("cse", transaction)
    transaction.retain()
    assert kept(tmp_path) == [["reproducer.mlir"]]


def test_a_broken_folder_changes_nothing(tmp_path):
    (tmp_path / "file").write_text("")
    dumper = ArtifactDumper(tmp_path / "file" / "artifacts", retain="all")
    assert capture("cse", dumper) is None
    assert re.search(
        "always fails(.|\n)*could not write", str(capture("test-pass-failure", dumper))
    )


def test_the_environment_switches_capture_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDSL_REPRO_DIR", str(tmp_path))
    capture("cse", None)
    assert capture("test-pass-failure", None).reproducer.is_relative_to(tmp_path)
    monkeypatch.setenv("XDSL_REPRO_RETAIN", "all")
    capture("cse", None)
    monkeypatch.setenv("XDSL_REPRO_RETAIN", "most")
    capture("cse", None)
    assert len(kept(tmp_path)) == 2
    assert "XDSL_REPRO_RETAIN" in caplog.text


WORKER = """
import os, sys, time
from concurrent.futures import ThreadPoolExecutor
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.context import Context
from repro import ArtifactDumper, PassManager, PipelineFailure

worker, began = int(sys.argv[1]), []
dumper = ArtifactDumper("artifacts", retain="all")
managers = {how: PassManager(f"cse,{how}") for how in
            ("dce", "test-pass-failure", "test-pass-crash{how=kill}")}
for manager in managers.values():
    manager.enable_reproducer(dumper)

def compile(number):
    how = "test-pass-failure" if number % 5 == 0 else "dce"
    if worker % 2 and number == 124:
        how = "test-pass-crash{how=kill}"
    os.write(1, f"began {worker}-{number} {how}\\n".encode())
    began.append(number)
    while "kill" in how and len(began) < 125:
        time.sleep(0.001)
    try:
        managers[how].run(Context(), ModuleOp([], sym_name=StringAttr(f"{worker}-{number}")))
    except PipelineFailure:
        pass
    os.write(1, f"ended {worker}-{number} {how}\\n".encode())

with ThreadPoolExecutor(4) as pool:
    list(pool.map(compile, range(125)))
"""


@pytest.mark.slow
def test_eight_processes_of_four_threads_lose_tear_and_overwrite_nothing(here):
    workers = [start("python", "-c", WORKER, number) for number in range(8)]
    said = [line.split() for worker in workers for line in worker.communicate()[0].splitlines()]
    assert [worker.returncode for worker in workers] == [0, -9] * 4
    began = {name: how for event, name, how in said if event == "began"}
    ended = {name for event, name, _ in said if event == "ended"}
    assert len(began) == 1000
    found = {}
    for transaction in (here / "artifacts").glob("[!.]*"):
        # A kill between writing the file and removing the pending one leaves both.
        stored = [read_reproducer(path) for path in sorted(transaction.glob("*.mlir"))]
        for name in {each.load()[1].sym_name.data for each in stored}:
            assert name not in found
            found[name] = stored[0].failure and stored[0].failure.kind
    killed = {name for name, how in began.items() if "kill" in how}
    assert ended | killed <= found.keys() <= began.keys()
    assert {found[name] for name in killed} == {"died"}
    assert all(found[name] == (None if began[name] == "dce" else "exception") for name in ended)


@pytest.mark.slow
def test_the_example_runtime(tmp_path):
    result = run("python", ROOT / "examples" / "runtime.py", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Attach that folder" in result.stdout
    assert kept(tmp_path) == [["reproducer.mlir", "reproducer.mlir", "source.mlir"]]
    report = json.loads(run("repro", "triage", "--json", tmp_path).stdout)
    assert [len(report[key]) for key in ("groups", "succeeding", "unreadable")] == [1, 1, 0]


def test_always_keeps_a_failure_under_any_policy_that_keeps_a_success(tmp_path):
    dumper = ArtifactDumper(tmp_path, retain="crashes")
    assert capture("test-pass-failure", dumper, always=True).reproducer.exists()


def test_the_environment_joins_a_host_that_uses_the_same_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDSL_REPRO_DIR", str(tmp_path))
    dumper = ArtifactDumper(tmp_path)
    with dumper.transaction():
        capture("cse", None)
        capture("test-pass-failure", dumper)
    assert kept(tmp_path) == [["reproducer.mlir"] * 2]


def test_a_broken_folder_does_not_hide_a_refusal(here):
    (here / "file").write_text("")
    make_reproducer("advised-inline{model=m}", parse()[1], "r.mlir")
    stored = read_reproducer("r.mlir")
    manager = PassManager(stored.pipeline)
    manager.enable_reproducer(ArtifactDumper("file/artifacts"))
    with pytest.raises(ReproError, match="--trust"):
        manager.run(*stored.load())
