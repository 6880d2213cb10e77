"""Snapshots of a run's module, taken only when someone asks and the IR may have changed."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from repro.compat.contexts import current_blobs
from repro.compat.snapshot import Snapshot
from repro.ir.text.known_texts import KnownTexts
from repro.ir.text.model import IRText, Project
from repro.pipeline.driver import project_of
from repro.system.guard import Guard


class ModuleSnapshot:
    """A module with its blobs. Its text is written at most once, and only when needed."""

    def __init__(self, ctx: Context, module: ModuleOp, project: Project, known: KnownTexts) -> None:
        self._known = known
        self._snapshot, self._project = Snapshot(module), project
        self._blobs = current_blobs(ctx)
        self._allow_unregistered = ctx.allow_unregistered
        self._ir: IRText | None = None

    def ir(self) -> IRText:
        from repro.ir.text.writer import write_ir

        if self._ir is None:
            self._ir = write_ir(self._snapshot, self._blobs, self._known)
            self._ir.allow_unregistered |= self._allow_unregistered
            self._ir.project = self._project
        return self._ir

    def same_as(self, other: "ModuleSnapshot") -> bool:
        return self._snapshot.same_as(other._snapshot) and self._blobs == other._blobs


class Snapshots:
    def __init__(self, ctx: Context, module: ModuleOp) -> None:
        self._ctx, self._module = ctx, module
        self._latest: ModuleSnapshot | None = None
        self._first: ModuleSnapshot | None = None
        self._project: Project | None = None
        self._known = KnownTexts()
        self._is_current = False

    def now(self, *, compare: bool = True) -> ModuleSnapshot | None:
        """With `compare`, the same object for as long as the IR is unchanged.

        None for IR so broken that it cannot be walked, which is for the verifier to report.
        """
        if not self._is_current:
            earlier, self._latest = self._latest, None
            with Guard("take a snapshot"):
                self._project = self._project or project_of(self._ctx)
                now = ModuleSnapshot(self._ctx, self._module, self._project, self._known)
                is_same = compare and earlier is not None and now.same_as(earlier)
                self._latest = earlier if is_same else now
                self._first = self._first or now
            self._is_current = True
        return self._latest

    def rewind_to(self, earlier: "Snapshots") -> None:
        """Until the next change, answer with the first snapshot of an earlier run."""
        self._latest, self._is_current = earlier._first, True

    def may_have_changed(self) -> None:
        self._is_current = False
