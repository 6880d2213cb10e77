"""Capture into an `ArtifactDumper`: each run in its own transaction, or in the host's open one."""

from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.transaction import Transaction
from repro.instruments.capture import Capture, Mode
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.record import Saved


class DumperCapture(PassInstrumentation):
    def __init__(self, destination: ArtifactDumper | Transaction, mode: Mode) -> None:
        self._destination, self._mode = destination, mode
        self._capture: Capture | None = None

    def before_pipeline(self, event: PipelineEvent) -> None:
        if isinstance(self._destination, Transaction):
            self._transaction, self._is_own = self._destination, False
        else:
            hosts = self._destination._open_transaction()
            self._transaction = hosts or self._destination.transaction()
            self._is_own = hosts is None
        if (path := self._transaction.allocate_path("reproducer", "mlir")) is not None:
            self._capture = Capture(path, self._mode)
            self._capture.before_pipeline(event)

    def before_pass(self, event: PassEvent) -> None:
        if self._capture is not None:
            self._capture.before_pass(event)

    def after_pipeline(self, event: PipelineEvent) -> None:
        if self._capture is not None:
            self._finish(self._capture, event)
        elif event._run.evidence.diagnosis is not None and (folder := self._folder_for_errors()):
            problem = "no transaction could be started there; the log says why"
            event._run.evidence.saved.append(Saved(str(folder), problem=problem))
        if self._is_own:
            self._transaction.close()

    def _folder_for_errors(self) -> Path | None:
        dumper = self._destination
        if isinstance(dumper, ArtifactDumper) and dumper.retain in ("errors", "all"):
            return dumper._fixed_folder()
        return None

    def _finish(self, capture: Capture, event: PipelineEvent) -> None:
        evidence = event._run.evidence
        is_kept = (
            event.error is None or evidence.diagnosis is not None
        ) and capture.keeps_success()
        if is_kept:
            self._transaction._mark_kept()
        if evidence.diagnosis is not None:
            is_kept = self._transaction._mark_failed(evidence.diagnosis.failure.signature)
        if is_kept:
            capture.after_pipeline(event)
        elif not self._is_own or getattr(self._destination, "retain", None) == "all":
            # Whether the host's transaction stays is decided later, perhaps by another stage.
            capture.save(evidence)
        else:
            capture.discard()
