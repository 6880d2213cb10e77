"""The pass manager: run steps, verify, call hooks."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import PassPipeline
from xdsl.utils.exceptions import VerifyException

from repro.errors import UntrustedError
from repro.instrumentation.ambient import ambient_destinations
from repro.instrumentation.capture import Capture, Mode
from repro.instrumentation.dumping import DumperCapture
from repro.instrumentation.evidence import Evidence
from repro.instrumentation.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.instrumentation.run import Moment, Run
from repro.pipeline.anchors import apply_step
from repro.pipeline.binding import Passes, as_pipeline, bind, redescribe
from repro.pipeline.journal import Journal, current_journal
from repro.pipeline.model import Pipeline
from repro.pipeline.trust import check_passes_named_in_ir
from repro.pipeline_failure import PipelineFailure, is_pass_error, record_failure
from repro.reproducer.destination import Destination
from repro.storage.dumper import ArtifactDumper
from repro.storage.transaction import Transaction

_log = logging.getLogger("repro")


class PassManager:
    """Runs a pipeline, and leaves a reproducer wherever `enable_reproducer` says.

    It keeps nothing from one run to the next, so threads may share it and a pass may run it.
    """

    def __init__(
        self,
        passes: Passes,
        *,
        verify_each: bool = True,
        trust: bool = False,
        failure_note: str | None = None,
    ) -> None:
        """`trust` lets a pipeline read from a file start programs and open files.

        `failure_note` is a line of the host's own, added to every failure's message.
        """
        pipeline = as_pipeline(passes)
        self._pipeline = bind(pipeline, trust=trust)
        self._callback = passes.callback if isinstance(passes, PassPipeline) else None
        self._verify_each = verify_each
        self._trusted = trust or not pipeline._stored
        self._failure_note = failure_note
        self._instrumentations: list[PassInstrumentation] = []
        self._destinations: list[tuple[Any, Mode]] = []
        # For our own commands.
        self._observers: list[PassInstrumentation] = []
        self._use_ambient = True
        self._log_interrupts = True
        self._lenient_decisions = False

    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline

    def add_instrumentation(self, instrumentation: PassInstrumentation) -> None:
        self._instrumentations.append(instrumentation)

    def enable_reproducer(
        self,
        destination: Destination | ArtifactDumper | Transaction,
        *,
        local: bool = False,
        always: bool = False,
        write_ahead: bool = True,
        slower_than: float | None = None,
    ) -> None:
        """Add a destination: a path, "-", a function that opens a text stream, or a dumper.

        A failed run is written there; with `local`, only its failing step. `always` also keeps
        every successful run, and `slower_than` those that took more seconds than that.
        """
        kinds = (str, os.PathLike, ArtifactDumper, Transaction)
        if not isinstance(destination, kinds) and not callable(destination):
            raise TypeError(
                "the destination must be a path, a function that opens a text stream "
                f"or an ArtifactDumper, not {type(destination).__name__}"
            )
        if slower_than is not None and not slower_than >= 0:
            raise ValueError(f"slower_than must be a number of seconds, not {slower_than!r}")
        self._destinations.append((destination, Mode(local, always, write_ahead, slower_than)))

    def run(self, ctx: Context, module: ModuleOp) -> None:
        """Change `module` in place. Raises `PipelineFailure` at the first failure."""
        if not isinstance(module, ModuleOp):
            raise TypeError(f"run(ctx, module) needs a ModuleOp, not {type(module).__name__}")
        destinations = self._destinations
        # A run inside a pass is reproduced by the outer run's file.
        if self._use_ambient and current_journal.get() is None:
            destinations = [*destinations, *ambient_destinations()]
        captures = [
            DumperCapture(place, mode)
            if isinstance(place, ArtifactDumper | Transaction)
            else Capture(place, mode)
            for place, mode in reversed(destinations)
        ]
        pipeline = redescribe(self._pipeline) if captures else self._pipeline
        run = Run(ctx, module, Evidence(pipeline, self._verify_each))
        _Execution(self, run, [*captures, *self._observers]).execute()


class _Execution:
    """One run. `_kind` is what an error raised at this point would be, or None in a hook."""

    def __init__(self, manager: PassManager, run: Run, ours: Sequence[PassInstrumentation]) -> None:
        self._manager, self._run = manager, run
        self._steps = manager._pipeline._steps
        self._theirs = list(manager._instrumentations)
        # Ours are innermost, so that they see the IR as the pass will.
        self._hooks = [*self._theirs, *ours]
        self._kind: str | None = None
        self._target: Operation | None = None
        self._verified: Moment | None = None
        self._matched: set[tuple[str, ...]] = set()

    def execute(self) -> None:
        run, manager = self._run, self._manager
        event = PipelineEvent(ctx=run.ctx, module=run.module, pipeline=manager.pipeline, _run=run)
        entered: list[PassInstrumentation] = []
        try:
            self._enter("before_pipeline", event, entered)
            self._check_between(-1)
            for index in range(len(self._steps)):
                self._run_step(index, event)
        except BaseException as error:
            self._record(error)
            if self._kind is None or not is_pass_error(error) or isinstance(error, UntrustedError):
                self._leave("after_pipeline", replace(event, error=error), entered)
                if run.evidence.saved and manager._log_interrupts:
                    _log.warning("%s", run.evidence.message())
                raise
            failure = PipelineFailure(run.evidence, manager._failure_note)
            failure.__cause__ = error.__cause__ if isinstance(error, PipelineFailure) else error
            self._leave("after_pipeline", replace(event, error=failure), entered)
            raise failure from failure.__cause__
        self._leave("after_pipeline", event, entered)

    def _run_step(self, index: int, outer: PipelineEvent) -> None:
        run, pass_ = self._run, self._steps[index].pass_
        assert pass_ is not None
        event = PassEvent(**vars(outer), step=index, pass_=pass_)
        entered: list[PassInstrumentation] = []
        run.evidence.step, self._target = index, None
        try:
            self._enter("before_pass", event, entered)
            # Only the user's hooks ask whether the IR changed.
            before = run.moment() if self._theirs else None
            self._apply(index)
            self._check_between(index)
        except BaseException as error:
            self._record(error)
            self._leave("after_pass_failed", replace(event, error=error), entered)
            raise
        changed = before is None or run.moment() is not before
        self._leave("after_pass", replace(event, changed=changed), entered)

    def _apply(self, index: int) -> None:
        run, step, manager = self._run, self._steps[index], self._manager
        if not manager._trusted:
            check_passes_named_in_ir(step, run.module)
        lenient = manager._lenient_decisions
        journal = Journal(
            run.record_decision,
            # Reducing may reach a step that the recorded run did not; it takes the defaults.
            stored=step.decisions or (() if lenient and not manager._trusted else None),
            lenient=lenient,
            trusted=manager._trusted,
        )
        self._kind = "exception"
        token, began = current_journal.set(journal), time.perf_counter()
        try:
            matches = apply_step(step, run.ctx, run.module, self._set_target)
        finally:
            run.evidence.add_seconds(time.perf_counter() - began)
            current_journal.reset(token)
            run.may_have_changed()
        if matches:
            self._matched.add(step.anchor)
        elif step.anchor in self._matched:
            _log.warning(
                "step %d, %s, ran on nothing: its anchor matched earlier in the pipeline, "
                "and no longer does",
                index + 1,
                step.anchored(),
            )

    def _set_target(self, target: Operation) -> None:
        self._target = target

    def _check_between(self, index: int) -> None:
        """Call the callback and verify, after step `index` or, for -1, before the first."""
        run, invalid = self._run, "verify" if index >= 0 else "input"
        if (callback := self._manager._callback) is not None:
            passes = [None, *(step.pass_ for step in self._steps), None]
            try:
                callback(passes[index + 1], run.module, passes[index + 2])
            except VerifyException:
                self._kind = invalid
                raise
            except BaseException:
                self._kind = "exception"
                run.evidence.missing.append("the pipeline's callback, which is what raised")
                raise
            run.may_have_changed()
        self._kind = invalid
        # IR that is link for link what the verifier last accepted need not be verified again.
        if self._manager._verify_each and (
            (now := run.moment()) is None or now is not self._verified
        ):
            run.module.verify()
            self._verified = now
        self._kind = None

    def _record(self, error: BaseException) -> None:
        evidence = self._run.evidence
        if evidence.diagnosis is not None or isinstance(error, UntrustedError):
            return
        if self._kind is None and is_pass_error(error):
            evidence.missing.append("the instrumentation that raised this error")
        kind = (self._kind or "exception") if is_pass_error(error) else "interrupt"
        step = None if evidence.step is None else self._steps[evidence.step]
        record_failure(self._run, error, kind, step, self._target)

    def _enter(self, hook: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        for index, instrumentation in enumerate(self._hooks):
            getattr(instrumentation, hook)(event)
            if index < len(self._theirs):
                self._run.may_have_changed()
            entered.append(instrumentation)

    def _leave(self, hook: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        """Call every hook. An error in one is raised only if it would hide no other."""
        errors: list[Exception] = []
        for instrumentation in reversed(entered):
            try:
                getattr(instrumentation, hook)(event)
            except Exception as error:
                if event.error is not None or errors:
                    _log.warning("%s.%s raised %r", type(instrumentation).__name__, hook, error)
                errors.append(error)
        if self._theirs:
            self._run.may_have_changed()
        if errors and event.error is None:
            raise errors[0]
