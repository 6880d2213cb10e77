"""examples/tally, from a red job to a summary and a reduced test, with no flag for its code."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from support.tools import BIN, ROOT, run


@pytest.mark.slow
def test_from_a_red_run_to_a_summary_and_a_reduced_test(here, monkeypatch):
    pytest.importorskip("lit")
    shutil.copytree(ROOT / "examples", here, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    # The example's jobs are not part of this test, which would be recorded as their origin.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    for suite, says in (("lit -j1 tally/tests", "Passed: 1"), ("pytest -q", "1 failed, 2 passed")):
        job = run("repro", "run", "--summary=job.md", "--", *suite.split())
        assert (job.returncode, says in job.stdout) == (1, True), job.stdout + job.stderr
    sections = Path("job.md").read_text().split("\n### ")[1:]
    for section, origin in zip(sections, ("zero.mlir", "test_scale[0-muli]"), strict=True):
        assert section.count("negative shift count") == 1
        assert origin in section.partition("made by:")[2].partition("\n")[0]

    monkeypatch.chdir("tally/tests")
    triage = run("repro", "triage", "../../repros", "--exit-code", "--summary=../../job.md")
    assert (triage.returncode, "2 failing in 1 group" in triage.stdout) == (1, True)
    summary = (here / "job.md").read_text()
    assert "--driver" not in summary
    assert "--load" not in summary
    reduction = shlex.split(summary.rpartition("```sh\n")[2].partition("\n")[0])
    run(*reduction, "--as-test", check=True)
    test = Path("reduced.mlir").read_text()
    assert test.startswith("// RUN: python -m tally.opt %s -p lower-tally\n")
    assert test.count("tally.scale") == 1
    assert "negative shift count" in run("lit", "-v", "reduced.mlir").stdout
    assert run("repro", "replay", "reduced.mlir").returncode == 1

    strict = ("python", "-W", "error::DeprecationWarning:tally.lowering", "-m", "tally.opt")
    run(*strict, "tally/tests/shift.mlir", "-p", "lower-tally", cwd=here, check=True)

    lowering = here / "tally/lowering.py"
    lowering.write_text(lowering.read_text().replace("and factor ==", "and 0 < factor =="))
    assert "Passed: 3" in run("lit", "-j1", ".").stdout
    assert run("repro", "triage", "../../repros", "--exit-code").returncode == 0
