"""The one watcher: it follows the runs of a child, and speaks for one that dies or hangs."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from repro.backends.relay import PackedIR, RunSoFar
from repro.run import events
from repro.run.record import Record
from repro.system.child import Child, Returned, Send
from repro.system.death import Death

PARSE_TIMED_OUT = "the time ran out before the IR had been parsed; --timeout allows more"


class TimeLimit(NamedTuple):
    """A child sends this to set the limit for its next runs."""

    seconds: float | None


class ParseLimit(NamedTuple):
    """A child sends this before it parses. It holds until a run begins, or None is sent."""

    seconds: float | None


class Watcher:
    """Starts `work` in a child. Time limits count from the start of each run, after any parsing."""

    def __init__(
        self,
        work: Callable[[Send], Any],
        *,
        timeout: float | None = None,
        idle_timeout: float | None = None,
        own_group: bool = True,
        on_message: Send = lambda message: None,
    ) -> None:
        """`idle_timeout` holds between runs. `on_message` gets all that is not about a run."""
        self._timeout, self._idle_timeout, self._on_message = timeout, idle_timeout, on_message
        self._run: RunSoFar | None = None
        self.is_parsing = False
        self._child = Child(work, own_group=own_group)
        self._allow(idle_timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.close()

    def stop(self) -> None:
        """Ask the child to leave its stack and die. Safe in a signal handler."""
        self._child.stop()

    def wait(self, give_up_at: float = float("inf")) -> Returned | Death:
        """Raises `TimeoutError` at `give_up_at`, by `time.monotonic`."""
        self._child.give_up_at = give_up_at
        return self._child.wait(self._receive)

    def finish_run(self, death: Death) -> Record | None:
        """End the run that `death` cut short, if there was one, and write its reproducers."""
        return self._run.finish(death, self._timeout) if self._run else None

    def _receive(self, message: object) -> None:
        match message:
            case TimeLimit(seconds):
                self._timeout = seconds
            case ParseLimit(seconds):
                self.is_parsing = seconds is not None
                self._allow(seconds or self._idle_timeout)
            case events.RunBegan():
                self.is_parsing = False
                self._run = RunSoFar()
                self._run.receive(message)
                self._allow(self._timeout)
            case events.RunEnded():
                self._run = None
                self._allow(self._idle_timeout)
            case events.Event() | PackedIR():
                if self._run is not None:
                    self._run.receive(message)
                if isinstance(message, events.Blamed) and message.blame.repeats and self._timeout:
                    self._child.deadline = time.monotonic()
            case _:
                self._on_message(message)

    def _allow(self, seconds: float | None) -> None:
        self._child.deadline = seconds and time.monotonic() + seconds
