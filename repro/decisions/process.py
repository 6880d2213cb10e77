"""A child at the other end of LLVM's named pipes, `BASE.in` and `BASE.out`: a compiler or a policy.

Waiting for the child always also watches whether it has ended. The child never outlives us, even
if we are killed: LLVM would spin for ever on a pipe whose writer has gone.
"""

import contextlib
import errno
import io
import os
import select
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from repro.decisions.policy import Policy, RichPolicy
from repro.decisions.tensors import TensorSpec, Value, byte_size, unpack
from repro.decisions.training_log import LogWriter
from repro.errors import ReproError
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

_POLL_SECONDS = 0.01
_SECONDS_TO_EXIT = 5


@dataclass(frozen=True)
class Channel:
    """The running child, and our ends of its two pipes."""

    process: subprocess.Popen[bytes]
    incoming: IO[bytes]
    """Ends when the process does."""
    outgoing: IO[bytes] | None
    """None if the process ended without opening its end."""

    def let_exit(self) -> int | None:
        """Give the process a little time to end. Returns its status if it does."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_SECONDS_TO_EXIT)
        return self.process.returncode


@contextlib.contextmanager
def open_channel(
    command_for: Callable[[str], Sequence[str]], *, read: str, write: str, stdin: int | None
) -> Iterator[Channel]:
    """Run `command_for(BASE)`. `read` and `write` are the suffixes of our pipes."""
    with contextlib.ExitStack() as cleanup:
        watchdog = cleanup.enter_context(Watchdog())
        base = os.path.join(watchdog.make_scratch(), "channel")
        os.mkfifo(base + read)
        os.mkfifo(base + write)
        # Opened both ways, so that neither our open nor the child's blocks, in any order.
        incoming = os.open(base + read, os.O_RDWR)
        cleanup.callback(os.close, incoming)
        command = command_for(base)
        try:
            process = cleanup.enter_context(spawn(command, watchdog, own_group=True, stdin=stdin))
        except OSError as error:
            raise ReproError(f"cannot run {command[0]}: {error.strerror}") from error
        outgoing = _open_once_read(base + write, process)
        try:
            yield Channel(process, io.BufferedReader(_UntilExit(incoming, process)), outgoing)
        finally:
            # Killed first, or closing could wait for ever for the child to read what is buffered.
            cleanup.close()
            if outgoing is not None:
                with contextlib.suppress(BrokenPipeError):
                    outgoing.close()


def _open_once_read(path: str, process: subprocess.Popen[bytes]) -> IO[bytes] | None:
    while process.poll() is None:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            os.set_blocking(descriptor, True)
            return open(descriptor, "wb")
    return None


class _UntilExit(io.RawIOBase):
    """Reads a pipe that we hold open for writing too, and so ends only when `process` does."""

    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self._descriptor = descriptor
        self._process = process
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            # Asked first, so that what the process wrote just before it ended is still read.
            ended = self._process.poll() is not None
            if self._poll.poll(0 if ended else _POLL_SECONDS * 1000):
                return os.readv(self._descriptor, [buffer])
            if ended:
                return 0


class PolicyProcess:
    """A policy factory. It starts `command` with one more argument, BASE.

    The program reads a header and observations from `BASE.out`, and answers each with the raw
    bytes of the decision on `BASE.in`.
    """

    def __init__(self, command: Sequence[str | os.PathLike[str]]) -> None:
        if isinstance(command, str) or not command:
            raise ReproError("a policy's command is a list: the program, then its arguments")
        self._command = [os.fspath(word) for word in command]
        self._action = f"it would run {shlex.join(self._command)!r}"

    def __call__(self, inputs: Sequence[TensorSpec], decision: TensorSpec) -> Policy:
        with contextlib.ExitStack() as cleanup:
            channel = cleanup.enter_context(
                open_channel(self._command_for, read=".in", write=".out", stdin=subprocess.DEVNULL)
            )
            if (outgoing := channel.outgoing) is None:
                raise self._gone(channel, "opening its pipes")
            try:
                writer = LogWriter(outgoing, inputs, advice=decision)
            except BrokenPipeError:
                raise self._gone(channel, "answering") from None
            running = cleanup.pop_all()

        def advise(values: Mapping[str, Value]) -> tuple[Value, Sequence[Value]]:
            with contextlib.suppress(BrokenPipeError):
                writer.observe(values)
                reply = channel.incoming.read(byte_size(decision))
                if len(reply) == byte_size(decision):
                    return unpack(decision, reply), ()
            raise self._gone(channel, "answering")

        def close() -> None:
            with running:
                with contextlib.suppress(BrokenPipeError):
                    outgoing.close()
                channel.let_exit()

        return RichPolicy(advise, close=close)

    def _command_for(self, base: str) -> list[str]:
        return [*self._command, base]

    def _gone(self, channel: Channel, step: str) -> ReproError:
        """The error for a program that stopped before `step`."""
        status = channel.let_exit()
        ending = "closed its pipe" if status is None else f"ended with status {status}"
        return ReproError(f"the policy program {self._command[0]} {ending} without {step}")
