"""Do a command's work in a watched child that behaves as the command itself would.

The child does it for what it began itself, and leaves the parent's share to the parent.
"""

import atexit
import contextlib
import gc
import io
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from repro.backends.watcher import Watcher
from repro.run.record import Record
from repro.system.child import Returned, Send, stop_ignoring_sigchld
from repro.system.death import Death

_FRAMES_OF_WATCHING = 20
"""No fewer than watching adds to the stack, so that a pass can recurse as deep as without it."""


class ForwardingStream(io.TextIOBase):
    def __init__(self, deliver: Callable[[str], object]) -> None:
        self._deliver = deliver

    def write(self, text: str) -> int:
        self._deliver(text)
        return len(text)


class _Printed(NamedTuple):
    stream: str
    text: str


def run_as_program(
    work: Callable[[Send], None], on_message: Send
) -> tuple[Death, Record | None] | None:
    """None if `work` returned. Otherwise how the child died, and the run that it was in."""

    def receive(message: object) -> None:
        if isinstance(message, _Printed):
            getattr(sys, message.stream).write(message.text)
        else:
            on_message(message)

    # A child in the terminal's own group can be stopped at a breakpoint, or with Ctrl-Z.
    own_group = not os.isatty(0)
    flush_files()
    with (
        _told_how_children_end() as restore_sigchld,
        Watcher(
            partial(_be_program, work, restore_sigchld), own_group=own_group, on_message=receive
        ) as watcher,
        _stopping_on_signals(watcher) as received,
    ):
        ending = watcher.wait()
        if isinstance(ending, Returned):
            if not received:
                return None
            ending = Death()
        if received:
            ending = ending._replace(signal_number=received[0], timed_out=False)
        return ending, watcher.finish_run(ending)


def _be_program(
    work: Callable[[Send], None], restore_sigchld: Callable[[], None], send: Send
) -> None:
    def forward(stream: str, text: str) -> None:
        send(_Printed(stream, text))

    for name in ("stdout", "stderr"):
        try:
            getattr(sys, name).fileno()
        except (AttributeError, OSError):
            # The caller is collecting our output in memory that the child does not share.
            setattr(sys, name, ForwardingStream(partial(forward, name)))
    restore_sigchld()
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_OF_WATCHING)
    run_and_finish(partial(work, send))


@contextlib.contextmanager
def _told_how_children_end() -> Iterator[Callable[[], None]]:
    """Yields the function that undoes it, for the child to call."""
    was_ignored = stop_ignoring_sigchld()

    def restore() -> None:
        if was_ignored:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    try:
        yield restore
    finally:
        restore()


@contextlib.contextmanager
def _stopping_on_signals(watcher: Watcher) -> Iterator[list[int]]:
    """Yields the list of the signals received."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        watcher.stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) is signal.SIG_DFL)
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, stop) for number in numbers if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


_BUFFERED = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


def run_and_finish(work: Callable[[], None]) -> None:
    """In the child. The parent must have called `flush_files` before the fork."""
    _forget_exit_functions()
    try:
        work()
    finally:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        flush_files()


def flush_files() -> None:
    """Those that were left open, by Python code or by native code."""
    for file in [item for item in gc.get_objects() if type(item) in _BUFFERED]:
        with contextlib.suppress(Exception):
            file.flush()
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _forget_exit_functions() -> None:
    atexit._clear()
    # `weakref.finalize`, which removes temporary folders, registers its exit function only once.
    finalize: Any = weakref.finalize
    for inherited in list(finalize._registry):
        inherited.atexit = False
    finalize._registered_with_atexit = False
