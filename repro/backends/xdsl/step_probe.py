"""Run one step again and again from the same IR, to look at the moments inside it."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, run_trial
from repro.backends.xdsl.backend import XdslBackend
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.rewrites.changes import Edit, EditLog, Logged, RewriteLog, Totals
from repro.run.rewrites.tracker import Listener, Rewrite, StopRun, Tracker
from repro.system.child import Send

T = TypeVar("T")

_MOST_REWRITES = 1_000_000


class _Stopper(Listener):
    def __init__(self, stop_at: int, look_at: int, look: Callable[[], object]) -> None:
        self.pauses = {stop_at, look_at}
        self._stop_at, self._look_at, self._look = stop_at, look_at, look

    def paused(self, tracker: Tracker) -> None:
        if tracker.moment == self._look_at:
            self._look()
        if tracker.moment == self._stop_at:
            raise StopRun


class StepProbe:
    """Each run is a child of this process, which holds the IR as it is before the step."""

    def __init__(
        self, backend: XdslBackend, module: ModuleOp, step: Pipeline, timeout: float | None
    ) -> None:
        self.backend, self.module, self._step, self._timeout = backend, module, step, timeout
        messages = self._messages(lambda send: RewriteLog(send, _MOST_REWRITES))
        self.rewrites: list[Rewrite] = [m.rewrite for m in messages if isinstance(m, Logged)]
        self.end = max((m.moments for m in messages if isinstance(m, Totals)), default=0) + 1
        """The moment after the step. The one before it is 0."""

    def at(
        self,
        moment: int,
        judge: Callable[[], T],
        *,
        earlier: tuple[int, Callable[[], object]] = (-1, lambda: None),
    ) -> T | None:
        """What `judge` says with the step stopped at `moment`, or None if the child dies.

        `earlier` is a moment on the way there, and what to call at it.
        """

        def work(send: Send) -> Outcome:
            if earlier[0] == 0:
                earlier[1]()
            if moment > 0:
                self._run(_Stopper(moment, *earlier), send)
            return Outcome(value=judge())

        value: T | None = run_trial(work, self._timeout).value
        return value

    def edit(self, first: int, last: int) -> Edit | None:
        """What changed between two moments, if anything did."""
        stop_at = (0, last) if last < self.end else None
        messages = self._messages(
            lambda send: EditLog(self.module, send, {0: {first, last}}, stop_at=stop_at)
        )
        return next((m for m in messages if isinstance(m, Edit) and m.moments[0] == first), None)

    def _messages(self, listener: Callable[[Send], Listener]) -> list[Any]:
        def work(send: Send) -> Outcome:
            self._run(listener(send), send)
            return Outcome()

        messages: list[Any] = []
        run_trial(work, self._timeout, on_message=messages.append)
        return messages

    def _run(self, listener: Listener, send: Send) -> None:
        tracker = Tracker([listener], each_pattern=True)
        self.backend.execute(self.module, self._step, False, send, tracker=tracker)


def probe_step(
    file: ReproducerFile,
    backend: XdslBackend,
    step: int,
    timeout: float | None,
    study: Callable[[StepProbe], T],
) -> T | None:
    """Calls `study` in a child that has run the steps before `step`. None if that goes wrong."""
    pipeline = backend.prepare(file)
    # Following each pattern can make a pass several times slower.
    patient = timeout and 10 * timeout

    def work(send: Send) -> Outcome:
        skip_diagnostic_dumps()
        module, before = backend.load(file), pipeline.with_steps(*pipeline.steps[:step])
        if backend.execute(module, before, False, lambda message: None).failure is not None:
            return Outcome()
        alone = pipeline.with_steps(pipeline.steps[step])
        return Outcome(value=study(StepProbe(backend, module, alone, patient)))

    value: T | None = run_trial(work, None).value
    return value
