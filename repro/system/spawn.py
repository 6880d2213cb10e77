"""Run a program that is not ours, from a trial's child, and follow what it says.

A trial limits the memory that a process may reserve. AddressSanitizer reserves terabytes that it
never touches, so an outside program is freed of that limit, and held to it by what it really uses.
"""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

OUT_OF_MEMORY = "out of memory: stopped for using more than"
"""Begins the line that we add to the output of a program that we had to stop."""

_POLL_SECONDS = 0.25


def run_outside(
    command: Sequence[str],
    on_output: Callable[[bytes], object],
    *,
    stdin: IO[bytes],
    stdout: IO[bytes] | int | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Returns the code as `subprocess` gives it.

    `on_output` gets standard error as it comes, and standard output too unless that has a place.
    """
    import resource

    limit, hard = resource.getrlimit(resource.RLIMIT_DATA)
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as output:
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
        try:
            place = writer if stdout is None else stdout
            process = subprocess.Popen(command, stdin=stdin, stdout=place, stderr=writer, env=env)
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
            os.close(writer)
        poller = select.poll()
        poller.register(output, select.POLLIN)
        is_open, look_at = True, time.monotonic() + _POLL_SECONDS
        while True:
            has_ended = process.poll() is not None
            if is_open and poller.poll(0 if has_ended else _POLL_SECONDS * 1000):
                data = output.read(1 << 16)
                is_open = bool(data)
                on_output(data)
            elif has_ended:  # A program that it left behind may keep the pipe open.
                return process.returncode
            elif not is_open:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            if limit != hard and time.monotonic() > look_at:
                if _stop_if_above(process.pid, limit):
                    on_output(f"\n{OUT_OF_MEMORY} {limit >> 20:,} MiB\n".encode())
                look_at = time.monotonic() + _POLL_SECONDS


def _stop_if_above(pid: int, limit: int) -> bool:
    """Counts the programs that `pid` started too, as it may be a wrapper. Only Linux tells us."""
    children: dict[int, list[int]] = {}
    pages = {}
    names = os.listdir("/proc") if os.path.isdir("/proc") else []
    # Processes with lower numbers are older, but for the rare time that the numbers start again.
    for number in (int(name) for name in names if name.isdigit() and int(name) >= pid):
        with contextlib.suppress(OSError, IndexError):
            fields = Path(f"/proc/{number}/stat").read_bytes().rpartition(b")")[2].split()
            pages[number] = int(fields[21])
            children.setdefault(int(fields[1]), []).append(number)
    family = [pid]
    for member in family:
        family += children.pop(member, ())
    if sum(pages.get(member, 0) for member in family) * os.sysconf("SC_PAGE_SIZE") <= limit:
        return False
    for member in family:
        with contextlib.suppress(OSError):
            os.kill(member, signal.SIGKILL)
    return True
