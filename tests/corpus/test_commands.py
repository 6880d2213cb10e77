"""Real pipelines and real failures, through the commands."""

from pathlib import Path

import pytest
from xdsl.xdsl_opt_main import xDSLOptMain

from repro import read_reproducer
from repro.cli import ReproducerMixin
from repro.compat.passes import PipelineTextError
from repro.triage import replay
from support.tools import in_process, run

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]


def command_line(case):
    Path("in.mlir").write_text(case["text"])
    return ["in.mlir", "-p", case["pipeline"], *case["flags"]]


def test_the_output_and_verdict_are_xdsl_opts_and_so_are_the_replays(pipelines_case):
    arguments = command_line(pipelines_case)
    # With a time limit, the rewrites are followed too.
    flags = ["--generate-reproducer=r.mlir", "--timeout=600"]
    # The watched child goes first, so that it and xdsl-opt both start from this process's blobs.
    first = in_process(ReproducerMixin, *arguments, *flags)
    if not pipelines_case["succeeds"]:
        with pytest.raises((Exception, PipelineTextError)) as raised:
            in_process(xDSLOptMain, *arguments)
        assert first[:2] == (1, "")
        failure = read_reproducer("r.mlir").failure
        assert failure.type == type(raised.value).__name__
        assert str(raised.value).strip().partition("\n")[0] in failure.message
        assert replay("r.mlir").verdict == "same"
        return
    assert first[:2] == in_process(xDSLOptMain, *arguments)[:2]
    assert in_process(ReproducerMixin, "--run-reproducer", "r.mlir")[:2] == first[:2]


def test_both_reproducers_fail_the_same_way_in_a_new_process(crashes_case):
    for name, flags in (("cases/crash.mlir", []), ("cases/local.mlir", ["--local-reproducer"])):
        in_process(
            ReproducerMixin, *command_line(crashes_case), f"--crash-reproducer={name}", *flags
        )
        failure = read_reproducer(name).failure
        assert failure.pass_name == crashes_case["pass_name"]
        assert failure.step == (0 if flags else crashes_case["pass_index"])
        assert failure.type == crashes_case["exception_type"]
        assert failure.kind == {"pass": "exception", "verify": "verify"}[crashes_case["stage"]]
    assert f"2 files: {failure.signature}\n" in run("repro", "triage", "cases").stdout


def test_a_real_hang(hangs_case):
    flags = ["--timeout=2", "--crash-reproducer=r.mlir", "--local-reproducer"]
    assert run("repro-opt", *command_line(hangs_case), *flags).returncode == 124
    assert "xdsl/" in read_reproducer("r.mlir").failure.traceback
    result = replay("r.mlir")
    assert result.verdict == "same"
    assert "never returned" in result.blame.summary
    assert result.blame.patterns[0].source.startswith("xdsl/transforms/")
