"""The way from a crash to a test, on whichever xDSL is installed and from one to another."""

import logging
import shlex
from pathlib import Path

import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro import PassManager, read_reproducer
from repro.triage import replay
from repro_passes.do_nothing import DoNothingPass
from support.tools import ROOT, context, run

pytestmark = [pytest.mark.each_xdsl, pytest.mark.floors]

CRASH = [ROOT / "examples/select.mlir", "-p", "canonicalize,cse,convert-arith-to-riscv"]
WRITTEN_BY = sorted((Path(__file__).parent / "written_by").glob("*.mlir"))


@pytest.mark.slow
def test_crash_replay_and_reduce(here):
    crashed = run("repro-opt", *CRASH, "--crash-reproducer=r.mlir")
    assert crashed.returncode == 1
    assert "warning" not in crashed.stderr
    assert replay("r.mlir").verdict == "same"
    reduced = run("repro", "reduce", "r.mlir", "-o", "test.mlir", "--as-test")
    assert (reduced.returncode, "warning" in reduced.stderr) == (0, False), reduced.stderr
    run_line, *lines = (here / "test.mlir").read_text().strip().splitlines()
    assert len(lines) <= 8
    stock = run(*shlex.split(run_line.removeprefix("// RUN:").replace("%s", "test.mlir")))
    assert stock.args[0].name == "xdsl-opt"
    assert "Select is not supported" in stock.stderr


@pytest.mark.parametrize("path", WRITTEN_BY, ids=lambda path: path.stem)
def test_a_file_from_another_release_fails_as_recorded(path, caplog):
    assert f'version.xdsl: "{path.stem}"' in path.read_text()
    assert replay(path).verdict == "same"
    read_reproducer(path).load()[1].verify()
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_pipelines_callback_is_called_as_this_release_calls_it():
    calls = []
    passes = DoNothingPass(), DoNothingPass()
    pipeline = PassPipeline(passes, lambda before, _, after: calls.append((before, after)))
    pipeline.apply(context(), ModuleOp([]))
    expected, calls = calls, []
    PassManager(pipeline).run(context(), ModuleOp([]))
    assert calls == expected != []
