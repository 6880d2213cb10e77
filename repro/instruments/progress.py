"""Tell a watching process how a run is going, so that it can speak for a child that dies."""

import time
from collections.abc import Callable
from typing import Any

from repro.failure.model import Diagnosis
from repro.ir.symbols import describe_op, symbol_name
from repro.ir.text.model import IRText
from repro.reproducer.model import ReproducerFile
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.record import Evidence
from repro.run.state import Moment
from repro.system.child import Ending, Send
from repro.system.pending import PendingFile


class ProgressSender(PassInstrumentation):
    """The child's side. It must be innermost, so that the pending files exist when it reports."""

    def __init__(self, send: Send, *, input_ir: bool = False, step_ir: bool = False) -> None:
        self._send = send
        self._input_ir, self._step_ir = input_ir, step_ir
        self._sent: Moment | None = None

    def before_pipeline(self, event: PipelineEvent) -> None:
        run = event._run
        ir = self._new_ir(run.moment()) if self._input_ir or run.pending_files else None
        self._send(("began", run.evidence, ir, run.pending_files))
        run.on_decision.append(lambda record: self._send(("decided", record)))
        run.on_anchor.append(lambda op: self._send(("entered", describe_op(op), symbol_name(op))))

    def before_pass(self, event: PassEvent) -> None:
        ir = self._new_ir(event._run.moment()) if self._step_ir else None
        self._send(("stepped", event.step, ir, event._run.evidence.seconds[-1:]))

    def after_pipeline(self, event: PipelineEvent) -> None:
        self._send(("ended",))

    def _new_ir(self, moment: Moment | None) -> IRText | None:
        if moment is None or moment is self._sent:
            return None
        self._sent = moment
        try:
            return moment.ir()
        except Exception:  # Capture reports this if it comes to matter.
            return None


class Progress:
    """The watcher's side. Each message names the method that takes it."""

    def __init__(self) -> None:
        self.evidence: Evidence | None = None
        """None unless a pipeline is running."""
        self.input_ir: IRText | None = None
        self.step_ir: IRText | None = None
        self.pending_files: dict[str, PendingFile] = {}
        self._target: tuple[str | None, str | None] = (None, None)
        self.began_at = self._step_began_at = 0.0

    def receive(self, message: tuple[Any, ...]) -> None:
        handler: Callable[..., None] = getattr(self, f"_{message[0]}")
        handler(*message[1:])

    def diagnose(self, ending: Ending, timeout: float | None) -> Diagnosis:
        from repro.failure.diagnose import diagnose_death

        evidence = self.evidence
        assert evidence is not None
        if evidence.step is not None:
            evidence.add_seconds(time.monotonic() - self._step_began_at)
        evidence.diagnosis = diagnose_death(
            evidence.step,
            evidence.pass_name,
            ending.stack,
            signal_number=ending.signal_number,
            exit_code=ending.exit_code,
            timeout=timeout if ending.timed_out else None,
        )._replace(target=self._target[0], symbol=self._target[1])
        return evidence.diagnosis

    def reproducer(self, *, local: bool) -> ReproducerFile:
        ir = self.step_ir if local else self.input_ir
        if self.evidence is None or ir is None:
            raise ValueError("the IR is too broken to be walked")
        return self.evidence.reproducer(ir, local=local)

    def _began(
        self, evidence: Evidence, ir: IRText | None, pending: dict[str, PendingFile]
    ) -> None:
        self.evidence, self.pending_files = evidence, pending
        self.input_ir = self.step_ir = ir
        self.began_at = time.monotonic()

    def _stepped(self, step: int, ir: IRText | None, seconds: list[float]) -> None:
        assert self.evidence is not None
        self.evidence.step = step
        for previous in seconds:
            self.evidence.add_seconds(previous)
        self.step_ir = ir or self.step_ir
        self._step_began_at, self._target = time.monotonic(), (None, None)

    def _entered(self, target: str, symbol: str | None) -> None:
        self._target = target, symbol

    def _decided(self, record: str) -> None:
        assert self.evidence is not None
        self.evidence.add_decision(record)

    def _ended(self) -> None:
        self.evidence = None
