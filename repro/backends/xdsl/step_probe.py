"""Run one step again and again from the same IR, to look at the moments inside it."""

from collections.abc import Callable
from typing import Any, TypeVar

from repro.backends.attempt import Attempt, attempt
from repro.backends.backend import Backend, EditableIR
from repro.pipeline.model import Pipeline
from repro.run.rewrites.changes import Edit, EditLog, Logged, RewriteLog, Totals
from repro.run.rewrites.tracker import Listener, StopRun, Tracker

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
    """Shows the IR at any moment of a step. Nothing is stored or undone to get there.

    This process holds the IR as it is before the step. For each question a child runs the step
    again, and stops it at the moment asked about.
    """

    def __init__(
        self, backend: Backend[Any], ir: EditableIR, step: Pipeline, timeout: float | None
    ) -> None:
        self._backend, self._step, self._timeout = backend, step, timeout
        self.ir, self.module = ir, ir.module
        logged = self._follow(RewriteLog(_MOST_REWRITES))
        self.rewrites = [each.rewrite for each in logged.reported(Logged)]
        self.end = max((totals.moments for totals in logged.reported(Totals)), default=0) + 1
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

        def stop_and_judge() -> T:
            if earlier[0] == 0:
                earlier[1]()
            if moment > 0:
                self._run(_Stopper(moment, *earlier))
            return judge()

        return attempt(stop_and_judge, self._timeout).value

    def edit(self, first: int, last: int) -> Edit | None:
        """What changed between two moments, if anything did."""
        stop_at = (0, last) if last < self.end else None
        logged = self._follow(EditLog(self.module, {0: {first, last}}, stop_at=stop_at))
        return next((edit for edit in logged.reported(Edit) if edit.moments[0] == first), None)

    def _follow(self, listener: Listener) -> Attempt[None]:
        return attempt(lambda: self._run(listener), self._timeout)

    def _run(self, listener: Listener) -> None:
        list(self._backend.stages(self.ir, self._step, False, [listener]))
