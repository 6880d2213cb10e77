"""Run a function in a forked child, and say how it ended.

The child can send messages as it goes. It leaves its Python stack if it crashes or is stopped, even
inside native code, and it never outlives its parent.
"""

import contextlib
import faulthandler
import os
import pickle
import random
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, Self

from repro.errors import ReproError
from repro.system.death import Death

Send = Callable[[Any], None]

_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.05
_HEADER_BYTES = 8

fork_lock = threading.RLock()
"""Held while forking. Hold it while importing what children need, so none inherits half of it."""

_parent_descriptors: set[int] = set()


def can_fork() -> bool:
    return hasattr(os, "fork")


class Returned(NamedTuple):
    value: Any


class Child:
    def __init__(self, work: Callable[[Send], Any], *, own_group: bool = True) -> None:
        """With `own_group`, the programs that the child starts are stopped along with it."""
        if not can_fork():
            raise ReproError("this needs a system with fork, such as Linux, macOS or WSL")
        self.deadline: float | None = None
        """By `time.monotonic`. It may be moved while waiting."""
        self.give_up_at = float("inf")
        """When to kill the child and raise `TimeoutError`, having lost interest in it."""
        self._own_group = own_group
        self._kill_at: float | None = None
        self._status: int | None = None
        _flush_streams()
        with fork_lock, _signals_held() as mask:
            self._messages, messages = os.pipe()
            self._stack, stack = os.pipe()
            lifeline, self._lifeline = os.pipe()
            _parent_descriptors.update((self._messages, self._stack, self._lifeline))
            random_state = random.getstate()
            self.pid = os.fork()
            if self.pid == 0:
                # Python reseeds after a fork, which would change what a seeded pass does.
                random.setstate(random_state)
                _be_child(work, (messages, stack, lifeline), own_group, mask)
            for descriptor in (messages, stack, lifeline):
                os.close(descriptor)
        if own_group:
            # Done on both sides, as either may run first.
            with contextlib.suppress(OSError):
                os.setpgid(self.pid, self.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """Ask the child to leave its stack and die. Safe in a signal handler."""
        if self._kill_at is None and self._status is None:
            self._kill_at = time.monotonic() + _GRACE_SECONDS
            os.kill(self.pid, signal.SIGUSR1)

    def wait(self, on_message: Send = lambda message: None) -> Returned | Death:
        buffer = bytearray()
        results = []
        timed_out = False
        poller = select.poll()
        poller.register(self._messages, select.POLLIN)
        while True:
            # A grandchild may hold the pipe open, so its end is not the only sign of death.
            if poller.poll(0 if self._status is not None else _POLL_SECONDS * 1000):
                if not (data := os.read(self._messages, 1 << 20)):
                    break
                buffer += data
                for is_result, message in _take_frames(buffer):
                    results.append(message) if is_result else on_message(message)
            elif self._status is not None:
                break
            else:
                self._reap(os.WNOHANG)
            now = time.monotonic()
            if now > self.give_up_at and not results:
                raise TimeoutError
            if self.deadline is not None and now > self.deadline and not results:
                timed_out = timed_out or self._kill_at is None
                self.stop()
            if self._kill_at is not None and now > self._kill_at:
                self._kill()
        if not results:
            self._kill()
        self._reap(0)
        return Returned(results[0]) if results else self._describe_death(timed_out)

    def close(self) -> None:
        if self._status is None:
            self._kill()
            self._reap(0)
        with fork_lock:
            for descriptor in (self._messages, self._stack, self._lifeline):
                _parent_descriptors.discard(descriptor)
                os.close(descriptor)

    def _describe_death(self, timed_out: bool) -> Death:
        os.set_blocking(self._stack, False)
        stack = b""
        with contextlib.suppress(BlockingIOError):
            stack = os.read(self._stack, 1 << 16)
        code = os.waitstatus_to_exitcode(self._status or 0)
        return Death.of(code, timed_out=timed_out, stack=stack.decode(errors="replace"))

    def _reap(self, flags: int) -> None:
        if self._status is None:
            pid, status = os.waitpid(self.pid, flags)
            self._status = status if pid else None

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if self._own_group:
                os.killpg(self.pid, signal.SIGKILL)
            elif self._status is None:
                os.kill(self.pid, signal.SIGKILL)


@contextlib.contextmanager
def _signals_held() -> Iterator[Iterable[int]]:
    """Python swallows a KeyboardInterrupt that is raised in one of its fork hooks."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1))
    try:
        yield mask
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _take_frames(buffer: bytearray) -> list[tuple[bool, Any]]:
    frames = []
    while len(buffer) >= (end := _HEADER_BYTES + int.from_bytes(buffer[:_HEADER_BYTES])):
        frames.append(pickle.loads(buffer[_HEADER_BYTES:end]))
        del buffer[:end]
    return frames


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _be_child(
    work: Callable[[Send], Any], pipes: tuple[int, int, int], own_group: bool, mask: Iterable[int]
) -> NoReturn:
    messages, stack, lifeline = pipes
    lock = threading.Lock()

    def send(message: Any, is_result: bool = False) -> None:
        data = pickle.dumps((is_result, message))
        with lock, open(messages, "wb", closefd=False) as stream:
            stream.write(len(data).to_bytes(_HEADER_BYTES) + data)

    status = 1
    try:
        while _parent_descriptors:
            os.close(_parent_descriptors.pop())
        if own_group:
            os.setpgid(0, 0)
        _die_with_parent(lifeline, own_group)
        os.set_blocking(stack, False)
        faulthandler.enable(stack)
        for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                faulthandler.unregister(number)
                signal.signal(number, signal.SIG_DFL)
                faulthandler.register(number, stack, chain=True)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        result = work(send)
        _flush_streams()
        send(result, is_result=True)
        status = 0
    except BaseException:
        traceback.print_exc()
        _flush_streams()
    finally:
        os._exit(status)


def _die_with_parent(lifeline: int, own_group: bool) -> None:
    """Only the parent holds the other end of `lifeline`, so that closes when the parent dies."""
    import fcntl

    victim = -os.getpid() if own_group else os.getpid()
    if hasattr(fcntl, "F_SETSIG"):
        # The kernel sends the signal itself, so this works while native code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, victim)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            os.read(lifeline, 1)
            os._exit(1)
        return

    def watch() -> None:
        os.read(lifeline, 1)
        os.kill(victim, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
