"""The state of one run, which the pass manager shares with our own instrumentations."""

import logging
from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from repro.compat.contexts import current_blobs
from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.run.record import Evidence
from repro.system.pending import PendingFile

_log = logging.getLogger("repro")


class Moment:
    """The IR at one point of the run. Its text is written at most once, and only when needed."""

    def __init__(self, ctx: Context, module: ModuleOp) -> None:
        self.snapshot = Snapshot(module)
        self._blobs = current_blobs(ctx)
        self._allow_unregistered = ctx.allow_unregistered
        self._ir: IRText | None = None

    def ir(self) -> IRText:
        from repro.ir.text.writer import write_ir

        if self._ir is None:
            self._ir = write_ir(self.snapshot, self._blobs)
            self._ir.allow_unregistered |= self._allow_unregistered
        return self._ir

    def same_as(self, other: "Moment") -> bool:
        return self.snapshot.same_as(other.snapshot) and self._blobs == other._blobs


class Run:
    def __init__(self, ctx: Context, module: ModuleOp, evidence: Evidence) -> None:
        self.ctx, self.module, self.evidence = ctx, module, evidence
        self.on_decision: list[Callable[[str], None]] = []
        self.on_anchor: list[Callable[[Operation], None]] = []
        self.pending_files: dict[str, PendingFile] = {}
        """By the name of their destination."""
        self._moment: Moment | None = None
        self._is_current = False

    def moment(self) -> Moment | None:
        """The IR as it is now: the same object for as long as the IR is unchanged.

        None for IR so broken that it cannot be walked, which is for the verifier to report.
        """
        if not self._is_current:
            try:
                now = Moment(self.ctx, self.module)
                if self._moment is None or not now.same_as(self._moment):
                    self._moment = now
            except Exception:
                _log.debug("cannot take a snapshot", exc_info=True)
                self._moment = None
            self._is_current = True
        return self._moment

    def may_have_changed(self) -> None:
        self._is_current = False

    def record_decision(self, record: str) -> None:
        self.evidence.add_decision(record)
        for listener in self.on_decision:
            listener(record)
