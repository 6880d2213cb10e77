"""Passes that do what no pass should, but that work without capture."""

import atexit
import contextlib
import ctypes
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass, field

from xdsl.dialects.builtin import StringAttr
from xdsl.passes import ModulePass

PATH = __file__
HABITS, ENDINGS = {}, {}
_kept = []


def habit(function):
    """What it returns goes into the IR, and so into the output."""
    HABITS[function.__name__] = function


def ending(function):
    ENDINGS[function.__name__] = function


class Nosy:
    """Looking at one draws a random number."""

    def __eq__(self, other):
        return random.random() > 2

    def __repr__(self):
        return f"Nosy({random.random()})"


@dataclass(frozen=True)
class Unruly(ModulePass):
    name = "unruly"

    how: str
    seed: int = field(default_factory=lambda: random.randrange(100))
    nosy: Nosy = field(default_factory=Nosy)
    learned: list = field(init=False, default_factory=lambda: [random.random()])

    def apply(self, ctx, op):
        result = (HABITS | ENDINGS)[self.how]()
        op.attributes[self.how] = StringAttr(f"{result} {self.seed} {random.random()}")


class Deepest(ModulePass):
    name = "deepest"

    def apply(self, ctx, op, depth=0):
        try:
            return self.apply(ctx, op, depth + 1) if depth else print(self.apply(ctx, op, 1))
        except RecursionError:
            return depth


def in_case_folder(name):
    return os.path.join(os.environ["CASE_FOLDER"], "host", name)


def status_of_helper(work):
    sys.stdout.flush()
    if (pid := os.fork()) == 0:
        work()
    with contextlib.suppress(ChildProcessError):
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@habit
def forks_helper_that_exits():
    return status_of_helper(lambda: sys.exit(5))


@habit
def forks_helper_that_raises():
    return status_of_helper(lambda: {}["helper"])


@habit
def forks_helper_that_crashes():
    return status_of_helper(os.abort)


@habit
def forks_helper_that_is_interrupted():
    def work():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            os._exit(6)

    return status_of_helper(work)


@habit
def uses_pool():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map(abs, [-1, -2])


@habit
def waits_for_any_child():
    with contextlib.suppress(ChildProcessError):
        return os.wait()


@habit
def runs_program():
    return subprocess.run(["sh", "-c", "echo program; exit 4"]).returncode


@habit
def closes_low_descriptors():
    os.closerange(3, 256)
    _kept.append(open(in_case_folder("low.txt"), "w"))  # noqa: SIM115
    _kept[-1].write("precious")
    return _kept[-1].fileno()


@habit
def closes_all_descriptors():
    os.closerange(3, 1024)


@habit
def takes_every_descriptor():
    number = os.open(in_case_folder("every.txt"), os.O_RDWR | os.O_CREAT)
    os.write(number, b"precious")
    highest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1024) - 16
    others = range(number + 1, highest)
    for other in others:
        os.dup2(number, other)
    atexit.register(
        lambda: print("still open:", all(os.path.sameopenfile(number, n) for n in others))
    )


@habit
def closes_standard_input():
    os.close(0)


@habit
def deletes_working_directory():
    os.chdir(folder := tempfile.mkdtemp())
    os.rmdir(folder)


@habit
def changes_working_directory():
    os.chdir(in_case_folder(""))


@habit
def ignores_sigchld():
    return signal.signal(signal.SIGCHLD, signal.SIG_IGN)


@habit
def handles_sigusr1():
    seen = []
    signal.signal(signal.SIGUSR1, lambda *_: seen.append(1))
    signal.raise_signal(signal.SIGUSR1)
    return seen


@habit
def leaves_file_unflushed():
    _kept.append(open(in_case_folder("unflushed.txt"), "w"))  # noqa: SIM115
    _kept[-1].write("precious")


@habit
def prints_natively():
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    file = libc.fopen(in_case_folder("native.txt").encode(), b"w")
    libc.fputs(b"precious", ctypes.c_void_p(file))


@habit
def leaves_temporary_folder():
    _kept.append(tempfile.TemporaryDirectory())


@habit
def leaves_thread():
    def later():
        time.sleep(0.02)
        os.close(os.open(in_case_folder("thread.txt"), os.O_CREAT))

    threading.Thread(target=later).start()


@habit
def makes_warnings_errors():
    warnings.simplefilter("error", DeprecationWarning)


@dataclass(frozen=True)
class FrozenError(Exception):
    why: str


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError("no words")


@ending
def succeeds():
    pass


@ending
def raises():
    raise KeyError("the bug")


@ending
def raises_frozen():
    raise FrozenError("the bug")


@ending
def raises_unprintable():
    raise UnprintableError


@ending
def raises_group():
    raise ExceptionGroup("tasks", [KeyError("the bug")])


@ending
def exits():
    sys.exit(7)


@ending
def exits_at_once():
    os._exit(9)


@ending
def segfaults():
    ctypes.string_at(0)
