"""One run of a pipeline: run steps, verify, call hooks. Nothing else."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation
from xdsl.passes import PassPipelineCallbackType
from xdsl.utils.exceptions import VerifyException

from repro.errors import UntrustedError
from repro.instruments.capture import Capture
from repro.instruments.dumping import DumperCapture
from repro.pipeline.describe import describe
from repro.pipeline.journal import Journal, current_journal
from repro.pipeline.model import Pipeline
from repro.pipeline.trust import check_passes_named_in_ir
from repro.run.anchors import apply_step
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.pipeline_failure import PipelineFailure, is_pass_error, record_failure
from repro.run.state import Moment, Run

_log = logging.getLogger("repro")


class Settings(NamedTuple):
    pipeline: Pipeline
    callback: PassPipelineCallbackType | None
    verify_each: bool
    trusted: bool
    failure_note: str | None
    log_interrupts: bool = True
    lenient_decisions: bool = False


class Execution:
    """One run. `_kind` is what an error raised at this point would be, or None in a hook."""

    def __init__(
        self,
        settings: Settings,
        run: Run,
        theirs: Sequence[PassInstrumentation],
        ours: Sequence[PassInstrumentation],
    ) -> None:
        self._settings, self._run = settings, run
        self._steps = settings.pipeline.steps
        self._theirs = list(theirs)
        # Ours are innermost, so that they see the IR as the pass will.
        self._hooks = [*self._theirs, *ours]
        self._is_capturing = any(isinstance(hook, Capture | DumperCapture) for hook in ours)
        self._kind: str | None = None
        self._target: Operation | None = None
        self._verified: Moment | None = None
        self._matched: set[tuple[str, ...]] = set()

    def execute(self) -> None:
        run, settings = self._run, self._settings
        event = PipelineEvent(ctx=run.ctx, module=run.module, pipeline=settings.pipeline, _run=run)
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
                if run.evidence.saved and settings.log_interrupts:
                    _log.warning("%s", run.evidence.message())
                raise
            failure = PipelineFailure(run.evidence, settings.failure_note)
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
        run, step, settings = self._run, self._steps[index], self._settings
        if not settings.trusted:
            check_passes_named_in_ir(step, run.module)
        lenient = settings.lenient_decisions
        journal = Journal(
            run.record_decision,
            # Reducing may reach a step that the recorded run did not; it takes the defaults.
            stored=step.decisions or (() if lenient and not settings.trusted else None),
            lenient=lenient,
            trusted=settings.trusted,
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
        for listener in self._run.on_anchor if target is not self._run.module else ():
            listener(target)

    def _check_between(self, index: int) -> None:
        """Call the callback and verify, after step `index` or, for -1, before the first."""
        run, invalid = self._run, "verify" if index >= 0 else "input"
        if (callback := self._settings.callback) is not None:
            passes = [None, *(step.pass_ for step in self._steps), None]
            try:
                with self._noting_changes("the pipeline's callback"):
                    callback(passes[index + 1], run.module, passes[index + 2])
            except VerifyException:
                self._kind = invalid
                raise
            except BaseException:
                self._kind = "exception"
                run.evidence.missing.append("the pipeline's callback, which is what raised")
                raise
        self._kind = invalid
        # IR that is link for link what the verifier last accepted need not be verified again.
        if self._settings.verify_each and (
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
        earlier = self._steps[: evidence.step or 0]
        if step and step.pass_ and any(other.pass_ is step.pass_ for other in earlier):
            # A replay builds the pass anew for each step, so what it learned in this run is lost.
            evidence.missing += describe(step.pass_).missing
        record_failure(self._run, error, kind, step, self._target)

    @contextlib.contextmanager
    def _noting_changes(self, who: str) -> Iterator[None]:
        """Around the user's code that is not a pass, and so is not in the reproducer."""
        run = self._run
        before = run.moment() if self._is_capturing else None
        try:
            yield
        finally:
            run.may_have_changed()
        if before is not None and run.moment() is not before:
            run.evidence.missing.append(f"{who}, which changed the IR")

    def _call(self, instrumentation: PassInstrumentation, hook: str, event: PipelineEvent) -> None:
        method = getattr(instrumentation, hook)
        is_default = getattr(method, "__func__", None) is getattr(PassInstrumentation, hook)
        if is_default or all(instrumentation is not theirs for theirs in self._theirs):
            method(event)
            return
        with self._noting_changes(f"the instrumentation {type(instrumentation).__name__}"):
            method(event)

    def _enter(self, hook: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        for instrumentation in self._hooks:
            self._call(instrumentation, hook, event)
            entered.append(instrumentation)

    def _leave(self, hook: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        """Call every hook. An error in one is raised only if it would hide no other."""
        errors: list[Exception] = []
        for instrumentation in reversed(entered):
            try:
                self._call(instrumentation, hook, event)
            except Exception as error:
                if event.error is not None or errors:
                    _log.warning("%s.%s raised %r", type(instrumentation).__name__, hook, error)
                errors.append(error)
        if errors and event.error is None:
            raise errors[0]
