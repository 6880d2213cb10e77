"""Run a function in a forked child, and say how it ended.

The child can send messages as it goes. It leaves its Python stack if it crashes or is stopped, even
inside native code, and it never outlives its parent.
"""

import contextlib
import os
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, Self

from repro.errors import ReproError
from repro.system.death import Death, can_fork
from repro.system.message_pipe import MessagePipe
from repro.system.stack_pipe import StackPipe
from repro.system.watchdog import Watchdog, reap_soon

Send = Callable[[Any], None]

_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.05

fork_lock = threading.RLock()
"""Held while forking. Hold it while importing what children need, so none inherits half of it."""


class Returned(NamedTuple):
    """The child's function returned this value."""

    value: Any


class Child:
    """A forked process that runs `work(send)`. It starts at once, and `close` kills it."""

    def __init__(self, work: Callable[[Send], Any], *, own_group: bool = True) -> None:
        """With `own_group`, the programs that the child starts are stopped along with it."""
        if not can_fork():
            raise ReproError("this needs a system with fork, such as Linux, macOS or WSL")
        self.deadline: float | None = None
        """When `wait` stops the child as timed out, by `time.monotonic`. It may be moved."""
        self.give_up_at = float("inf")
        """When `wait` raises `TimeoutError`, for a caller that no longer needs the result."""
        self._own_group = own_group
        self._kill_at: float | None = None
        self._has_ended = self._timed_out = False
        self._code: int | None = None
        self._ending: Returned | Death | None = None
        _flush_streams()
        with fork_lock, _signals_held() as mask:
            self._watchdog = Watchdog.take()
            self._messages, self._stack = MessagePipe(), StackPipe()
            random_state = random.getstate()
            try:
                self.pid = os.fork()
            except OSError:
                self._be_parent()
                self._release()
                raise
            if self.pid == 0:
                # Python reseeds after a fork, which would change what a seeded pass does.
                random.setstate(random_state)
                self._be_child(work, mask)
            self._be_parent()
        if own_group:
            # The child does this too, since either process may run first.
            with contextlib.suppress(OSError):
                os.setpgid(self.pid, self.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """Ask the child to leave its stack and die. Safe in a signal handler."""
        if self._kill_at is None and not self._has_ended:
            self._kill_at = time.monotonic() + _GRACE_SECONDS
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR1)

    def wait(self, on_message: Send = lambda message: None) -> Returned | Death:
        """Give each message to `on_message`, until the child returns or dies."""
        while (ending := self.poll(on_message, _POLL_SECONDS)) is None:
            if time.monotonic() > self.give_up_at:
                raise TimeoutError
        return ending

    def poll(self, on_message: Send, seconds: float) -> Returned | Death | None:
        """Like `wait`, but for at most `seconds`. None if the child's end is not known yet."""
        if self._ending is not None:
            return self._ending
        messages = self._messages.receive(0 if self._has_ended else seconds)
        for message in messages or ():
            if isinstance(message, Returned):
                if not self._has_ended:
                    reap_soon(self.pid)
                self._has_ended, self._ending = True, message
                return message
            on_message(message)
        if messages is None and self._has_ended:
            self._ending = self._death()
        elif messages is None:
            # Only this shows a death: a pass may close the pipe, or a grandchild hold it open.
            self._reap(os.WNOHANG)
        now = time.monotonic()
        if self.deadline is not None and now > self.deadline and not self._has_ended:
            self._timed_out |= self._kill_at is None
            self.stop()
        if self._kill_at is not None and now > self._kill_at:
            self._kill()
        return self._ending

    def _death(self) -> Death:
        self._kill()
        if self._code is None and self._kill_at is None:
            raise ReproError(
                "a child process died, and how is unknown: this program ignores SIGCHLD, "
                "or waits for children that are not its own"
            )
        code = -signal.SIGKILL if self._code is None else self._code
        return Death.of(code, timed_out=self._timed_out, stack=self._stack.read())

    def close(self) -> None:
        if not self._has_ended:
            self._kill()
            self._reap(0)
        self._release()

    def _release(self) -> None:
        with fork_lock:
            for part in (self._watchdog, self._messages, self._stack):
                part.close()

    def _reap(self, flags: int) -> None:
        try:
            pid, status = os.waitpid(self.pid, flags)
        except ChildProcessError:
            self._has_ended = True
            return
        if pid:
            self._has_ended, self._code = True, os.waitstatus_to_exitcode(status)

    def _kill(self) -> None:
        if self._own_group:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        # A pass may have moved the child to another group.
        if not self._has_ended:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, signal.SIGKILL)

    def _be_parent(self) -> None:
        self._messages.be_receiver()
        self._stack.be_receiver()
        self._watchdog.be_parent()

    def _be_child(self, work: Callable[[Send], Any], mask: Iterable[int]) -> NoReturn:
        def send(message: object) -> None:
            self._stack.stop_if_closed()
            # The handler of `before_stopping` sends too, and must not cut into a message.
            with _signals_held():
                self._messages.send(message)

        status = 1
        try:
            if self._own_group:
                os.setpgid(0, 0)
            self._watchdog.be_watched(with_group=self._own_group)
            self._messages.be_sender()
            self._stack.be_sender()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            result = work(send)
            _flush_streams()
            send(Returned(result))
            status = 0
        except SystemExit as stop:  # A helper that a pass has forked may end this way.
            if isinstance(stop.code, int | None):
                status = (stop.code or 0) & 0xFF
            else:
                print(stop.code, file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        finally:
            _flush_streams()
            os._exit(status)


@contextlib.contextmanager
def _signals_held() -> Iterator[Iterable[int]]:
    """Delay signals: Python would swallow a KeyboardInterrupt raised in one of its fork hooks."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1))
    try:
        yield mask
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
