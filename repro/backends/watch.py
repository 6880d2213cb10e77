"""Do `repro-opt`'s work in a watched child, and write the reproducer for one that dies."""

import atexit
import contextlib
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from repro.instruments.capture import Mode, write_out
from repro.instruments.progress import Progress
from repro.reproducer.model import ReproducerFile
from repro.run.record import Evidence
from repro.system.child import Child, Ending, Send
from repro.system.destination import name_of

TIMED_OUT = 124


class Chunk(NamedTuple):
    """One piece of the input, and how its run is to be captured."""

    timeout: float | None
    destinations: list[tuple[str, Mode]]


class Death(NamedTuple):
    status: int
    evidence: Evidence | None
    """None if no pipeline was running."""
    cause: str
    was_asked_to_stop: bool


class Relay(io.TextIOBase):
    def __init__(self, deliver: Callable[[str], object]) -> None:
        self._deliver = deliver

    def write(self, text: str) -> int:
        self._deliver(text)
        return len(text)


def watch(work: Callable[[Send], None], on_message: Send) -> Death | None:
    """`work` sends a `Chunk` as it takes one up, and the messages of a `ProgressSender`."""
    progress = Progress()
    chunk: Chunk | None = None

    def receive(message: Any) -> None:
        nonlocal chunk
        match message:
            case Chunk():
                chunk = message
            case ("stream", name, text):
                getattr(sys, name).write(text)
            case ("progress", report):
                progress.receive(report)
                limit = chunk.timeout if chunk and progress.evidence else None
                child.deadline = limit and progress.began_at + limit
            case _:
                on_message(message)

    received: list[int] = []
    # A child in the terminal's own group can be stopped at a breakpoint, or with Ctrl-Z.
    with (
        Child(lambda send: _as_a_program(work, send), own_group=not os.isatty(0)) as child,
        _stopping_on_signals(child, received),
    ):
        ending = child.wait(receive)
        if ending.finished and not received:
            return None
        if received:
            ending = ending._replace(signal_number=received[0], timed_out=False)
        return _speak_for(ending, chunk, progress)


def _as_a_program(work: Callable[[Send], None], send: Send) -> None:
    for name in ("stdout", "stderr"):
        try:
            getattr(sys, name).fileno()
        except (AttributeError, OSError):
            # The caller is collecting our output in memory that the child does not share.
            setattr(sys, name, Relay(lambda text, name=name: send(("stream", name, text))))  # type: ignore[misc]
    atexit._clear()
    work(send)
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


@contextlib.contextmanager
def _stopping_on_signals(child: Child, received: list[int]) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        received.append(number)
        child.stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) is signal.SIG_DFL)
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, stop) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _speak_for(ending: Ending, chunk: Chunk | None, progress: Progress) -> Death:
    from repro.failure.diagnose import asks_to_stop, signal_name

    number = ending.signal_number
    status = TIMED_OUT if ending.timed_out else 128 + number if number else 1
    cause = signal_name(number) if number else f"exit status {ending.exit_code}"
    asked = not ending.timed_out and asks_to_stop(number)
    if (evidence := progress.evidence) is not None and chunk is not None:
        progress.diagnose(ending, chunk.timeout)
        # The others are those of XDSL_REPRO_DIR.
        modes = dict.fromkeys(progress.pending_files, Mode()) | dict(chunk.destinations)
        for destination, mode in modes.items():

            def make_file(local: bool = mode.local) -> ReproducerFile:
                return progress.reproducer(local=local)

            name = name_of(destination)
            pending = progress.pending_files.get(name)
            evidence.saved.append(write_out(make_file, destination, name, mode.command, pending))
    return Death(status, evidence, cause, asked)
