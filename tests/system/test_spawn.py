import os
import sys

from repro.backends.attempt import Trial
from repro.system.spawn import run_outside

LIMIT = 600 << 20


def python_in_a_trial(code):
    """Under a shell, as a tool often is."""

    def work():
        said = bytearray()
        with open(os.devnull, "rb") as stdin:
            command = ["sh", "-c", '"$0" -S -c "$1"; exit $?', sys.executable, code]
            return run_outside(command, said.extend, stdin=stdin), said.decode()

    return Trial(work, 30, memory=LIMIT).wait().checked().value


def test_a_program_may_reserve_more_than_the_limit_as_sanitizers_do():
    code = f"import mmap; mmap.mmap(-1, {2 * LIMIT}, mmap.MAP_PRIVATE); print('started')"
    assert python_in_a_trial(code) == (0, "started\n")


def test_a_program_that_uses_more_is_stopped():
    status, said = python_in_a_trial(f"import time; a = b'x' * {LIMIT + (1 << 20)}; time.sleep(20)")
    assert (status, said.strip()) == (-9, "out of memory: stopped for using more than 600 MiB")
