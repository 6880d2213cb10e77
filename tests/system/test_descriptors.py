import os
import subprocess
import sys

import pytest

from repro.system.descriptors import HeldFile


def test_a_file_whose_number_was_taken_is_opened_again_and_leaves_the_taker_alone(here):
    held = HeldFile(here / "ours", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    held.write(b"one ")
    with open("theirs", "wb", buffering=0) as theirs:
        number = os.dup2(theirs.fileno(), held.fileno())
    held.write(b"two")
    held.close()
    os.write(number, b"precious")
    os.close(number)
    assert (here / "ours").read_text() == "one two"
    assert (here / "theirs").read_text() == "precious"


FORKING = """
import gc, os
from repro.system.descriptors import Descriptor, after_fork

class Owner:
    def __init__(self, name):
        self.name = name
        after_fork(self.reset)

    def reset(self):
        calls.append(self.name)

def function():
    calls.append("function, with the descriptor " + ("open" if is_open() else "closed"))

def is_open():
    return os.path.exists(f"/dev/fd/{number}")

calls, number = [], Descriptor(os.open(os.devnull, os.O_RDONLY)).fileno()
after_fork(function)
Owner("dropped")
owner = Owner("kept")
gc.collect()
if os.fork():
    os.wait()
    print("parent:", calls, is_open())
else:
    print("child:", calls)
"""


@pytest.mark.each_python
def test_a_forked_child_closes_our_descriptors_and_then_calls_the_callbacks_that_still_live():
    result = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "child: ['function, with the descriptor closed', 'kept']",
        "parent: [] True",
    ]
