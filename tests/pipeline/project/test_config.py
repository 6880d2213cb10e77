import tomllib
from pathlib import Path

import pytest

from repro import ReproError
from repro.pipeline.project.config import read_config, table_advice, without_table_flags
from repro.triage import replay, show
from support.tools import BIN, FUNCTIONS, capture, run

PASS = """
from xdsl.passes import ModulePass

class Mine(ModulePass):
    name = "mine"

    def apply(self, ctx, op):
        raise ValueError("{}")
"""


def table(text, folder="."):
    Path(folder, "pyproject.toml").write_text(f"[tool.repro]\n{text}\n")


@pytest.fixture
def subfolder(here, monkeypatch):
    (here / "sub").mkdir()
    monkeypatch.chdir("sub")


def test_files_are_found_from_a_subfolder_and_flags_win(subfolder):
    table('driver = "d.py:classes:Opt"\nload = ["a.b", "sub/x.py", "./sub/script", "~/y.py"]', "..")
    config = read_config()
    assert config[1:] == ("../d.py:classes:Opt", ("a.b", "x.py", "./script", "~/y.py"))
    assert config._replace(folder=None).with_flags("m:N", ["z", "a.b"]) == (
        "m:N",
        ["x.py", "./script", "~/y.py", "z", "a.b"],
    )
    flags = ["--driver=../d.py:classes:Opt", "--driver=m:N", "--load=x.py", "--load=z"]
    assert without_table_flags(flags) == ["--driver=m:N", "--load=z"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("loads = []", "unknown key 'loads'; did you mean 'load'"),
        ("trust = true", "unknown key 'trust'"),
        ('load = "a"', "'load' must be a list"),
        ("load = [1]", "'load' must be a list"),
        ("driver = 1", "'driver' must be a string"),
        ('driver = "pkg.opt"', "'driver' must be a string such as"),
        ("driver = ", "line 2"),
    ],
)
def test_a_wrong_table_is_named_by_commands_and_ignored_by_capture(here, text, complaint):
    table(text)
    assert "replay:" in str(capture("test-pass-failure", "r.mlir"))
    assert without_table_flags(["--load=a"]) == ["--load=a"]
    with pytest.raises(ReproError, match=f"pyproject.toml.*{complaint}"):
        replay("r.mlir")


def test_the_lines_to_add_give_the_same_flags(subfolder):
    Path("../pyproject.toml").write_text("[project]\n")
    flags = ["--driver=d.py:Opt", '--load=o"dd.py', "--load=a.b"]
    heading, _, lines = table_advice(flags).partition("\n")
    assert "../pyproject.toml" in heading
    assert tomllib.loads(lines)["tool"]["repro"]["driver"] == "sub/d.py:Opt"
    Path("../pyproject.toml").write_text(lines)
    assert (without_table_flags(flags), table_advice(flags)) == ([], None)


def test_a_broken_pyproject_with_no_table_stops_no_command(here):
    (here / "pyproject.toml").write_text('dependencies = ["xdsl-repro", {{ more }}]')
    capture("cse", "r.mlir", always=True)
    assert replay("r.mlir").verdict == "succeeds"


def test_a_bug_report_has_the_flags_that_the_table_gives(here):
    table('load = ["mine"]')
    (here / "t.mlir").write_text(f"// RUN: repro-opt %s -p mine --load=mine\n{FUNCTIONS}")
    assert "--run-reproducer t.mlir" in show("t.mlir")
    assert "--run-reproducer --load=mine reproducer.mlir" in show("t.mlir", format="markdown")


def test_a_table_beside_a_reproducer_is_not_read(here):
    capture("cse", "theirs/r.mlir", always=True)
    table('load = ["absent.py"]', "theirs")
    assert replay("theirs/r.mlir").verdict == "succeeds"


def test_a_tool_does_without_the_table(here, mlir_opt):
    capture("cse", "r.mlir", always=True)
    table('driver = "absent:Opt"')
    assert replay("r.mlir", tool=mlir_opt).verdict == "succeeds"


@pytest.mark.slow
def test_both_commands_load_a_module_of_the_project_from_a_subfolder(subfolder):
    Path("../of_table.py").write_text(PASS.format("from the table"))
    Path("of_flag.py").write_text(PASS.format("from the flag"))
    table('load = ["of_table"]', "..")
    first = run("repro-opt", "-p", "mine", "--crash-reproducer=r.mlir", stdin=FUNCTIONS)
    for said in (first.stderr, show("r.mlir")):
        assert "repro-opt --run-reproducer r.mlir\n" in said
    assert "from the table" in run("repro-opt", "--run-reproducer", "r.mlir").stderr
    assert run("repro", "replay", "r.mlir").returncode == 1
    second = run("repro-opt", "-p", "mine", "--load=of_flag.py", stdin=FUNCTIONS)
    assert "from the flag" in second.stderr
    Path("../pyproject.toml").unlink()
    assert '[tool.repro]\n  load = ["of_table"]' in run("repro", "replay", "r.mlir").stderr
    job = run("repro", "run", "--", BIN / "repro-opt", "-pmine", "--load=of_flag.py", "r.mlir")
    assert job.stderr.endswith('[tool.repro]\nload = ["of_flag.py"]\n')
