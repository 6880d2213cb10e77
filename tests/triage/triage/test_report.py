"""What triage says of a folder: slow files, missing code, origins, the summary and the status."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from repro import make_reproducer, read_reproducer
from repro.ir.text.model import Project
from repro.reproducer.reading import read_file
from repro.reproducer.writing import format_reproducer
from repro.triage import make, triage
from repro.triage.summary import Bug, append_summary
from support.tools import capture, parse, run

PASSES = """
import os, time
from dataclasses import dataclass
from xdsl.passes import ModulePass

@dataclass(frozen=True)
class Naps(ModulePass):
    name = "naps"
    seconds: float = 0.0

    def apply(self, ctx, op):
        if any(each.name == "arith.muli" for each in op.walk()) and "AWAKE" not in os.environ:
            time.sleep(self.seconds)

@dataclass(frozen=True)
class Dozes(Naps):
    name = "dozes"
"""
BREAKS = """
from xdsl.passes import ModulePass

class Breaks(ModulePass):
    name = "{0}"

    def apply(self, ctx, op):
        raise ValueError("{0} broke ``` <b>")
"""


def keep(path, pipeline, **fields):
    """A file as a run would have left it, without the wait."""
    make_reproducer("cse", parse()[1], path)
    text = format_reproducer(replace(read_file(path), **fields))
    Path(path).write_text(text.replace("module(cse)", f"module({pipeline})"))


@pytest.fixture
def naps(here):
    (here / "naps.py").write_text(PASSES)
    return ["naps.py"]


def test_only_a_run_that_was_slow_and_succeeded_records_the_limit(here):
    capture("cse", "slow.mlir", slower_than=0)
    capture("cse", "quick.mlir", slower_than=60, always=True)
    capture("test-pass-failure", "failed.mlir", slower_than=0)
    limits = [read_file(f"{name}.mlir").slower_than for name in ("slow", "quick", "failed")]
    assert limits == [0, None, None]


def test_slow_files_are_grouped_by_their_slowest_pass_and_the_worst_is_first(naps):
    slow = {"slower_than": 0.03, "step_seconds": [0.001, 2.0]}
    keep("kept/a.mlir", "cse,naps{seconds=0.05}", made_by="test_a", **slow)
    keep("kept/b.mlir", "cse,naps{seconds=0.2}", made_by="test_b", **slow)
    keep("kept/c.mlir", "cse,dozes{seconds=0.4}", made_by=None, **slow)
    keep("kept/mended.mlir", "cse,naps", slower_than=1, step_seconds=[0.001, 2.0])
    keep("kept/always.mlir", "cse,naps{seconds=0.05}", step_seconds=[0.001, 2.0])
    found = triage("kept", load=naps)
    assert [(g.pass_name, [f.stem for f in g.files], g.made_by) for g in found.slow] == [
        ("dozes", ["c"], ()),
        ("naps", ["b", "a"], ("test_a", "test_b")),
    ]
    assert (found.slow[1].seconds >= 0.2, found.slow[1].recorded_seconds) == (True, 2.0)
    assert found.slow[1].command == "repro profile kept/b.mlir --load=naps.py"
    assert [path.stem for path in found.succeeding] == ["always", "mended"]
    assert "No longer slow:\n  kept/mended.mlir (" in repr(found)
    assert "and took 2 s when recorded" in repr(found)
    assert [group["count"] for group in json.loads(found.to_json())["slow"]] == [1, 2]


def test_only_a_file_that_records_a_failure_is_no_longer_failing(here):
    capture("cse", "kept/always.mlir", always=True)
    capture("test-pass-failure", mended := Path("kept/mended.mlir"))
    mended.write_text(mended.read_text().replace("module(test-pass-failure)", "module(cse)"))
    assert str(triage("kept")).split("\n\n") == [
        "No longer failing:\n  kept/mended.mlir",
        "Succeeding, with no failure recorded:\n  kept/always.mlir",
        "0 failing in 0 groups, 1 no longer failing, "
        "1 succeeding with no failure recorded, 0 unreadable",
    ]


@pytest.mark.parametrize(("then", "now", "is_slow"), [(0.5, 0.3, 1), (9, 0.3, 0), (0.1, 0.1, 0)])
def test_a_file_of_format_2_is_slow_by_its_recorded_time(naps, then, now, is_slow):
    keep(path := Path("kept/old.mlir"), f"naps{{seconds={now}}}", step_seconds=[then])
    path.write_text(path.read_text().replace('version: "3"', 'version: "2"'))
    assert read_file(path).format_version == 2
    assert len(triage("kept", load=naps).slow) == is_slow


@pytest.mark.slow
def test_a_reduced_slow_file_is_slow_in_the_same_pass(naps):
    pipeline = "naps{seconds=0.2},cse,dozes{seconds=0.08}"
    keep("kept/a.mlir", pipeline, slower_than=0.04, step_seconds=[0.2, 0, 0.08])
    [group] = triage("kept", load=naps, reduce_to="small").slow
    assert [step.name for step in read_file(group.reduced).pipeline.steps] == ["naps"]
    assert read_file(group.reduced).ir.ops <= 4
    assert group.command == f"repro profile {group.reduced} --load=naps.py"
    assert [group.pass_name for group in triage("small", load=naps).slow] == ["naps"]


@pytest.mark.slow
def test_the_printed_command_covers_every_file_and_reaches_the_summary(here):
    for name in ("first", "second"):
        (here / f"{name}.py").write_text(BREAKS.format(name))
        flags = [f"--load={name}.py", f"--crash-reproducer=cases/{name}.mlir"]
        run("repro-opt", "-p", name, *flags, stdin="builtin.module {}")
    lacking = run("repro", "triage", "cases", "--exit-code")
    assert lacking.returncode == 1
    assert 'load = ["first.py", "second.py"]' in lacking.stdout
    command = shlex.split(lacking.stdout.partition("run: ")[2].partition("\n")[0])
    assert run(*command, "--summary=job.md").returncode == 0
    summary = (here / "job.md").read_text()
    assert "2 failing in 2 groups, 0 no longer failing, 0 unreadable" in summary
    assert summary.count("first broke ``` <b>") == summary.count("repro reduce cases/first") == 1
    assert "test_the_printed_command_covers" in summary


def test_a_file_that_barely_exceeded_its_limit_is_not_mended_by_a_quicker_run(naps):
    keep("kept/a.mlir", "naps{seconds=0.19}", slower_than=0.25, step_seconds=[0.26])
    assert len(triage("kept", load=naps).slow) == 1


@pytest.mark.slow
def test_the_printed_commands_name_a_tool_and_trust(here, mlir_opt):
    (here / "in.mlir").write_text("func.func @f() { return }")
    failing = "--pass-pipeline=builtin.module(func.func(test-pass-failure))"
    make([str(mlir_opt), "in.mlir", failing], "tool/r.mlir")
    keep("trust/r.mlir", "mlir-opt{executable=false}")
    for folder, flag in (("tool", "--tool="), ("trust", "--trust")):
        command = str(triage(folder)).partition("run: ")[2].partition("\n")[0]
        assert flag in command
        assert "1 failing in 1 group" in run(*shlex.split(command)).stdout


def test_a_file_that_succeeds_without_its_driver_is_not_known_to_be_mended(here):
    capture("cse", path := Path("cases/r.mlir"), always=True)
    file = read_file(path)
    path.write_text(format_reproducer(replace(file, ir=replace(file.ir, project=Project("m:N")))))
    result = run("repro", "triage", "cases", "--exit-code")
    assert (result.returncode, "triage cases --driver=m:N" in result.stdout) == (1, True)


@pytest.mark.slow
def test_exit_code_is_0_only_if_nothing_fails(here):
    capture("cse", "cases/good.mlir", always=True)
    assert run("repro", "triage", "cases", "--exit-code").returncode == 0
    capture("test-pass-failure", "cases/bad.mlir")
    assert run("repro", "triage", "cases", "--exit-code").returncode == 1


@pytest.mark.slow
def test_triages_that_share_a_folder_replace_only_their_own_bug(here):
    capture("test-pass-failure", "one/r.mlir")
    capture("test-pass-crash", "two/r.mlir")
    had_filelock = "filelock" in sys.modules
    groups = [triage(name, reduce_to="small").groups[0] for name in ("one", "two", "one")]
    assert [group.reduced.name[0] for group in groups] == ["1", "2", "1"]
    assert [read_reproducer(g.reduced).failure.signature for g in groups] == [
        group.signature for group in groups
    ]
    assert ("filelock" in sys.modules) == had_filelock
    assert groups[0].command == f"repro replay {groups[0].reduced}"


APPEND = """
import sys
from repro.triage.summary import Bug, append_summary
print(flush=True)
append_summary("job.md", "second", [Bug("s", "c", [], "true")])
"""


@pytest.mark.floors
def test_a_summary_waits_for_the_job_that_is_writing(here):
    hold = (
        "import filelock, pathlib, subprocess, sys, time\n"
        "with filelock.FileLock('.job.md.lock'):\n"
        "    job = subprocess.Popen([sys.executable, '-c', sys.argv[1]], stdout=-1)\n"
        "    job.stdout.readline(), time.sleep(0.7)\n"
        "    pathlib.Path('job.md').write_text('first')\n"
        "sys.exit(job.wait())"
    )
    assert run("python", "-c", hold, APPEND).returncode == 0
    assert (here / "job.md").read_text().startswith("first\n### second\n")


def test_users_text_stays_inside_fences(capsys):
    markdown_it = pytest.importorskip("markdown_it")
    text = "x\n````\n# EVIL <img src=x> [a](b) \x1b[2J"
    append_summary("-", "title", [Bug(text, text, [text], text, [("row", text)])], text)
    summary = capsys.readouterr().out
    tokens = markdown_it.MarkdownIt().parse(summary)
    assert {token.type for token in tokens if "EVIL" in token.content} == {"fence"}
    assert "\x1b" not in summary
