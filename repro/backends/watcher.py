"""The one watcher: it follows the runs of a child, and speaks for one that dies or hangs."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

from repro.backends.packed_ir import PackedIR, Packer
from repro.instruments.capture import CaptureBegan
from repro.ir.text.model import IRText
from repro.run import events
from repro.run.blame import blame_for_death
from repro.run.instrument import RunView
from repro.run.record import Record
from repro.run.snapshots import ModuleSnapshot
from repro.system.child import Child, Returned, Send
from repro.system.death import Death
from repro.system.guard import Guard

PARSE_TIMED_OUT = "the time ran out before the IR had been parsed; --timeout allows more"


class TimeLimit(NamedTuple):
    """A child sends this to set the limit for its next runs."""

    seconds: float | None


class ParseLimit(NamedTuple):
    """A child sends this before it parses. It holds until a run begins, or None is sent."""

    seconds: float | None


class _IRLost(events.Event):
    """Sent in place of IR that cannot be written, so that other IR does not pass for it."""


class Relay:
    """The instrument in the child. It comes last, so that the limit does not count capture."""

    def __init__(self, send: Send) -> None:
        self._send, self._packer = send, Packer()
        self._sends_each_step = False
        self._sent: ModuleSnapshot | None = None

    def observe(self, event: events.Event, run: RunView) -> None:
        try:
            if isinstance(event, CaptureBegan):
                self._sends_each_step |= event.mode.local
                self._send_ir(run.snapshot())
            elif isinstance(event, events.StepBegan) and self._sends_each_step:
                self._send_ir(run.snapshot())
        finally:
            self._send(event)

    def _send_ir(self, snapshot: ModuleSnapshot | None) -> None:
        sent = self._sent
        if not (snapshot and sent and (snapshot is sent or snapshot.same_as(sent))):
            message: object = _IRLost()
            self._sent = None
            with Guard("write the IR"):
                if snapshot is not None:
                    message, self._sent = self._packer.pack(snapshot.ir()), snapshot
            self._send(message)


class RunSoFar:
    """What a `Relay` has sent of one run, which is enough to end it for a process that died."""

    def __init__(self) -> None:
        self._events: list[events.Event] = []
        self._input_ir: IRText | None = None
        self._step_ir: IRText | None = None
        self._has_input = False
        self._packer = Packer()
        self._step_began_at = 0.0

    def receive(self, message: object) -> None:
        if isinstance(message, PackedIR):
            message = self._packer.unpack(message)
        if isinstance(message, IRText | _IRLost):
            self._step_ir = message if isinstance(message, IRText) else None
            if not self._has_input:
                self._input_ir, self._has_input = self._step_ir, True
        elif isinstance(message, events.Event):
            self._events.append(message)
        if isinstance(message, events.StepBegan):
            self._step_began_at = time.monotonic()

    def captures(self) -> list[CaptureBegan]:
        return [event for event in self._events if isinstance(event, CaptureBegan)]

    def finish(self, death: Death, timeout: float | None) -> Record:
        record = Record.of(self._events)
        if record.step is not None and len(record.seconds) <= record.step:
            self._events.append(events.PassEnded(time.monotonic() - self._step_began_at))
        if record.blame is None and (blame := blame_for_death(death)) is not None:
            self._events.append(events.Blamed(blame))
        self._events.append(self._failure_of(death, record, timeout))
        record = Record.of(self._events)
        self._events += [capture.save(record, self._ir) for capture in self.captures()]
        return Record.of(self._events)

    def _failure_of(self, death: Death, record: Record, timeout: float | None) -> events.Failed:
        from repro.failure.diagnose import diagnose_death

        if record.tool:  # The stack would show only our wait for the tool.
            death = death._replace(stack="")
        diagnosis = diagnose_death(record.step, record.pass_name, death, timeout)
        if death.timed_out and record.blame is not None and record.blame.repeats:
            # Where it was stopped is chance, and the time limit may not have been waited for.
            failure = replace(diagnosis.failure, message="its patterns loop without end")
            diagnosis = diagnosis._replace(failure=failure, place=None)
        for event in reversed(self._events):
            if isinstance(event, events.AnchorEntered):
                diagnosis = diagnosis._replace(target=event.description, symbol=event.symbol)
            if isinstance(event, events.AnchorEntered | events.StepBegan):
                break
        return events.Failed(diagnosis)

    def _ir(self, local: bool) -> IRText | None:
        return self._step_ir if local else self._input_ir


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
