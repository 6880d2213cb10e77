"""Start a program that is not ours, pass signals on to it, and follow what it says."""

import contextlib
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from repro.system.death import STOP_SIGNALS
from repro.system.guard import context_manager
from repro.system.watchdog import Watchdog

OUT_OF_MEMORY = "out of memory: stopped for using more than"
"""Begins the line that we add to the output of a program that we had to stop."""

_POLL_SECONDS = 0.25


@context_manager
def spawn(
    command: Sequence[str], watchdog: Watchdog | None, *, own_group: bool = False, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, with the `options` and the `OSError` of `Popen`. It ends with the block.

    `watchdog` kills the program if we are killed first. A `Child` that has its own group needs
    none, as that whole group is watched. With `own_group`, what the program starts is killed too.
    """
    with subprocess.Popen(command, process_group=0 if own_group else None, **options) as process:
        try:
            if watchdog is not None:
                watchdog.watch(-process.pid if own_group else process.pid)
            yield process
        finally:
            if own_group:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()  # It may have left its group.
            if watchdog is not None:
                watchdog.watch(None)


@contextlib.contextmanager
def forwarding_signals(
    forward: Callable[[int], object], numbers: Sequence[int] = STOP_SIGNALS
) -> Iterator[list[int]]:
    """Call `forward` for each of these signals, in place of stopping. Yields those received.

    SIGHUP is left alone if it is ignored, as under `nohup`, or has a handler.
    """
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        forward(number)

    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            if number != signal.SIGHUP or signal.getsignal(number) is signal.SIG_DFL:
                previous[number] = signal.signal(number, handle)
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def run_outside(
    command: Sequence[str],
    on_output: Callable[[bytes], object],
    *,
    stdin: IO[bytes],
    stdout: IO[bytes] | int | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """In a `Child`, run a program to its end. Returns its code as `subprocess` gives it.

    `on_output` gets standard error as it comes, and standard output too unless that has a place.
    It returns True once the program has said that it crashed. If the program then sleeps, it is
    killed: after memory has been corrupted, LLVM's crash handler can wait for a lock for ever.

    The child may have a limit on the memory that it reserves. AddressSanitizer reserves terabytes
    that it never touches, so the program is freed of the limit, and stopped if it uses that much.
    """
    import resource

    limit, hard = resource.getrlimit(resource.RLIMIT_DATA)
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as output, contextlib.ExitStack() as running:
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
        try:
            place = writer if stdout is None else stdout
            process = running.enter_context(
                spawn(command, None, stdin=stdin, stdout=place, stderr=writer, env=env)
            )
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
            os.close(writer)
        poller = select.poll()
        poller.register(output, select.POLLIN)
        is_open, has_crashed, look_at = True, False, time.monotonic() + _POLL_SECONDS
        while True:
            has_ended = process.poll() is not None
            if is_open and poller.poll(0 if has_ended else _POLL_SECONDS * 1000):
                data = output.read(1 << 16)
                is_open = bool(data)
                has_crashed |= on_output(data) is True
            elif has_ended:  # A program that it left behind may keep the pipe open.
                return process.returncode
            elif not is_open:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            elif has_crashed and (family := _Family(process.pid)).is_asleep:
                family.kill()
            if limit != hard and time.monotonic() > look_at:
                if (family := _Family(process.pid)).resident_bytes > limit:
                    family.kill()
                    on_output(f"\n{OUT_OF_MEMORY} {limit >> 20:,} MiB\n".encode())
                look_at = time.monotonic() + _POLL_SECONDS


class _Family:
    """A process and its descendants, as they are now. Only Linux tells of these."""

    def __init__(self, pid: int) -> None:
        children: dict[int, list[int]] = {}
        stats = {}
        names = os.listdir("/proc") if os.path.isdir("/proc") else []
        # A descendant has a higher number than `pid`, except in the rare case that numbers wrap.
        for number in (int(name) for name in names if name.isdigit() and int(name) >= pid):
            with contextlib.suppress(OSError, IndexError):
                fields = Path(f"/proc/{number}/stat").read_bytes().rpartition(b")")[2].split()
                stats[number] = fields[0], int(fields[21])
                children.setdefault(int(fields[1]), []).append(number)
        self._members = [pid]
        for member in self._members:
            self._members += children.pop(member, ())
        known = [stats[member] for member in self._members if member in stats]
        self.is_asleep = {state for state, _ in known} == {b"S"}
        self.resident_bytes = sum(pages for _, pages in known) * os.sysconf("SC_PAGE_SIZE")

    def kill(self) -> None:
        for member in self._members:
            with contextlib.suppress(OSError):
                os.kill(member, signal.SIGKILL)
