"""The Python stack of a forked child that crashes or is stopped, even inside native code.

Only the child itself writes a stack. A process that it forks, such as a worker of a pool, gets back
the signal handlers that it would have had.
"""

import contextlib
import faulthandler
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from repro.system.death import STOP_SIGNALS
from repro.system.descriptors import Descriptor

_replaced_handlers: dict[int, Any] = {}
"""In the child, the handler that each signal had before `be_sender`."""
_forking = threading.local()
_dumping_to: list[int] = []
"""The descriptor that `faulthandler` writes to, while it does."""
_stop_callbacks: list[Callable[[FrameType | None], None]] = []


class StackPipe:
    """Make it before the fork. Then call `be_sender` in the child, `be_receiver` in the parent."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._reading, False)
        os.set_blocking(self._writing, False)

    def be_sender(self) -> None:
        os.close(self._reading)
        self._end = Descriptor(self._writing)
        faulthandler.enable(self._end.fileno())
        for number in (signal.SIGUSR1, *STOP_SIGNALS):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                faulthandler.unregister(number)
                _replaced_handlers[number] = signal.signal(number, signal.SIG_DFL)
                faulthandler.register(number, self._end.fileno(), chain=True)
        _dumping_to[:] = [self._end.fileno()]
        _restore_handlers_in_forks()

    def be_receiver(self) -> None:
        os.close(self._writing)
        self._end = Descriptor(self._reading)

    def stop_if_closed(self) -> None:
        """If a pass closed the pipe, `faulthandler` would write to the next file at its number."""
        if not self._end.is_ours:
            _stop_dumping()

    def read(self) -> str:
        with contextlib.suppress(BlockingIOError):
            return os.read(self._end.fileno(), 1 << 16).decode(errors="replace")
        return ""

    def close(self) -> None:
        self._end.close()


@contextlib.contextmanager
def before_stopping(callback: Callable[[FrameType | None], None]) -> Iterator[None]:
    """In a child: if the parent stops it during the block, call `callback` with the running frame.

    That needs Python to run, so a child that hangs in native code has to be killed instead.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not (_dumping_to and is_main_thread and signal.getsignal(signal.SIGUSR1) is signal.SIG_DFL):
        yield
        return
    _stop_callbacks[:] = [callback]
    _set_stop_handler(_call_back_and_die)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGUSR1) is _call_back_and_die:
            _set_stop_handler(signal.SIG_DFL)


def _set_stop_handler(handler: Any) -> None:
    """`handler` runs after `faulthandler` has written the stack."""
    faulthandler.unregister(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, handler)
    for descriptor in _dumping_to:
        faulthandler.register(signal.SIGUSR1, descriptor, chain=True)


def _call_back_and_die(number: int, frame: FrameType | None) -> None:
    try:
        _stop_callbacks[0](frame)
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _stop_dumping() -> None:
    _dumping_to.clear()
    if _replaced_handlers:
        faulthandler.disable()
    for number in _replaced_handlers:
        # Unregistering would undo a handler that a pass has installed since.
        if signal.getsignal(number) in (signal.SIG_DFL, _call_back_and_die):
            faulthandler.unregister(number)


@functools.cache
def _restore_handlers_in_forks() -> None:
    """Signals are held during a fork, as a pool may terminate a worker before this is done."""

    def hold_signals() -> None:
        _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _replaced_handlers)

    def release_signals() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)

    def restore_handlers() -> None:
        _stop_dumping()
        while _replaced_handlers:
            number, handler = _replaced_handlers.popitem()
            if (
                signal.getsignal(number) in (signal.SIG_DFL, _call_back_and_die)
                and handler is not None
            ):
                signal.signal(number, handler)
        release_signals()

    os.register_at_fork(
        before=hold_signals, after_in_parent=release_signals, after_in_child=restore_handlers
    )
