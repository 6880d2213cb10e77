"""Do a command's work in a watched child that behaves as the command itself would.

A forked child ends with `os._exit`, which skips what Python does at exit. So the child itself waits
for its threads, calls the exit functions that it registered, and flushes its files.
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
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from repro.backends.watcher import Watcher, report
from repro.run.record import Record
from repro.system.child import Returned, Send
from repro.system.death import Death, stop_ignoring_sigchld
from repro.system.spawn import forwarding_signals

_FRAMES_OF_WATCHING = 20
"""At least as many frames as watching adds, so that a pass can recurse as deep as without it."""
_BUFFERED = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


class ForwardingStream(io.TextIOBase):
    """A text stream that hands all that is written to a function."""

    def __init__(self, deliver: Callable[[str], object]) -> None:
        self._deliver = deliver

    def write(self, text: str) -> int:
        self._deliver(text)
        return len(text)


class _ForwardedText(NamedTuple):
    stream: str
    text: str


def run_as_program(work: Callable[[], None], on_message: Send) -> tuple[Death, Record | str] | None:
    """None if `work` returned. Otherwise how the child died, and what `finish_run` says."""

    def receive(message: object) -> None:
        if isinstance(message, _ForwardedText):
            getattr(sys, message.stream).write(message.text)
        else:
            on_message(message)

    # A child in the terminal's own group can be stopped at a breakpoint, or with Ctrl-Z.
    own_group = not os.isatty(0)
    _flush_files()  # Or the child would write the buffered data a second time.
    with contextlib.ExitStack() as watching:
        if ignores_sigchld := stop_ignoring_sigchld():
            watching.callback(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
        program = partial(_be_program, work, ignores_sigchld)
        watcher = watching.enter_context(Watcher(program, receive, own_group=own_group))
        received = watching.enter_context(forwarding_signals(lambda _: watcher.stop()))
        ending = watcher.follow()
        if isinstance(ending, Returned):
            if not received:
                return None
            ending = Death()
        if received:
            ending = ending._replace(signal_number=received[0], timed_out=False)
        return ending, watcher.finish_run(ending)


def _be_program(work: Callable[[], None], ignores_sigchld: bool) -> None:
    def forward(stream: str, text: str) -> None:
        report(_ForwardedText(stream, text))

    for name in ("stdout", "stderr"):
        try:
            getattr(sys, name).fileno()
        except (AttributeError, OSError):
            # The caller is collecting our output in memory that the child does not share.
            setattr(sys, name, ForwardingStream(partial(forward, name)))
    if ignores_sigchld:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_OF_WATCHING)
    _forget_exit_functions()
    try:
        work()
    finally:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        _flush_files()


def _flush_files() -> None:
    """Flush every file that is open, whether Python code or native code opened it."""
    for file in [item for item in gc.get_objects() if type(item) in _BUFFERED]:
        with contextlib.suppress(Exception):
            file.flush()
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _forget_exit_functions() -> None:
    """Those that the child inherited are for the parent to call."""
    atexit._clear()
    # `weakref.finalize`, which removes temporary folders, registers its exit function only once.
    finalize: Any = weakref.finalize
    for inherited in list(finalize._registry):
        inherited.atexit = False
    finalize._registered_with_atexit = False
