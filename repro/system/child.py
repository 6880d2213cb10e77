"""Run a function in a forked child, and say how it ended.

The child can send messages as it goes. It leaves its Python stack if it crashes or is stopped, even
inside native code, and it never outlives its parent.
"""

import contextlib
import faulthandler
import functools
import mmap
import os
import pickle
import random
import select
import signal
import struct
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple, NoReturn, Self

from repro.errors import ReproError
from repro.system.death import STOP_SIGNALS, Death, can_fork
from repro.system.descriptors import Descriptor, write_all
from repro.system.watchdog import Watchdog, reap_soon

Send = Callable[[Any], None]

_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.05
_LOOK_SECONDS = 0.001
_LENGTH = struct.Struct("Q")
_SLOT_HEADER = struct.Struct("II")
"""The size and the checksum of the bytes that follow it. The parent zeroes it on reading them."""
_EMPTY = bytes(_SLOT_HEADER.size)
_SLOT_BYTES = 1 << 20

fork_lock = threading.RLock()
"""Held while forking. Hold it while importing what children need, so none inherits half of it."""

_replaced_handlers: dict[int, Any] = {}
"""In the child, the handler that each signal had before `_dump_stacks_to`."""
_forking = threading.local()
_dumping_to: list[int] = []
"""The descriptor that `faulthandler` writes to, while it does."""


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
        self._has_ended = self._timed_out = self._is_closed = False
        self._code: int | None = None
        self._ending: Returned | Death | None = None
        _flush_streams()
        with fork_lock, _signals_held() as mask:
            self._watchdog = Watchdog.take()
            self._pipes = os.pipe(), os.pipe()
            self._slot = mmap.mmap(-1, _SLOT_HEADER.size + _SLOT_BYTES)
            random_state = random.getstate()
            try:
                self.pid = os.fork()
            except OSError:
                self._take_side(is_child=False)
                self._release()
                raise
            if self.pid == 0:
                # Python reseeds after a fork, which would change what a seeded pass does.
                random.setstate(random_state)
                self._be_child(work, mask)
            self._take_side(is_child=False)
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
        stack = b""
        with contextlib.suppress(BlockingIOError):
            stack = os.read(self._stack.fileno(), 1 << 16)
        return Death.of(code, timed_out=self._timed_out, stack=stack.decode(errors="replace"))

    def close(self) -> None:
        if not self._has_ended:
            self._kill()
            self._reap(0)
        if not self._is_closed:
            self._is_closed = True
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

    def _take_side(self, *, is_child: bool) -> None:
        """The child keeps the end of each pipe that writes, and the parent the one that reads."""
        ends = []
        for reading, writing in self._pipes:
            os.close(reading if is_child else writing)
            ends.append(Descriptor(writing if is_child else reading))
        self._messages, self._stack = _Messages(ends[0], self._slot), ends[1]
        os.set_blocking(self._stack.fileno(), False)
        if is_child:
            self._watchdog.be_watched(with_group=self._own_group)
        else:
            self._watchdog.be_parent()

    def _be_child(self, work: Callable[[Send], Any], mask: Iterable[int]) -> NoReturn:
        def send(message: object) -> None:
            if not self._stack.is_ours:
                # A pass has closed it, so `faulthandler` could write to another file.
                _stop_dumping()
            # The handler of `before_stopping` sends too, and must not cut into a message.
            with _signals_held():
                self._messages.send(message)

        status = 1
        try:
            if self._own_group:
                os.setpgid(0, 0)
            self._take_side(is_child=True)
            _dump_stacks_to(self._stack.fileno())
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


class _Messages:
    """Pickled messages from the child to its parent, whatever the child's passes close.

    They go through a pipe. If the child's end has been closed, they go through a slot of shared
    memory, which needs no descriptor, but is slower: the parent has to look for them.
    """

    def __init__(self, end: Descriptor, slot: mmap.mmap) -> None:
        self._end, self._slot, self._pid = end, slot, os.getpid()
        self._lock = threading.Lock()
        self._buffer = bytearray()
        self._has_ended = False

    def send(self, message: object) -> None:
        """Does nothing in a process that the child has forked."""
        if os.getpid() != self._pid:
            return
        data = pickle.dumps(message)
        data = _LENGTH.pack(len(data)) + data
        with self._lock:
            if self._end.is_ours:
                write_all(self._end.fileno(), data)
            else:
                for start in range(0, len(data), _SLOT_BYTES):
                    self._fill_slot(data[start : start + _SLOT_BYTES])

    def receive(self, seconds: float) -> list[Any] | None:
        """The messages that are now whole, or None if no bytes came within `seconds`."""
        # Bytes in the pipe were sent before those in the slot. Peeking before the pipe is read
        # makes sure that the slot is taken only once all of them have arrived.
        in_slot = self._peek_at_slot()
        if data := self._read_pipe(0 if in_slot else seconds):
            self._buffer += data
        elif in_slot:
            self._buffer += in_slot
            self._slot[: len(_EMPTY)] = _EMPTY
        else:
            return None
        return self._take_messages()

    def close(self) -> None:
        self._end.close()
        self._slot.close()

    def _read_pipe(self, seconds: float) -> bytes:
        if self._has_ended:
            time.sleep(min(seconds, _LOOK_SECONDS))
            return b""
        poller = select.poll()
        poller.register(number := self._end.fileno(), select.POLLIN)
        if not poller.poll(seconds * 1000):
            return b""
        data = os.read(number, 1 << 16)
        self._has_ended = not data
        return data

    def _take_messages(self) -> list[Any]:
        buffer, messages = self._buffer, []
        while len(buffer) >= _LENGTH.size:
            if len(buffer) < (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
                break
            messages.append(pickle.loads(buffer[_LENGTH.size : end]))
            del buffer[:end]
        return messages

    def _fill_slot(self, data: bytes) -> None:
        while self._slot[: len(_EMPTY)] != _EMPTY:
            time.sleep(_LOOK_SECONDS)
        self._slot[len(_EMPTY) : len(_EMPTY) + len(data)] = data
        _SLOT_HEADER.pack_into(self._slot, 0, len(data), zlib.crc32(data))

    def _peek_at_slot(self) -> bytes:
        size, checksum = _SLOT_HEADER.unpack_from(self._slot)
        data = self._slot[len(_EMPTY) : len(_EMPTY) + size]
        # No lock orders the two processes, so the header may show before the bytes do.
        return data if zlib.crc32(data) == checksum else b""


def _dump_stacks_to(descriptor: int) -> None:
    """Have the child write its Python stack if it crashes or is stopped, even in native code."""
    faulthandler.enable(descriptor)
    for number in (signal.SIGUSR1, *STOP_SIGNALS):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
            faulthandler.unregister(number)
            _replaced_handlers[number] = signal.signal(number, signal.SIG_DFL)
            faulthandler.register(number, descriptor, chain=True)
    _dumping_to[:] = [descriptor]
    _restore_handlers_in_forks()


@contextlib.contextmanager
def before_stopping(callback: Callable[[FrameType | None], None]) -> Iterator[None]:
    """In a child: if the parent stops it during the block, call `callback` with the running frame.

    That needs Python to run, so a child that hangs in native code has to be killed instead.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not (_dumping_to and is_main_thread and signal.getsignal(signal.SIGUSR1) is signal.SIG_DFL):
        yield
        return
    _set_stop_handler(handler := _CallBackAndDie(callback))
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGUSR1) is handler:
            _set_stop_handler(signal.SIG_DFL)


def _set_stop_handler(handler: Any) -> None:
    """`handler` runs after `faulthandler` has written the stack."""
    faulthandler.unregister(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, handler)
    for descriptor in _dumping_to:
        faulthandler.register(signal.SIGUSR1, descriptor, chain=True)


class _CallBackAndDie(NamedTuple):
    callback: Callable[[FrameType | None], None]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.callback(frame)
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def _is_as_we_left_it(number: int) -> bool:
    """False if a pass has installed a handler of its own for this signal."""
    handler = signal.getsignal(number)
    return handler is signal.SIG_DFL or isinstance(handler, _CallBackAndDie)


def _stop_dumping() -> None:
    _dumping_to.clear()
    if _replaced_handlers:
        faulthandler.disable()
    for number in filter(_is_as_we_left_it, _replaced_handlers):
        faulthandler.unregister(number)


@functools.cache
def _restore_handlers_in_forks() -> None:
    """A process that the child forks, such as a worker of a pool, writes no stack.

    Signals are held during the fork, as a pool may terminate a worker before its handlers are back.
    """

    def hold_signals() -> None:
        _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _replaced_handlers)

    def release_signals() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)

    def restore_handlers() -> None:
        _stop_dumping()
        while _replaced_handlers:
            number, handler = _replaced_handlers.popitem()
            if handler is not None and _is_as_we_left_it(number):
                signal.signal(number, handler)
        release_signals()

    os.register_at_fork(
        before=hold_signals, after_in_parent=release_signals, after_in_child=restore_handlers
    )
