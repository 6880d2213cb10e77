"""A child is heard, stopped and tidied up after, whatever it does and whoever is killed."""

import contextlib
import os
import random
import signal
import time

import pytest

from repro import ReproError
from repro.system.child import Child, Returned
from repro.system.watchdog import reusing_watchdogs, scratch_folder
from support.tools import is_running, wait_until

pytestmark = pytest.mark.each_python


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_messages_arrive_in_order_after_every_descriptor_is_closed():
    messages = [random.Random(size).randbytes(size) for size in (70_000, 3, 2_500_000, 0, 9)]

    def work(send):
        for index, message in enumerate(messages):
            if index == 2:
                os.closerange(3, 1024)
            send(message)
        return "done"

    received = []
    with Child(work) as child:
        assert child.wait(received.append) == Returned("done")
    assert received == messages


def test_a_child_that_closed_its_pipe_and_hangs_runs_out_of_time():
    def work(send):
        os.closerange(3, 1024)
        send("closed")
        time.sleep(600)

    with Child(work) as child:
        death = child.wait(lambda _: setattr(child, "deadline", time.monotonic()))
    assert death.timed_out


def test_only_the_child_itself_sends_and_gives_a_stack():
    def in_helper(send):
        send("from the helper")
        os.abort()

    def work(send):
        if (pid := os.fork()) == 0:
            in_helper(send)
        os.waitpid(pid, 0)
        os._exit(4)

    received = []
    with Child(work) as child:
        death = child.wait(received.append)
    assert (received, death.exit_code, death.stack) == ([], 4, "")


@pytest.mark.parametrize("own_group", [False, True])
@pytest.mark.parametrize("reuse", [contextlib.nullcontext, reusing_watchdogs])
def test_a_killed_parent_leaves_no_child_and_no_files(own_group, reuse, temporary):
    def stuck(send):
        (scratch_folder() / "file").touch()
        os.closerange(3, 1024)
        send(os.getpid())
        sum(range(1 << 60))

    def parent(send):
        with reuse():
            with Child(lambda _: None) as earlier:
                earlier.wait()
            Child(stuck, own_group=own_group).wait(send)

    def kill_parent(pid):
        assert is_running(pid)
        assert os.listdir(temporary)
        os.kill(outer.pid, signal.SIGKILL)
        wait_until(lambda: not is_running(pid) and not os.listdir(temporary))

    with Child(parent, own_group=False) as outer:
        assert outer.wait(kill_parent).signal_number == signal.SIGKILL


def test_children_that_are_given_up_leave_no_files_and_no_processes(temporary):
    def stuck(send):
        send(scratch_folder().exists())
        time.sleep(600)

    def parent(_):
        with reusing_watchdogs():
            for work in (lambda _: None, stuck, lambda _: None):
                with Child(work) as child, contextlib.suppress(TimeoutError):
                    child.wait(lambda _, child=child: setattr(child, "give_up_at", 0))
        with pytest.raises(ChildProcessError):
            os.wait()
        return os.listdir(temporary)

    with Child(parent) as outer:
        assert outer.wait() == Returned([])


def test_a_host_that_ignores_sigchld_gets_results_and_is_told_why_not_deaths():
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with Child(lambda _: 1) as child:
            assert child.wait() == Returned(1)
        with Child(lambda _: os._exit(3)) as child, pytest.raises(ReproError, match="SIGCHLD"):
            child.wait()
    finally:
        signal.signal(signal.SIGCHLD, previous)
