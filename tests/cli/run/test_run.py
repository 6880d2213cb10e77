"""`repro run`, on real programs."""

import glob
import os
import shlex
import signal
import subprocess
import sys

import pytest

from repro import PassManager, capture_all, read_reproducer
from repro.cli import ReproducerMixin
from repro.cli.run import import_hooks
from repro.compat.patches import apply_hook
from repro.reproducer.reading import read_file
from repro.triage import replay
from support.tools import BIN, FUNCTIONS, ROOT, capture, run, start, wait_until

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
@pytest.mark.slow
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
    # Each step lasted until its own process died, not until the program ended.
    [aborted], [hung] = (read_file(path).step_seconds for path in files(here)[:2])
    assert aborted < 0.9 < hung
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


ANCHORED = """
import sys
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from repro import PassManager

outside = arith.ConstantOp.from_int_and_width(1, builtin.i32)
inner = builtin.ModuleOp([], sym_name=builtin.StringAttr("inner"))
unused = arith.ConstantOp.from_int_and_width(77, builtin.i32)
used = arith.AddiOp(outside, outside)
module = builtin.ModuleOp([inner, unused, used, func.ReturnOp(used)])
pipeline = "builtin.module(dce,builtin.module(test-pass-crash{how=%s}))" % sys.argv[1]
PassManager(pipeline, verify_each=False).run(Context(), module)
"""


@pytest.mark.parametrize("flags", [[], ["--local"]])
def test_a_death_leaves_the_same_file_as_an_exception(flags, here):
    (here / "host.py").write_text(ANCHORED)
    for how in ("raise", "exit"):
        said = run("repro", "run", *flags, "--", sys.executable, "host.py", how).stderr
        assert "not stored:" in said
    raised, died = map(read_file, files(here))
    assert (died.failure.kind, died.pending) == ("exit", False)
    assert "@inner" in died.failed_on
    assert len(died.step_seconds) == len(died.pipeline) == (1 if flags else 2)
    assert ("77" in died.ir.text) == (not flags)
    assert died.ir.text.strip() == raised.ir.text.strip()
    assert died.pipeline.steps[-1].anchored() == "builtin.module(test-pass-crash{how=exit})"
    for name in ("missing", "failed_on", "versions", "made_by"):
        assert getattr(died, name) == getattr(raised, name)
    assert (died.narrowed_from or "").startswith("step 2 of") == bool(flags)
    assert died.failure.step == raised.failure.step


def another_python():
    """One of another version, 3.11 or later, on PATH or installed by pyenv."""
    places = [*os.get_exec_path(), *glob.glob(os.path.expanduser("~/.pyenv/versions/*/bin"))]
    for minor in range(20, 10, -1):
        for path in (f"{place}/python3.{minor}" for place in places):
            is_other = minor != sys.version_info.minor and os.path.exists(path)
            if is_other and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
                return path, minor
    pytest.skip("no other version of Python is installed")


@pytest.mark.slow
def test_a_death_in_another_version_of_python_is_finished(here):
    python, minor = another_python()
    env = {
        "PYTHONPATH": os.pathsep.join(
            [*glob.glob(f"{BIN.parent}/lib/*/site-packages"), str(ROOT / "passes")]
        )
    }
    result = run("repro", "run", "--local", "--", python, "-c", CRASHER, "exit", env=env)
    [file] = map(read_file, files(here))
    assert (result.returncode, file.failure.kind) == (3, "exit")
    assert file.versions["python"].startswith(f"3.{minor}.")


def test_the_programs_warnings_are_its_own_and_ours_come_at_the_end(here):
    code = CRASHER.rpartition("CrashPass(")[0] + (
        "import repro\n"
        "open('repros', 'w').close()\n"
        "repro.PassManager('cse').run(Context(), ModuleOp([]))\n"
        "repro.ArtifactDumper('/dev/null/x').transaction()"
    )
    own, ours = run("repro", "run", "--", sys.executable, "-c", code).stderr.splitlines()
    assert own.startswith("cannot start a transaction in /dev/null/x")
    assert ours.startswith(f"repro: warning: not captured: cannot start a transaction in {here}")


@pytest.mark.parametrize("env", ["dict(os.environ)", "{b'PYTHONPATH': b'x'}"])
def test_children_are_reached_where_bytes_may_not_be_compared_with_text(env):
    code = f"import os, subprocess; subprocess.run(['/usr/bin/env'], env={env})"
    result = run("repro", "run", "--", sys.executable, "-bb", "-c", code)
    assert (result.returncode, result.stderr) == (0, "")
    [search_path] = [line for line in result.stdout.splitlines() if line.startswith("PYTHONPATH=")]
    assert "/repro-" in search_path


def test_the_hooks_name_our_modules_as_they_are():
    assert apply_hook.__name__ == import_hooks.APPLY_HOOK
    entries = {each.__module__ for each in (PassManager, ReproducerMixin, capture_all)}
    assert entries == set(import_hooks.ENTRY_MODULES)


def test_other_commands_start_without_the_modules_that_windows_lacks(here):
    capture("cse", here / "r.mlir", always=True)
    # The locks choose between `fcntl` and `msvcrt` by `sys.platform`, which cannot be imitated.
    code = "import sys; sys.modules.update(resource=None, fcntl=None)\n"
    code += "from repro.cli.main import main; main()"
    result = run("python", "-c", code, "show", "r.mlir")
    assert (result.returncode, result.stderr) == (0, "")
    assert "cse" in result.stdout


ADVISED = """
import os
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from repro.decisions import Advisor, TensorSpec

class Asks(ModulePass):
    name = "asks"
    def apply(self, ctx, op):
        with Advisor([TensorSpec("size")], TensorSpec("choice")) as advisor:
            advisor.decide({"size": 1}, default=0, site=sites.pop(0))
        if not sites:
            os._exit(9)

sites = ["first", "second"]
PassPipeline((Asks(), Asks())).apply(Context(), ModuleOp([]))
"""


def test_a_local_file_keeps_the_decisions_of_the_step_that_died(here):
    run("repro", "run", "--local", "--", sys.executable, "-c", ADVISED)
    [file] = map(read_file, files(here))
    [step] = file.pipeline.steps
    assert ['"second"' in line for line in step.decisions] == [False, True]
    assert "xdsl-repro:" not in file.ir.text
