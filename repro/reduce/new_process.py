"""Start the Python process that confirms a reduction. `confirm.py` has what it does.

This module imports no xDSL, so that a command can start the process before its own imports.
"""

import contextlib
import sys
from collections.abc import Iterator
from subprocess import DEVNULL, PIPE, Popen

from repro.system.spawn import spawn

started_ahead: list[Popen[bytes]] = []
"""Holds the process of a `starting_ahead` block until it is taken."""


@contextlib.contextmanager
def starting_ahead() -> Iterator[None]:
    """Start a process now, for the first `new_process` in this block to take."""
    with new_process() as process:
        started_ahead.append(process)
        try:
            yield
        finally:
            started_ahead.clear()


@contextlib.contextmanager
def new_process() -> Iterator[Popen[bytes]]:
    """The process that was started ahead, or else a new one that ends with the block.

    It needs no watchdog, as it ends when its input does.
    """
    if started_ahead:
        yield started_ahead.pop()
        return
    # Like our commands, it collects garbage rarely: nearly all that imports allocate stays alive.
    code = (
        f"import gc, sys; gc.set_threshold(50_000); sys.path[:] = {sys.path!r}; "
        "from repro.reduce.confirm import answer_requests; answer_requests()"
    )
    command = [sys.executable, "-c", code]
    with spawn(command, None, own_group=True, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        try:
            yield process
        finally:
            # Closing its input fails if it has died with a request unread.
            with contextlib.suppress(BrokenPipeError):
                if process.stdin:
                    process.stdin.close()
