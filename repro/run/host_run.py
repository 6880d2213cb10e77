"""A run that the host's own code drives. It is told what happens, and raises nothing."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from repro.compat.frames import inside_the_verifier
from repro.run import events
from repro.run.instrument import Instrument
from repro.run.runner import Runner, Settings
from repro.run.snapshots import ModuleSnapshot


class HostRun(Runner):
    """`settings.callback` is not called. It says that the host's code runs between the steps."""

    def __init__(
        self, settings: Settings, ctx: Context, module: ModuleOp, instruments: Sequence[Instrument]
    ) -> None:
        super().__init__(settings, ctx, module, (), instruments)
        self._before_callback: ModuleSnapshot | None = None

    def begin(self) -> None:
        settings = self._settings
        self._stream.emit(events.RunBegan(settings.pipeline.without_passes(), settings.verify_each))
        self._callback_begins()

    def comes_next(self, pass_: object, module: object) -> bool:
        following = self._steps[self._next_index() :][:1]
        return module is self._module and any(step.pass_ is pass_ for step in following)

    def begin_step(self) -> None:
        self._callback_ends()
        self._index, self._target = self._next_index(), self._module
        self._stream.emit(events.StepBegan(self._index))
        self._pass_begins(self._steps[self._index], targets=1)

    def end_step(self, error: BaseException | None) -> None:
        self._pass_ends()
        if error is None:
            self._callback_begins()
        else:
            self._failure_kind = "exception"
            self._emit_failure(error)

    def end(self, error: BaseException | None) -> None:
        try:
            if error is not None and not self._has_failed:
                self._callback_ends()
                self._emit_callbacks_failure(error)
        finally:
            self._stream.emit(events.RunEnded())

    def _next_index(self) -> int:
        return 0 if self._index is None else self._index + 1

    def _callback_begins(self) -> None:
        self._before_callback = self._snapshots.now() if self._settings.callback else None

    def _callback_ends(self) -> None:
        if self._before_callback is not None:
            self._snapshots.may_have_changed()
            if self._snapshots.now() is not self._before_callback:
                self._stream.emit(events.NotStored("the pipeline's callback, which changed the IR"))

    def _emit_callbacks_failure(self, error: BaseException) -> None:
        whole = error.__traceback__
        if (verifying := inside_the_verifier(whole)) is None:
            self._failure_kind = "exception"
            self._stream.emit(events.NotStored("the pipeline's callback, which is what raised"))
        else:
            self._failure_kind = "input" if self._index is None else "verify"
        # A replay calls the verifier itself, so the callback's frames are no part of the failure.
        BaseException.with_traceback(error, verifying or whole)
        try:
            self._emit_failure(error)
        finally:
            BaseException.with_traceback(error, whole)
