"""One run of a pipeline: run the steps, verify, call the hooks and emit the events."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from repro.compat.passes import Callback, with_ends
from repro.errors import UntrustedError
from repro.ir.symbols import describe_op, symbol_name
from repro.pipeline.anchors import apply_step, matches
from repro.pipeline.describe import redescribe
from repro.pipeline.model import EMITTER, Pipeline, Step
from repro.run import events
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.pipeline_failure import PipelineFailure
from repro.run.record import Record
from repro.run.recording import CALLBACK, Instrument, ModuleSnapshot, Recording, is_pass_error
from repro.run.results import ResultComparer
from repro.system.guard import Guard

_log = logging.getLogger("repro")


class Settings(NamedTuple):
    pipeline: Pipeline
    """With its passes built."""
    verify_each: bool
    trust: bool
    callback: Callback | None = None
    failure_note: str | None = None
    lenient_decisions: bool = False


class Runner:
    """Drives one run. For each step it calls the hooks, applies the pass and checks the result.

    It tells a `Recording` of all that happens. An error from a pass or a check is raised as a
    `PipelineFailure`; an error from a hook, or a request to stop, is raised as it is.
    """

    def __init__(
        self,
        settings: Settings,
        ctx: Context,
        module: ModuleOp,
        hooks: Sequence[PassInstrumentation] = (),
        instruments: Sequence[Instrument] = (),
        results: ResultComparer | None = None,
    ) -> None:
        self._settings, self._ctx, self._module, self._hooks = settings, ctx, module, list(hooks)
        self._results = results
        self._steps = settings.pipeline.steps
        self._has_instruments = bool(instruments)
        self._recording = Recording(settings.pipeline, ctx, module, instruments)
        self._earlier: Recording | None = None
        """The run that this one adds a step to."""
        self._failure_kind: str | None = None
        """What an error raised at this point would count as. None while a hook runs."""
        self._verified: ModuleSnapshot | None = None
        self._matched: set[tuple[str, ...]] = set()
        self._next_step: int | None = None
        self._entered: list[PassInstrumentation] = []

    def record(self) -> Record | None:
        """None if the run never began, as a `before_pipeline` hook raised."""
        return self._recording.record() if self._recording.has_begun else None

    def followed_by(self, step: Step, ctx: Context, instruments: Sequence[Instrument]) -> "Runner":
        """After this run has succeeded: a run of `step` alone, recorded as the whole of both."""
        pipeline = self._settings.pipeline.with_steps(*self._steps, step)
        settings = self._settings._replace(pipeline=pipeline, callback=None)
        following = Runner(settings, ctx, self._module, (), instruments)
        following._earlier = self._recording
        return following

    def run(self, until: int | None = None) -> None:
        """Run to the end, or stop before the step with index `until`. A later call goes on."""
        settings, recording = self._settings, self._recording
        event = PipelineEvent(ctx=self._ctx, module=self._module, pipeline=settings.pipeline)
        entered, end = self._entered, len(self._steps) if until is None else until
        try:
            if self._next_step is None:
                # Instruments come after the hooks, so that they see the IR as the passes will.
                self._enter("before_pipeline", event, entered)
                self._next_step = self._begin()
            while self._next_step < end:
                self._run_step(self._next_step, event)
                self._next_step += 1
        except BaseException as error:
            is_refusal = isinstance(error, UntrustedError)
            if recording.has_begun:
                self._fail(error)
                recording.end(refused=is_refusal)
            if self._failure_kind is None or not is_pass_error(error) or is_refusal:
                self._leave("after_pipeline", replace(event, error=error), entered)
                raise
            failure = PipelineFailure(recording.record(), settings.failure_note)
            failure.__cause__ = error.__cause__ if isinstance(error, PipelineFailure) else error
            self._leave("after_pipeline", replace(event, error=failure), entered)
            raise failure from failure.__cause__
        if end == len(self._steps):
            recording.end()
            self._leave("after_pipeline", event, entered)

    def _begin(self) -> int:
        """Returns the index of the first step to run."""
        if self._earlier is not None:
            self._recording.begin_after(self._earlier)
            return len(self._earlier.pipeline)
        pipeline = self._settings.pipeline
        described = redescribe(pipeline) if self._has_instruments else pipeline
        self._recording.begin(described, self._settings.verify_each)
        self._check_after(-1)
        return 0

    def _run_step(self, index: int, outer: PipelineEvent) -> None:
        step, recording = self._steps[index], self._recording
        assert step.pass_ is not None
        event = PassEvent(**vars(outer), step=index, pass_=step.pass_)
        entered: list[PassInstrumentation] = []
        try:
            try:
                self._enter("before_pass", event, entered)
            finally:
                recording.step_begins(index)
            # Only hooks are told whether the IR changed.
            before = recording.current_ir() if self._hooks else None
            self._apply(index, step)
            self._check_after(index)
        except BaseException as error:
            self._fail(error)
            self._leave("after_pass_failed", replace(event, error=error), entered)
            raise
        recording.emit(events.StepEnded())
        changed = before is None or recording.current_ir() is not before
        self._leave("after_pass", replace(event, changed=changed), entered)

    def _apply(self, index: int, step: Step) -> None:
        settings, recording = self._settings, self._recording
        self._failure_kind = "exception"
        targets = matches(step.anchor, self._module)
        trusted = settings.trust or not settings.pipeline.is_stored
        lenient = settings.lenient_decisions
        recording.pass_begins(step, len(targets), trusted=trusted, lenient=lenient)
        try:
            apply_step(step, self._ctx, targets, self._pass_enters)
        finally:
            recording.pass_ends()
        if targets:
            self._matched.add(step.anchor)
        elif step.anchor in self._matched:
            _log.warning(
                "step %d, %s, ran on nothing: its anchor matched earlier in the pipeline, "
                "and no longer does",
                index + 1,
                step.anchored(),
            )

    def _pass_enters(self, target: Operation) -> None:
        self._recording.target = target
        if self._has_instruments and target is not self._module:
            with Guard("describe the anchor"):
                self._recording.emit(events.AnchorEntered(describe_op(target), symbol_name(target)))

    def _check_after(self, index: int) -> None:
        """Call the callback and verify, after step `index` or, for -1, before the first."""
        invalid = "verify" if index >= 0 else "input"
        if (callback := self._settings.callback) is not None:
            passes = [None, *(step.pass_ for step in self._steps), None]
            call = partial(with_ends(callback), passes[index + 1], self._module, passes[index + 2])
            try:
                self._call_host_code(CALLBACK, call)
            except VerifyException:
                self._failure_kind = invalid
                raise
            except BaseException:
                self._failure_kind = "exception"
                self._recording.emit(events.NotStored(f"{CALLBACK}, which is what raised"))
                raise
        self._failure_kind = invalid
        is_emitted = index >= 0 and self._steps[index].name == EMITTER
        if self._settings.verify_each and not is_emitted:
            # IR that has not changed since the verifier accepted it need not be verified again.
            now = self._recording.current_ir()
            if now is None or now is not self._verified:
                self._module.verify()
                self._verified = now
        if self._results is not None and not is_emitted:
            self._failure_kind = "miscompile"
            self._results.verify(self._module, index + 1)
        self._failure_kind = None

    def _fail(self, error: BaseException) -> None:
        is_from_hook = self._failure_kind is None and is_pass_error(error)
        lacks = "the instrumentation that raised this error" if is_from_hook else None
        self._recording.fail(error, self._failure_kind or "exception", lacks=lacks)

    def _call_host_code(self, who: str, call: Callable[[], object]) -> None:
        before = self._recording.host_code_begins()
        try:
            call()
        except BaseException:
            self._recording.host_code_ends(who, None)
            raise
        self._recording.host_code_ends(who, before)

    def _call(self, hooks: PassInstrumentation, name: str, event: PipelineEvent) -> None:
        method = getattr(hooks, name)
        if getattr(method, "__func__", None) is not getattr(PassInstrumentation, name):
            who = f"the instrumentation {type(hooks).__name__}"
            self._call_host_code(who, partial(method, event))

    def _enter(self, name: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        for hooks in self._hooks:
            self._call(hooks, name, event)
            entered.append(hooks)

    def _leave(self, name: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        """Call every hook. A hook's error is raised only if that hides no earlier error."""
        errors: list[Exception] = []
        for hooks in reversed(entered):
            try:
                self._call(hooks, name, event)
            except Exception as error:
                if event.error is not None or errors:
                    _log.warning("%s.%s raised %r", type(hooks).__name__, name, error)
                errors.append(error)
        if errors and event.error is None:
            raise errors[0]
