"""Follow the runs of a forked child, hold it to its time limits, and end a run that it dies in."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from repro.backends.relay import PackedIR, RunSoFar
from repro.run import events
from repro.run.record import Record
from repro.system.child import Child, Returned, Send
from repro.system.death import Death
from repro.system.guard import context_manager

PARSING = "the IR had been parsed"

_to_watcher: Send | None = None
"""Set only in a watched child."""


class Deadline(NamedTuple):
    """The one message by which a child sets a time limit."""

    seconds: float | None
    what: str | None = None
    """Completes "the time ran out before ...". None sets the limit of each later run."""


class _DeadlineMet:
    """The work that the latest `Deadline` was for is done."""


def report(message: object) -> None:
    """In a watched child, send an event or any other message, which survives the child's death."""
    if _to_watcher is not None:
        _to_watcher(message)


@context_manager
def deadline(what: str, seconds: float | None = None) -> Iterator[None]:
    """Give work that is not a pass its own limit, by default as long as a run's.

    If a run is under way, its clock stops meanwhile. Outside a watched child this does nothing.
    """
    report(Deadline(seconds, what))
    try:
        yield
    finally:
        report(_DeadlineMet())


def out_of_time(what: str) -> str:
    return f"the time ran out before {what}; --timeout allows more"


class Watcher:
    """Starts `work` in a child, and reads what the child reports.

    A run's time limit counts from its `RunBegan`, so parsing does not use it up. If the child dies
    in a run, the events so far are enough to record the failure and write the reproducers.
    """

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

        def work_in_child(send: Send) -> Any:
            global _to_watcher
            _to_watcher = send
            return work(send)

        self._timeout, self._idle_timeout, self._on_message = timeout, idle_timeout, on_message
        self._run: RunSoFar | None = None
        self._open_deadlines: list[tuple[str, float]] = []
        """What each is for, and the seconds that were left on the clock that it stopped."""
        self._child = Child(work_in_child, own_group=own_group)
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

    def wait(self, give_up_at: float = math.inf) -> Returned | Death:
        """Raises `TimeoutError` at `give_up_at`, by `time.monotonic`."""
        self._child.give_up_at = give_up_at
        return self._child.wait(self._receive)

    def finish_run(self, death: Death) -> Record | None:
        """End the run that `death` cut short, and write its reproducers.

        None if no pass is to blame, as the child was between runs or inside a `deadline`.
        """
        if self._run is None or self._open_deadlines:
            return None
        return self._run.finish(death, self._timeout)

    def explain(self, death: Death) -> str:
        """The message for a death that `finish_run` blames on no pass."""
        what = self._open_deadlines[-1][0] if self._open_deadlines else None
        if death.timed_out and what:
            return out_of_time(what)
        how = "ran out of time" if death.timed_out else f"ended by {death}"
        return f"the process {how} while no pass was running" + (f", before {what}" if what else "")

    def _receive(self, message: object) -> None:
        match message:
            case Deadline(seconds, None):
                self._timeout = seconds
            case Deadline(seconds, str(what)):
                left = (self._child.deadline or math.inf) - time.monotonic()
                self._open_deadlines.append((what, left))
                self._allow(seconds or self._timeout)
            case _DeadlineMet():
                self._child.deadline = time.monotonic() + self._open_deadlines.pop()[1]
            case events.RunBegan():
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
                    # The IR repeats, so the pass cannot end, and waiting longer would tell nothing.
                    self._child.deadline = time.monotonic()
            case _:
                self._on_message(message)

    def _allow(self, seconds: float | None) -> None:
        self._child.deadline = seconds and time.monotonic() + seconds
