"""Capture and replay on CIRCT's wheel, in an environment that holds nothing else."""

import importlib.util
import json
import shlex
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from repro import ReproError
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.program import Program
from repro.reproducer.bytecode import BYTECODE_MAGIC
from repro.reproducer.reading import read_file
from repro.triage import bisect, profile, replay, show, triage
from support.mlir_cases import reproducer
from support.tools import BIN, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("here")]


def module(body):
    return f"hw.module @m(in %x : i4, out y : i8) {{\n{body}\n  hw.output %y : i8\n}}\n"


FINE = module(
    "%a = comb.add %x, %x : i4\n%b = comb.add %x, %x : i4\n%y = comb.concat %a, %b : i4, i4"
)
CYCLE = module(
    "%t = hw.constant true\n%spare = comb.mul %x, %x : i4\n"
    "%six = comb.extract %y from 2 : (i8) -> i6\n%one = comb.extract %y from 0 : (i8) -> i1\n"
    "%y = comb.concat %six, %t, %one : i6, i1, i1"
)
"""canonicalize crashes on it."""
ENDLESS = module("%y = comb.add %y : i8")
"""canonicalize hangs on it."""
CAST = module("%y = builtin.unrealized_conversion_cast %x : i4 to i8")
"""export-verilog reports an error for it."""

PROGRAM = """
import sys
import circt
from circt import ir, passmanager

with ir.Context() as context:
    circt.register_dialects(context)
    module = ir.Module.parse(sys.argv[1])
    op = module.body.operations[0] if sys.argv[2].startswith("any") else module.operation
    passmanager.PassManager.parse(sys.argv[2]).run(op)
    print(module, "xdsl" in sys.modules)
"""


@pytest.fixture(scope="module")
def python(pytestconfig, tmp_path_factory):
    if (found := importlib.util.find_spec("circt")) is None:
        missing = pytest.fail if pytestconfig.getoption("require_tools") else pytest.skip
        missing("needs the circt wheel, which the `test` extra has for Python 3.11 on Linux")
    folder = tmp_path_factory.mktemp("only-circt")
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("circt").symlink_to(Path(found.origin).parent)
    return folder / "bin" / "python"


@pytest.fixture
def tool(python):
    return f"{python}:circt"


@pytest.fixture(autouse=True)
def _quick_crashes(monkeypatch):
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")


def captured(python, ir, passes, *flags, before=""):
    Path("compile.py").write_text(before + PROGRAM)
    pipeline = passes if passes.startswith("any") else f"builtin.module({passes})"
    return run("repro", "run", *flags, "--", python, "compile.py", ir, pipeline)


def files():
    return sorted(Path().glob("repros/*/*.mlir"))


def test_a_crash_leaves_text_that_replays(python, tool):
    result = captured(python, CYCLE, "cse,canonicalize")
    assert result.returncode == -signal.SIGSEGV
    assert f"repro reduce --tool={tool} " in result.stderr
    assert '"comb.mul"' in show(*files(), format="ir")
    replayed = replay(*files(), tool=tool)
    assert (replayed.verdict, replayed.observed.pass_name) == ("same", "canonicalize")


def test_a_failure_is_reduced_by_the_command_that_is_printed(python):
    # The IR is tiny, since each candidate starts the tool again.
    ir = "hw.module.extern @spare()\n%0 = builtin.unrealized_conversion_cast to i1"
    said = captured(python, ir, "symbol-dce,export-verilog").stderr
    assert run(*shlex.split(said.partition("next:")[2])).returncode == 0
    reduced = read_file("reduced.mlir")
    assert [step.name for step in reduced.pipeline.steps] == ["export-verilog"]
    assert reduced.failure.pass_name == "export-verilog"
    assert "spare" not in reduced.ir.text


def test_an_error_is_left_as_it_is_and_replays(python, tool):
    result = captured(python, CAST, "cse,export-verilog")
    bare = [python, "compile.py", CAST, "builtin.module(cse,export-verilog)"]
    alone = subprocess.run(bare, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (alone.returncode, alone.stdout)
    assert "MLIRError" in alone.stderr
    assert result.stderr.partition("\nrepro: note")[0] == alone.stderr
    [path] = files()
    replayed = replay(path, tool=tool)
    assert (replayed.verdict, replayed.observed.pass_name) == ("same", "export-verilog")
    assert "not supported for direct Verilog" in replayed.recorded.message
    path.write_text(path.read_text().replace('message: "dialect', 'message: "another'))
    assert replay(path, tool=tool).verdict == "different"


def test_a_hang(python, tool):
    assert captured(python, ENDLESS, "cse,canonicalize", "--timeout=2").returncode == 124
    replayed = replay(*files(), tool=tool, timeout=3)
    assert (replayed.verdict, replayed.observed.pass_name) == ("same", "canonicalize")


def test_a_folder_triages_by_pass(python, tool):
    captured(python, CYCLE, "canonicalize", before="import faulthandler; faulthandler.enable()")
    captured(python, CYCLE, "cse,canonicalize")
    captured(python, CAST, "export-verilog")
    assert [read_file(path).failure.type for path in files()] == ["SIGSEGV", "SIGSEGV", "MLIRError"]
    groups = triage("repros", tool=tool).groups
    assert [(len(group.files), group.failure.pass_name) for group in groups] == [
        (2, "canonicalize"),
        (1, "export-verilog"),
    ]


@pytest.mark.parametrize(
    ("flags", "count"),
    [([], 0), (["--always"], 1), (["--slower-than=1e-9"], 1), (["--slower-than=100"], 0)],
)
def test_a_success_is_kept_only_if_asked_for(flags, count, python):
    result = captured(python, FINE, "cse", *flags)
    assert (result.returncode, result.stdout.count("comb.add")) == (0, 1)
    assert result.stdout.endswith("False\n")
    assert [read_file(path).ir.text.count("comb.add") for path in files()] == [2] * count


def test_a_module_that_was_made_alone_is_kept(python):
    Path("alone.py").write_text(PROGRAM.replace("ir.Module.parse", "ir.Operation.parse"))
    run("repro", "run", "--always", "--", python, "alone.py", FINE, "builtin.module(cse)")
    assert [read_file(path).ir.text.count("comb.add") for path in files()] == [2]


def test_the_home_folder_is_neither_recorded_nor_quoted_twice(python, monkeypatch):
    monkeypatch.setenv("HOME", str(python.parents[1]))
    said = captured(python, CYCLE, "canonicalize").stderr
    assert "repro reduce '--tool=~/bin/python:circt' " in said
    assert str(python.parents[1]) not in files()[0].read_text()
    assert replay(*files(), tool="~/bin/python:circt").verdict == "same"


def test_a_run_on_an_inner_op_keeps_its_anchor(python, tool):
    captured(python, CYCLE, "any(canonicalize)")
    file = read_file(*files())
    assert file.pipeline.steps[0].anchor == ("hw.module",)
    assert "the ops around the hw.module" in file.missing[0]
    assert replay(*files(), tool=tool).verdict == "same"


@pytest.mark.parametrize("first", ["pass", "import circt.passmanager"])
def test_capture_all_leaves_a_pending_file_that_replays(first, python, tool):
    before = f"{first}\nimport repro; repro.capture_all('repros')"
    command = ["-c", before + PROGRAM, CYCLE, "builtin.module(cse,canonicalize)"]
    assert run("python", *command).returncode == -signal.SIGSEGV
    [path] = files()
    assert path.read_bytes().startswith(BYTECODE_MAGIC)
    assert "--tool=python:circt" in show(path)
    assert "The file is bytecode" in show(path, format="markdown")
    replayed = replay(path, tool="python:circt")
    assert (replayed.verdict, replayed.observed.pass_name) == ("same", "canonicalize")


def test_capture_all_lists_its_files_and_puts_the_class_back(python):
    before = (
        "import repro; from circt.passmanager import PassManager; own = repr(PassManager.run)\n"
        "capture = repro.capture_all('r.mlir', always=True)"
    )
    after = "capture.close(); print(capture.files[0].name, repr(PassManager.run) == own)"
    result = run("python", "-c", before + PROGRAM + after, FINE, "builtin.module(cse)")
    assert result.stdout.endswith("r.mlir True\n")


def test_of_two_captures_to_one_file_the_later_counts(python):
    before = "import repro; repro.capture_all('r.mlir'); repro.capture_all('r.mlir', always=True)"
    run("python", "-c", before + PROGRAM, FINE, "builtin.module(cse)", check=True)
    assert read_file("r.mlir").failure is None


def test_a_program_with_xdsl_too_gets_one_file(python):
    captured(sys.executable, CAST, "export-verilog", before="from repro import PassManager")
    assert [read_file(path).tool for path in files()] == [["python:circt"]]


def test_bisect_and_profile(tool):
    path = reproducer(FINE, "symbol-dce,hw.module(cse),canonicalize")
    assert "cse" in str(profile(path, tool=tool))
    check = "sh -c 'test $(grep -c comb.add \"$0\") = 2'"
    assert "'cse'" in str(bisect(path, "step.mlir", tool=tool, check=check))


def test_the_command_for_a_run_line_runs(tool):
    path = reproducer(CYCLE, "canonicalize")
    command = ToolBackend(Program.of(tool)).test_command(read_file(path))
    assert command[:3] == ["repro", "python:circt", "%s"]
    assert run(*command).stderr == "[Errno 2] No such file or directory: '%s'\n"
    assert run(*(path if word == "%s" else word for word in command)).returncode == -signal.SIGSEGV


def test_a_driver_gives_the_context(tool):
    Path("mine.py").write_text(
        "import circt\nprint('noise')\ndef bare(): return circt.ir.Context()\ndef odd(): return 1\n"
        "def full():\n    circt.register_dialects(context := bare())\n    return context\n"
    )
    path = reproducer(CYCLE, "canonicalize")
    assert replay(path, tool=tool, driver="mine.py:full").observed.type == "SIGSEGV"
    for name, cause in [("bare", "a dialect is missing"), ("odd", "gave a int"), ("no", "no 'no'")]:
        with pytest.raises(ReproError, match=cause):
            replay(path, tool=tool, driver=f"mine:{name}")


def test_the_file_chooses_no_import_and_opens_no_file(python, tool):
    captured(python, FINE, "cse", "--always")
    [path] = files()
    with pytest.raises(ReproError, match="name it with --tool"):
        replay(path)
    assert json.loads(show(path, format="json"))["tool"] == [tool]
    with pytest.raises(ReproError, match="--trust"):
        replay(reproducer(FINE, "export-split-verilog{dir-name=out}"), tool=tool)
    assert not Path("out").exists()


def test_missing_bindings_are_named():
    with pytest.raises(ReproError, match=r"No module named 'no_such'.*VENV/bin/python:no_such"):
        replay(reproducer(FINE, "cse"), tool=f"{BIN}/python:no_such")
