"""`repro run`, on real programs."""

import shlex
import signal
import sys

import pytest

from repro import read_reproducer
from repro.triage import replay
from support.tools import BIN, FUNCTIONS, run, start, wait_until

pytestmark = [pytest.mark.each_python, pytest.mark.usefixtures("here")]

CRASHER = """
import sys
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from repro_passes.crash import CrashPass
CrashPass(sys.argv[1]).apply(Context(), ModuleOp([]))
"""

SCRIPT = """
import sys
from dataclasses import dataclass
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from xdsl.passes import ModulePass

BANNED = {"arith.muli"}

@dataclass(frozen=True)
class Picky(ModulePass):
    name = "picky"
    def apply(self, ctx, module):
        for op in module.walk():
            check(op)

def check(op):
    if op.name in BANNED:
        raise KeyError(op.name)

ctx = Context()
for dialect in (builtin.Builtin, func.Func, arith.Arith):
    ctx.load_dialect(dialect)
module = Parser(ctx, open(sys.argv[1]).read()).parse_module()
print("compiling")
Picky().apply(ctx, module)
"""


def files(folder):
    return sorted(folder.glob("repros/*/*.mlir"))


def next_command(said):
    return shlex.split(said.partition("  next:")[2].partition("\n")[0])


@pytest.mark.each_xdsl
def test_a_script_behaves_as_before_and_the_command_that_is_printed_works(here):
    (here / "compile.py").write_text(SCRIPT)
    (here / "in.mlir").write_text(FUNCTIONS)
    bare = run("python", "compile.py", "in.mlir")
    ours = run("repro", "run", "--", sys.executable, "compile.py", "in.mlir")
    assert (ours.returncode, ours.stdout) == (bare.returncode, bare.stdout) == (1, "compiling\n")
    assert ours.stderr.startswith(bare.stderr)
    assert "1 file: picky:exception:KeyError" in ours.stderr
    reduced = run(*next_command(ours.stderr))
    assert (reduced.returncode, reduced.stderr) == (0, "")
    assert "arith.subi" not in (here / "reduced.mlir").read_text()


@pytest.mark.parametrize(
    ("how", "status", "kind"),
    [("segfault", -11, "signal"), ("kill", -9, "signal"), ("exit", 3, "exit")],
)
def test_a_death_leaves_a_finished_file(how, status, kind, here):
    result = run("repro", "run", "--", sys.executable, "-c", CRASHER, how)
    [path] = files(here)
    assert (result.returncode, read_reproducer(path).failure.kind) == (status, kind)
    assert str(path.relative_to(here)) in result.stderr
    assert replay(path).verdict == "same"


@pytest.mark.slow
def test_children_are_reached_through_an_environment_of_the_programs_own(here):
    (here / "crasher.py").write_text(CRASHER)
    parent = (
        "import subprocess, sys\n"
        "for how in ('abort', 'hang', 'kill'):\n"
        "    subprocess.run([sys.executable, 'crasher.py', how], env={})"
    )
    result = run("repro", "run", "--timeout=1", "--", sys.executable, "-c", parent)
    assert result.returncode == 0
    failures = [read_reproducer(path).failure for path in files(here)]
    assert [failure.kind for failure in failures] == ["signal", "timeout", "died"]
    assert "time.sleep" in failures[1].traceback
    assert "3 reproducers in repros" in result.stderr


def test_threads_that_begin_at_once_are_all_captured(here):
    code = CRASHER.rpartition("CrashPass(")[0] + (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool, crash = ThreadPoolExecutor(4), CrashPass().apply\n"
        "calls = [pool.submit(crash, Context(), ModuleOp([])) for _ in range(4)]\n"
        "[call.exception() for call in calls]"
    )
    run("repro", "run", "--", sys.executable, "-c", code)
    assert len(files(here)) == 4


def test_a_folder_that_cannot_be_made_is_refused_before_the_program_runs(here):
    (here / "file").touch()
    result = run("repro", "run", "-o", "file/repros", "--", "echo", "ran")
    assert (result.stdout, result.returncode) == ("", 1)
    assert "cannot write to 'file/repros'" in result.stderr


def test_sigterm_is_passed_on(here):
    process = start("repro", "run", "--", sys.executable, "-c", CRASHER, "hang")
    wait_until(lambda: any("running step" in path.read_text() for path in files(here)))
    process.terminate()
    process.communicate()
    [path] = files(here)
    assert (process.returncode, read_reproducer(path).failure.type) == (-signal.SIGTERM, "SIGTERM")


def test_a_program_without_xdsl_keeps_its_sitecustomize_and_imports_nothing_of_ours(here):
    (here / "sitecustomize.py").write_text("print('customized')")
    code = "import sys; print(sys.path, sorted(sys.modules)); sys.exit(5)"
    env = {"PYTHONPATH": str(here), "PYTHONDONTWRITEBYTECODE": "1"}
    bare = run("python", "-c", code, env=env)
    ours = run("repro", "run", "--", sys.executable, "-c", code, env=env)
    assert (ours.returncode, ours.stdout) == (5, "customized\n" + bare.stdout)
    assert not (here / "repros").exists()


@pytest.mark.each_xdsl
@pytest.mark.slow
def test_xdsl_opt_and_our_own_manager_each_leave_one_file(here):
    (here / "in.mlir").write_text(FUNCTIONS)
    passes = "in.mlir -p cse,test-pass-create-invalid-ir,dce"
    tools = f"{BIN}/xdsl-opt {passes}; {BIN}/repro-opt {passes}"
    result = run("repro", "run", "--local", "--", "sh", "-c", tools)
    assert "2 files: test-pass-create-invalid-ir:verify" in result.stderr
    assert [len(read_reproducer(path).pipeline) for path in files(here)] == [1, 1]


@pytest.mark.slow
def test_the_inner_of_two_runs_gets_the_file_and_asks_for_the_trust_that_it_needs(here):
    code = CRASHER.replace("repro_passes.crash", "xdsl.transforms.apply_pdl")
    code = code.replace("CrashPass", "ApplyPDLPass")
    inner = [BIN / "repro", "run", "--", sys.executable, "-c", code, "absent.mlir"]
    said = run("repro", "run", "-o", "outer", "--", *inner).stderr
    assert len(files(here)) == 1
    assert "warning" not in said
    assert next_command(said)[-1] == "--trust"
