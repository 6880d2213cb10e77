"""`repro-opt` leaves a reproducer however its passes end."""

import os
import signal
from pathlib import Path

import pytest

from repro import read_reproducer
from repro.cli import ReproducerMixin
from repro.triage import replay
from support import passes
from support.tools import FUNCTIONS, in_process, is_running, run, start, wait_until

pytestmark = pytest.mark.each_python

ENDINGS = {
    "raise": (1, "exception", "RuntimeError"),
    "segfault": (139, "signal", "SIGSEGV"),
    "abort": (134, "signal", "SIGABRT"),
    "exit": (3, "exit", "exit status 3"),
    "kill": (137, "signal", "SIGKILL"),
    "hang": (124, "timeout", "Timeout"),
}
SPIN = ["in.mlir", f"--load={passes.PATH}", "-p", "cse,misbehave{how=spin_natively}"]


@pytest.fixture(autouse=True)
def _input(here):
    (here / "in.mlir").write_text(FUNCTIONS)


def spinning_child():
    return int(wait_until(lambda: os.path.exists("pid") and Path("pid").read_text()))


@pytest.mark.parametrize("how", ENDINGS)
@pytest.mark.parametrize(
    "mode",
    [
        "--crash-reproducer=r.mlir",
        "--generate-reproducer=r.mlir",
        "--crash-reproducer=r.mlir --local-reproducer",
        "--generate-reproducer=r.mlir --local-reproducer",
    ],
)
def test_each_death_in_each_mode(how, mode):
    pipeline = f"cse,func.func(test-pass-crash{{how={how}}}),dce"
    limit = f"--timeout={1 if how == 'hang' else 60}"
    status, _, errors = in_process(ReproducerMixin, "in.mlir", "-p", pipeline, limit, *mode.split())
    stored = read_reproducer("r.mlir")
    assert (status, stored.failure.kind, stored.failure.type) == ENDINGS[how]
    assert errors.count("error: pass 'test-pass-crash' (step 2 of 3)") == 1
    assert "on func.func @double" in errors
    assert sorted(os.listdir()) == ["in.mlir", "r.mlir"]
    is_local = "--local" in mode
    assert (len(stored.pipeline), stored.failure.step) == ((1, 0) if is_local else (3, 1))
    assert str(stored.load()[1]).count("arith.addi") == (1 if is_local else 2)
    assert ("repro_passes/crash.py" in stored.failure.traceback) == (how not in ("exit", "kill"))
    assert replay("r.mlir").verdict == "same"


@pytest.mark.parametrize("how", ["segfault", "hang"])
def test_a_replay_with_no_other_flag_ends_the_same_way(how):
    flags = ["-p", f"test-pass-crash{{how={how}}}", "--crash-reproducer=r.mlir", "--timeout=1"]
    first, again = (
        run("repro-opt", "in.mlir", *flags),
        run("repro-opt", "--run-reproducer", "r.mlir"),
    )
    assert first.returncode == again.returncode == ENDINGS[how][0]


def test_a_timeout_inside_native_code_has_the_stack():
    assert run("repro-opt", *SPIN, "--timeout=1", "--crash-reproducer=r.mlir").returncode == 124
    assert "sum(range(" in read_reproducer("r.mlir").failure.traceback


@pytest.mark.parametrize("whole_group", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_command(number, whole_group):
    flags = ["--crash-reproducer=r.mlir", "--local-reproducer"]
    command = start("repro-opt", *SPIN, *flags, start_new_session=True)
    child = spinning_child()
    (os.killpg if whole_group else os.kill)(command.pid, number)
    assert "was interrupted" in command.communicate(timeout=60)[1]
    assert (command.returncode, is_running(child)) == (128 + number, False)
    failure = read_reproducer("r.mlir").failure
    assert (failure.step, failure.type) == (0, number.name)
    assert "spin_natively" in failure.traceback


def test_killing_the_command_leaves_the_pending_file_and_no_child(here):
    command = start("repro-opt", *SPIN, "--crash-reproducer=r.mlir")
    child = spinning_child()
    command.kill()
    command.communicate(timeout=60)
    wait_until(lambda: not is_running(child))
    [pending] = here.glob("r.*")
    assert read_reproducer(pending).failure.pass_name == "misbehave"


def test_a_timeout_also_stops_the_programs_that_a_pass_started():
    pipeline = 'mlir-opt{executable=sh arguments="-c","echo $$ > pid; exec sleep 600"}'
    assert run("repro-opt", "in.mlir", "-p", pipeline, "--timeout=2").returncode == 124
    wait_until(lambda: not is_running(spinning_child()))


@pytest.mark.parametrize(
    ("how", "status"), [("interrupt", 130), ("leave", 7), ("recurse", 1), ("starve", 1)]
)
def test_what_python_still_sees(how, status):
    flags = [f"--load={passes.PATH}", "-p", f"misbehave{{how={how}}}", "--crash-reproducer=r.mlir"]
    result = run("repro-opt", "in.mlir", *flags)
    assert (result.returncode, result.stderr.count("reproducer: r.mlir")) == (status, 1)
    assert run("repro", "replay", "r.mlir", flags[0]).returncode == 1


def test_without_fork_the_pending_file_is_what_remains(here):
    code = "import os; from repro.cli.opt.main import main; del os.fork; main()"
    flags = ["-p", "test-pass-crash{how=exit}", "--crash-reproducer=r.mlir", "--timeout=9"]
    assert "--timeout has no effect" in run("python", "-c", code, "in.mlir", *flags).stderr
    [pending] = here.glob("r.*")
    assert read_reproducer(pending).failure.kind == "died"


def test_the_environments_reproducer_is_finished_too(here):
    flags = ["-p", "test-pass-crash{how=hang}", "--timeout=1"]
    errors = run("repro-opt", "in.mlir", *flags, env={"XDSL_REPRO_DIR": "kept"}).stderr
    [path] = here.glob("kept/*/*.mlir")
    assert (read_reproducer(path).failure.kind, path.name in errors) == ("timeout", True)
