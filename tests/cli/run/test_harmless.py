"""Under `repro run` a program behaves as before: its signals, its status and its classes."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support.tools import BIN, run, start

pytestmark = [pytest.mark.each_python, pytest.mark.usefixtures("here")]

LISTENER = """
import os, signal, sys
numbers = {getattr(signal, name) for name in sys.argv[2:]}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
if sys.argv[1] == "apart":
    os.setsid()
print("up", flush=True)
while True:
    print(signal.Signals(number := signal.sigwait(numbers)).name, flush=True)
    if number == signal.SIGTERM:
        sys.exit(7)
"""


@pytest.mark.parametrize(
    ("send", "place"), [(os.kill, "with us"), (os.killpg, "with us"), (os.killpg, "apart")]
)
def test_each_signal_arrives_once(send, place):
    names = ["SIGINT", "SIGQUIT", "SIGUSR1", "SIGINT", "SIGUSR2", "SIGALRM", "SIGTERM"]
    program = [sys.executable, "-c", LISTENER, place, *names]
    with start("repro", "run", "--", *program, start_new_session=True) as process:
        assert process.stdout.readline() == "up\n"
        time.sleep(0.15)
        for name in names:
            send(process.pid, getattr(signal, name))
            assert process.stdout.readline() == f"{name}\n"
            # A second copy would come within this time, and be read in place of the next name.
            time.sleep(0.15)
    assert process.returncode == 7


@pytest.mark.parametrize(
    ("redirection", "program"),
    [
        (">&- 2>&-", "exit 5"),
        ("2>/dev/full", "exit 5"),
        ("", 'rm -r "${PYTHONPATH%%:*}"; exit 5'),
        ("", 'echo torn > "${PYTHONPATH%%:*}/saved"; exit 5'),
    ],
)
def test_nothing_that_we_meet_changes_the_status(redirection, program):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", BIN / "repro", "run", "sh", "-c", program]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (5, "")
    assert "Traceback" not in result.stderr


def test_a_summary_that_cannot_be_written_is_only_a_warning():
    result = run("repro", "run", "--summary=/dev/null/summary.md", "--", "true")
    assert result.returncode == 0
    assert result.stderr.startswith("repro: warning: cannot write '/dev/null/summary.md'")


CLASSES = """
import pickle, subprocess, sys, traceback
from dataclasses import dataclass
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

class Walks:
    def apply(self, ctx, op):
        raise ValueError(type(self).__name__)

class Louder(Walks):
    def apply(self, ctx, op):
        print("louder")
        super().apply(ctx, op)

@dataclass(frozen=True, slots=True)
class Slotted(Walks, ModulePass):
    name = "slotted"

class Diamond(Slotted, Louder):
    name = "diamond"

class Tool:
    stop = sys.exit

print(sys.exit, sys.exit.__name__, pickle.loads(pickle.dumps(sys.exit)) is Tool().stop)
calls = [lambda cls=cls: cls().apply(Context(), ModuleOp([])) for cls in (Slotted, Diamond, Walks)]
for call in (*calls, lambda: subprocess.run(["./absent"]), sys.exit, lambda: exit(3)):
    try:
        call()
    except BaseException:
        traceback.print_exc(file=sys.stdout)
"""


@pytest.mark.each_xdsl
def test_our_wrappers_keep_inheritance_and_never_show(here):
    (here / "host.py").write_text(CLASSES)
    bare = run("python", "host.py")
    assert bare.stdout.count("Traceback") == 6
    assert run("repro", "run", "--", sys.executable, "host.py").stdout == bare.stdout
    assert len(list(here.glob("repros/*/*.mlir"))) == 2


def test_a_pass_that_is_pickled_by_value_needs_nothing_of_ours(here):
    pytest.importorskip("cloudpickle")
    sender = CLASSES.partition("class Tool")[0] + (
        "import cloudpickle\nopen('sent', 'wb').write(cloudpickle.dumps(Diamond()))"
    )
    run("repro", "run", "--", sys.executable, "-c", sender)
    receiver = "import pickle, sys; sys.modules['repro'] = None\n"
    received = run("python", "-c", receiver + "pickle.load(open('sent', 'rb')).apply(0, 0)")
    assert received.stdout == "louder\n"
    assert received.stderr.endswith("ValueError: Diamond\n")


def test_a_child_is_reached_after_the_program_has_set_pythonpath():
    code = "import os, subprocess; os.environ['PYTHONPATH'] = 'mine'\n"
    code += "subprocess.run(['printenv', 'PYTHONPATH']); print(os.environ['PYTHONPATH'])"
    childs, own = run("repro", "run", "--", sys.executable, "-c", code).stdout.splitlines()
    assert "/repro-" in childs
    assert (childs.split(os.pathsep)[1:], own) == (["mine"], "mine")
