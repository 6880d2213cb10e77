"""Carry a run's events and IR from a child to its watcher, which ends the run if the child dies."""

import io
import pickle
import time
from dataclasses import replace
from typing import NamedTuple

from repro.ir.text.model import IRText
from repro.run import events
from repro.run.blame import blame_for_death
from repro.run.capture.capture import CaptureBegan, save
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.child import Send
from repro.system.death import Death
from repro.system.guard import Guard
from repro.system.long_text import Hex, LongText


class PackedIR(NamedTuple):
    pickled: bytes
    literals: dict[int, Hex | None]
    """By their ids in the child. None for one that the watcher holds already."""


class Packer:
    """Pickles IR so that a long literal crosses the pipe only once. Each end has a packer."""

    def __init__(self) -> None:
        self._held: dict[int, Hex] = {}

    def pack(self, ir: IRText) -> PackedIR:
        blobs = [blob for table in ir.resources.values() for blob in table.values()]
        cuts = [literal for _, literal in LongText.of(ir.source).cuts]
        sent, held = self._held, {id(literal): literal for literal in (*blobs, *cuts)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return id(value) if id(value) in held else None

        Pickler(stream := io.BytesIO()).dump(ir)
        self._held = held
        return PackedIR(stream.getvalue(), {n: None if n in sent else held[n] for n in held})

    def unpack(self, packed: PackedIR) -> IRText:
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

    def __init__(self, send: Send) -> None:
        self._send, self._packer = send, Packer()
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
        self._anchor: events.AnchorEntered | None = None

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
