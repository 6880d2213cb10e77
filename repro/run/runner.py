"""One run of a pipeline: run the steps, verify, call the hooks and emit the events."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from repro.compat.passes import Callback, PipelineTextError, with_ends
from repro.errors import UntrustedError
from repro.ir.symbols import describe_op, symbol_name
from repro.pipeline.binding import redescribe
from repro.pipeline.journal import Journal, current_journal
from repro.pipeline.model import EMITTER, Pipeline, Step
from repro.run import events
from repro.run.anchors import apply_step, matches
from repro.run.diagnosis import diagnose
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.pipeline_failure import PipelineFailure
from repro.run.record import Record
from repro.run.recording import EventStream, Instrument, ModuleSnapshot, Snapshots
from repro.run.results import ResultVerifier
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


def is_pass_error(error: BaseException) -> bool:
    """Anything else, such as `KeyboardInterrupt`, is a request to stop and goes on as itself."""
    return isinstance(error, Exception | PipelineTextError)


class Runner:
    def __init__(
        self,
        settings: Settings,
        ctx: Context,
        module: ModuleOp,
        hooks: Sequence[PassInstrumentation] = (),
        instruments: Sequence[Instrument] = (),
        results: ResultVerifier | None = None,
    ) -> None:
        self._results = results
        self._settings, self._ctx, self._module, self._hooks = settings, ctx, module, list(hooks)
        self._steps = settings.pipeline.steps
        self._has_instruments = bool(instruments)
        self._snapshots = Snapshots(ctx, module)
        self._stream = EventStream(instruments, self._snapshots)
        self._index: int | None = None
        self._target: Operation | None = None
        self._failure_kind: str | None = None
        """What an error raised at this point would count as. None while a hook runs."""
        self._has_failed = False
        self._verified: ModuleSnapshot | None = None
        self._matched: set[tuple[str, ...]] = set()
        self._next_step: int | None = None
        self._entered: list[PassInstrumentation] = []

    def record(self) -> Record | None:
        """None if the run never began, as a `before_pipeline` hook raised."""
        return self._stream.record() if self._stream.events else None

    def run(self, until: int | None = None) -> None:
        """Run to the end, or stop before the step with index `until`. A later call goes on."""
        settings, emit = self._settings, self._stream.emit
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
            if self._stream.events:
                self._emit_failure(error)
                emit(events.RunEnded(refused=is_refusal))
            if self._failure_kind is None or not is_pass_error(error) or is_refusal:
                self._leave("after_pipeline", replace(event, error=error), entered)
                raise
            failure = PipelineFailure(self._stream.events, settings.failure_note)
            failure.__cause__ = error.__cause__ if isinstance(error, PipelineFailure) else error
            self._leave("after_pipeline", replace(event, error=failure), entered)
            raise failure from failure.__cause__
        if end == len(self._steps):
            emit(events.RunEnded())
            self._leave("after_pipeline", event, entered)

    def _begin(self) -> int:
        """Returns the index of the first step to run."""
        pipeline, verify_each = self._settings.pipeline, self._settings.verify_each
        described = redescribe(pipeline) if self._has_instruments else pipeline
        self._stream.emit(events.RunBegan(described.without_passes(), verify_each))
        self._check_after(-1)
        return 0

    def _run_step(self, index: int, outer: PipelineEvent) -> None:
        step = self._steps[index]
        assert step.pass_ is not None
        event = PassEvent(**vars(outer), step=index, pass_=step.pass_)
        entered: list[PassInstrumentation] = []
        self._index, self._target = index, None
        try:
            try:
                self._enter("before_pass", event, entered)
            finally:
                self._stream.emit(events.StepBegan(index))
            # Only hooks are told whether the IR changed.
            before = self._snapshots.now() if self._hooks else None
            self._apply(index, step)
            self._check_after(index)
        except BaseException as error:
            self._emit_failure(error)
            self._leave("after_pass_failed", replace(event, error=error), entered)
            raise
        self._stream.emit(events.StepEnded())
        changed = before is None or self._snapshots.now() is not before
        self._leave("after_pass", replace(event, changed=changed), entered)

    def _apply(self, index: int, step: Step) -> None:
        self._failure_kind = "exception"
        targets = matches(step.anchor, self._module)
        self._pass_begins(step, len(targets))
        try:
            apply_step(step, self._ctx, targets, self._enter_target)
        finally:
            self._pass_ends()
        if targets:
            self._matched.add(step.anchor)
        elif step.anchor in self._matched:
            _log.warning(
                "step %d, %s, ran on nothing: its anchor matched earlier in the pipeline, "
                "and no longer does",
                index + 1,
                step.anchored(),
            )

    def _pass_begins(self, step: Step, targets: int) -> None:
        self._journal_token = current_journal.set(self._open_journal(step, targets))
        self._pass_began_at = time.perf_counter()

    def _pass_ends(self) -> None:
        seconds = time.perf_counter() - self._pass_began_at
        current_journal.reset(self._journal_token)
        self._snapshots.may_have_changed()
        self._stream.emit(events.PassEnded(seconds))

    def _open_journal(self, step: Step, targets: int) -> Journal:
        settings, outer, emit = self._settings, current_journal.get(), self._stream.emit
        trusted = settings.trust or not settings.pipeline.is_stored
        # Reducing may reach a step that the recorded run did not; it takes the defaults.
        takes_defaults = settings.lenient_decisions and not trusted
        return Journal(
            lambda line: emit(events.Decided(line)),
            stored=step.decisions or (() if takes_defaults else None),
            lenient=settings.lenient_decisions,
            trusted=trusted and (outer is None or outer.trusted),
            targets=targets,
            outer=outer,
        )

    def _enter_target(self, target: Operation) -> None:
        self._target = target
        if self._has_instruments and target is not self._module:
            with Guard("describe the anchor"):
                self._stream.emit(events.AnchorEntered(describe_op(target), symbol_name(target)))

    def _check_after(self, index: int) -> None:
        """Call the callback and verify, after step `index` or, for -1, before the first."""
        invalid = "verify" if index >= 0 else "input"
        if (callback := self._settings.callback) is not None:
            passes = [None, *(step.pass_ for step in self._steps), None]
            call = partial(with_ends(callback), passes[index + 1], self._module, passes[index + 2])
            try:
                self._call_users_code("the pipeline's callback", call)
            except VerifyException:
                self._failure_kind = invalid
                raise
            except BaseException:
                self._failure_kind = "exception"
                self._stream.emit(events.NotStored("the pipeline's callback, which is what raised"))
                raise
        self._failure_kind = invalid
        # IR that is link for link what the verifier last accepted need not be verified again.
        is_emitted = index >= 0 and self._steps[index].name == EMITTER
        if (self._settings.verify_each and not is_emitted) and (
            (now := self._snapshots.now()) is None or now is not self._verified
        ):
            self._module.verify()
            self._verified = now
        if self._results is not None and not is_emitted:
            self._failure_kind = "miscompile"
            self._results.verify(self._module, index + 1)
        self._failure_kind = None

    def _emit_failure(self, error: BaseException) -> None:
        if self._has_failed or isinstance(error, UntrustedError):
            return
        if self._stream.is_forked and not is_pass_error(error):
            return  # A helper that the pass forked is ending with `sys.exit`.
        self._has_failed, emit, index = True, self._stream.emit, self._index
        if self._failure_kind is None and is_pass_error(error):
            emit(events.NotStored("the instrumentation that raised this error"))
        step = None if index is None else self._steps[index]
        if step and any(earlier.pass_ is step.pass_ for earlier in self._steps[:index]):
            # A replay builds the pass anew for each step, so what it learned in this run is lost.
            for phrase in redescribe(Pipeline((step,))).steps[0].missing:
                emit(events.NotStored(phrase))
        if isinstance(error, PipelineFailure):
            emit(events.InnerRunFailed(error._events))
        kind = (self._failure_kind or "exception") if is_pass_error(error) else "interrupt"
        emit(events.Failed(diagnose(error, kind, index, step, self._module, self._target)))

    def _call_users_code(self, who: str, call: Callable[[], object]) -> None:
        """For code that is not a pass, and so is not in the reproducer."""
        before = self._snapshots.now() if self._stream.is_ir_observed else None
        try:
            call()
        finally:
            self._snapshots.may_have_changed()
        if before is not None and self._snapshots.now() is not before:
            self._stream.emit(events.NotStored(f"{who}, which changed the IR"))

    def _call(self, hooks: PassInstrumentation, name: str, event: PipelineEvent) -> None:
        method = getattr(hooks, name)
        if getattr(method, "__func__", None) is not getattr(PassInstrumentation, name):
            who = f"the instrumentation {type(hooks).__name__}"
            self._call_users_code(who, partial(method, event))

    def _enter(self, name: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        for hooks in self._hooks:
            self._call(hooks, name, event)
            entered.append(hooks)

    def _leave(self, name: str, event: PipelineEvent, entered: list[PassInstrumentation]) -> None:
        """Call every hook. An error in one is raised only if it would hide no other."""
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
