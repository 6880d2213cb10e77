"""Follow the runs of a forked child, hold it to its time limits, and end a run that it dies in.

The child's `Relay` sends each run's events and IR to the `Watcher`.
"""

import io
import math
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from repro.ir.text.model import IRText
from repro.run import events
from repro.run.blame import blame_for_death
from repro.run.capture.capture import CaptureBegan, save
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.child import Child, Returned, Send
from repro.system.death import Death
from repro.system.guard import Guard, context_manager
from repro.system.long_text import Hex, LongText

PARSING = "the IR had been parsed"

_to_watcher: Send | None = None
"""Set only in a watched child."""


class Deadline(NamedTuple):
    """The one message by which a child sets a time limit."""

    seconds: float | None
    what: str | None = None
    """Completes "the time ran out before ...". None sets the limit of each later run."""
    at_least: float = 0


class _DeadlineMet:
    """The work that the latest `Deadline` was for is done."""


def report(message: object) -> None:
    """In a watched child, send an event or any other message, which survives the child's death."""
    if _to_watcher is not None:
        _to_watcher(message)


@context_manager
def deadline(what: str, seconds: float | None = None, at_least: float = 0) -> Iterator[None]:
    """Give work that is not a pass its own limit, by default as long as a run's.

    If a run is under way, its clock stops meanwhile. Outside a watched child this does nothing.
    """
    report(Deadline(seconds, what, at_least))
    try:
        yield
    finally:
        report(_DeadlineMet())


class _PackedIR(NamedTuple):
    pickled: bytes
    literals: dict[int, Hex | None]
    """By their ids in the child. None for one that the watcher holds already."""


class Packer:
    """Pickles IR so that a long literal crosses the pipe only once. Each end has a packer."""

    def __init__(self) -> None:
        self._held: dict[int, Hex] = {}

    def pack(self, ir: IRText) -> _PackedIR:
        blobs = [blob for table in ir.resources.values() for blob in table.values()]
        cuts = [literal for _, literal in LongText.of(ir.source).cuts]
        sent, held = self._held, {id(literal): literal for literal in (*blobs, *cuts)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return id(value) if id(value) in held else None

        Pickler(stream := io.BytesIO()).dump(ir)
        self._held = held
        return _PackedIR(stream.getvalue(), {n: None if n in sent else held[n] for n in held})

    def unpack(self, packed: _PackedIR) -> IRText:
        held = {n: self._held[n] if new is None else new for n, new in packed.literals.items()}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Hex:
                return held[number]

        self._held = held
        ir: IRText = Unpickler(io.BytesIO(packed.pickled)).load()
        return ir


class _IRLost(events.Event):
    """Sent in place of IR that cannot be written, so that the watcher does not save older IR."""


class Relay:
    """The instrument in the child. List it last, so that the time limit does not count capture."""

    def __init__(self) -> None:
        self._packer = Packer()
        self._sends_each_step = False
        self._sent: ModuleSnapshot | None = None

    def observe(self, event: events.Event, run: RunView) -> None:
        try:
            if isinstance(event, CaptureBegan):
                self._sends_each_step |= event.target.mode.local
                self._send_ir(run.snapshot())
            elif isinstance(event, events.StepBegan) and self._sends_each_step:
                self._send_ir(run.snapshot())
        finally:
            report(event)

    def _send_ir(self, snapshot: ModuleSnapshot | None) -> None:
        sent = self._sent
        if not (snapshot and sent and (snapshot is sent or snapshot.same_as(sent))):
            message: object = _IRLost()
            self._sent = None
            with Guard("write the IR"):
                if snapshot is not None:
                    message, self._sent = self._packer.pack(snapshot.ir()), snapshot
            report(message)


class _RunSoFar:
    """What a `Relay` has sent of one run, which is enough to end it for a process that died."""

    def __init__(self) -> None:
        self._events: list[events.Event] = []
        self._input_ir: IRText | None = None
        self._step_ir: IRText | None = None
        self._has_input = False
        self._packer = Packer()
        self._step_began_at = 0.0
        self._anchor: events.AnchorEntered | None = None

    def receive(self, message: object) -> None:
        if isinstance(message, _PackedIR):
            message = self._packer.unpack(message)
        if isinstance(message, IRText | _IRLost):
            self._step_ir = message if isinstance(message, IRText) else None
            if not self._has_input:
                self._input_ir, self._has_input = self._step_ir, True
        elif isinstance(message, events.Event):
            self._events.append(message)
        if isinstance(message, events.StepBegan):
            self._step_began_at, self._anchor = time.monotonic(), None
        elif isinstance(message, events.AnchorEntered):
            self._anchor = message

    def finish(self, death: Death, timeout: float | None) -> Record:
        """Add the events that the dead child could not send, and save its reproducers."""
        record = Record.of(self._events)
        if record.step is not None and len(record.seconds) <= record.step:
            self._events.append(events.PassEnded(time.monotonic() - self._step_began_at))
        if record.blame is None and (blame := blame_for_death(death)) is not None:
            self._events.append(events.Blamed(blame))
        self._events.append(self._failure_of(death, record, timeout))
        record = Record.of(self._events)
        targets = [event.target for event in self._events if isinstance(event, CaptureBegan)]
        self._events += [save(target, record, self._ir) for target in targets]
        return Record.of(self._events)

    def _failure_of(self, death: Death, record: Record, timeout: float | None) -> events.Failed:
        from repro.reproducer.failure.diagnose import diagnose_death

        if record.tool:  # The stack would show only our wait for the tool.
            death = death._replace(stack="")
        diagnosis = diagnose_death(record.step, record.pass_name, death, timeout)
        if death.timed_out and record.blame is not None and record.blame.repeats:
            # A loop is stopped at an arbitrary line, often before the time limit, so name neither.
            failure = replace(diagnosis.failure, message="its patterns loop without end")
            diagnosis = diagnosis._replace(failure=failure, place=None)
        if (anchor := self._anchor) is not None:
            diagnosis = diagnosis._replace(target=anchor.description, symbol=anchor.symbol)
        return events.Failed(diagnosis)

    def _ir(self, local: bool) -> IRText | None:
        return self._step_ir if local else self._input_ir


class Watcher(Child):
    """Starts `work` in a child, and reads what the child reports.

    A run's time limit counts from its `RunBegan`, so parsing does not use it up. If the child dies
    in a run, the events so far are enough to record the failure and write the reproducers.
    """

    def __init__(
        self,
        work: Callable[[], Any],
        on_message: Send,
        *,
        timeout: float | None = None,
        idle_timeout: float | None = None,
        own_group: bool = True,
    ) -> None:
        """`idle_timeout` holds between runs. `on_message` gets all that is not about a run."""

        def work_in_child(send: Send) -> Any:
            global _to_watcher
            _to_watcher = send
            return work()

        self._timeout, self._idle_timeout, self._on_message = timeout, idle_timeout, on_message
        self._run: _RunSoFar | None = None
        self._open_deadlines: list[tuple[str, float]] = []
        """What each is for, and the seconds that were left on the clock that it stopped."""
        super().__init__(work_in_child, own_group=own_group)
        self._allow(idle_timeout)

    def follow(self) -> Returned | Death:
        return self.wait(self._receive)

    def has_ended(self, within: float) -> bool:
        return self.poll(self._receive, within) is not None

    def finish_run(self, death: Death) -> Record | str:
        """End the run that `death` cut short, and write its reproducers.

        If the child was between runs or inside a `deadline`, no pass is to blame. Then the result
        is a message that says what happened.
        """
        what = self._open_deadlines[-1][0] if self._open_deadlines else None
        if self._run is not None and what is None:
            return self._run.finish(death, self._timeout)
        if death.timed_out and what:
            return f"the time ran out before {what}; --timeout allows more"
        how = "ran out of time" if death.timed_out else f"ended by {death}"
        return f"the process {how} while no pass was running" + (f", before {what}" if what else "")

    def _receive(self, message: object) -> None:
        match message:
            case Deadline(seconds, None):
                self._timeout = seconds
            case Deadline(seconds, str(what), at_least):
                left = (self.deadline or math.inf) - time.monotonic()
                self._open_deadlines.append((what, left))
                limit = seconds or self._timeout
                self._allow(limit and max(limit, at_least))
            case _DeadlineMet():
                self.deadline = time.monotonic() + self._open_deadlines.pop()[1]
            case events.RunBegan():
                self._run = _RunSoFar()
                self._run.receive(message)
                self._allow(self._timeout)
            case events.RunEnded():
                self._run = None
                self._allow(self._idle_timeout)
            case events.Event() | _PackedIR():
                if self._run is not None:
                    self._run.receive(message)
                if isinstance(message, events.Blamed) and message.blame.repeats and self._timeout:
                    # The IR repeats, so the pass cannot end, and waiting longer would tell nothing.
                    self.deadline = time.monotonic()
            case _:
                self._on_message(message)

    def _allow(self, seconds: float | None) -> None:
        self.deadline = seconds and time.monotonic() + seconds
