import subprocess
import sys
from pathlib import Path

import pytest

from repro.reduce.new_process import new_process, starting_ahead
from support.tools import FUNCTIONS, run

FAILS_ONLY_IN_THE_COMMAND = """
import os, sys
from xdsl.passes import ModulePass

IS_NEW_PROCESS = "-c" in sys.orig_argv
if IS_NEW_PROCESS:
    print("noise" * 100_000)
    with open("started.txt", "a") as log:
        print(os.environ.get("LOADED", "before"), file=log)
os.environ["LOADED"] = "after"

class Local(ModulePass):
    name = "local"

    def apply(self, ctx, op):
        assert IS_NEW_PROCESS
"""


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_the_command_starts_it_before_any_code_is_loaded_and_heeds_its_objection(jobs, tmp_path):
    Path(tmp_path, "local.py").write_text(FAILS_ONLY_IN_THE_COMMAND)
    capture = ("-p", "local", "--crash-reproducer=crash.mlir")
    run("repro-opt", "--load=local.py", *capture, stdin=FUNCTIONS, cwd=tmp_path)
    result = run(
        "repro", "reduce", "crash.mlir", "--load=local.py", "-o", "out.mlir", jobs, cwd=tmp_path
    )
    assert result.returncode == 1
    assert "when run from that file, it succeeded" in result.stderr
    assert ("give -j1" in result.stderr) == (jobs == "-j2")
    assert Path(tmp_path, "started.txt").read_text().split() == ["before"]


def test_one_that_was_started_ahead_is_taken_once_and_ends_with_the_block():
    with starting_ahead():
        with new_process() as first, new_process() as second:
            assert first is not second
        assert (first.poll() is None, second.poll() is None) == (True, False)
    assert first.poll() is not None


def test_starting_it_needs_no_xdsl():
    code = "import sys, repro.cli.main, repro.reduce.new_process; sys.exit('xdsl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
