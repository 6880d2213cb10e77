"""Listeners that tell a watcher what a step's rewrites were, and what they did to the IR."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from types import FrameType
from typing import NamedTuple

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriterListener

from repro.compat.patterns import Pattern
from repro.instruments.rewrites import Listener, Place, Rewrite, Scope, StopRun, Tracker
from repro.ir.diff import Splice, splices, unified
from repro.ir.listing import Listing, is_isolated_class
from repro.ir.symbols import ancestors, walk
from repro.run.anchors import loans, ops_of

_SMALL_LISTING = 300


class Logged(NamedTuple):
    step: int
    rewrite: Rewrite


class Totals(NamedTuple):
    """Of a step, once its pass has ended or is being stopped."""

    step: int
    counts: Counter[Pattern]
    moments: int
    borders: list[int]
    """The moments at which a pass, a walk or a post-walk function began or ended."""
    passes: list[tuple[tuple[str, ...], int, float]]
    """Each pass that the step's pass called: its path, its first moment and its seconds."""


class RewriteLog(Listener):
    """Sends each of a step's first `most` rewrites at once, as the process may die in the next."""

    def __init__(self, send: Callable[[object], None], most: int) -> None:
        self._send, self._most = send, most

    def step_began(self, tracker: Tracker) -> None:
        self._totals = Totals(tracker.step, Counter(), 0, [], [])

    def rewrote(self, tracker: Tracker, rewrite: Rewrite, pattern: object) -> None:
        self._totals.counts[rewrite.pattern] += 1
        if rewrite.number <= self._most:
            self._send(Logged(tracker.step, rewrite))

    def left(self, tracker: Tracker, scope: Scope) -> None:
        if scope.kind != "pattern" and tracker.count <= self._most:
            self._totals.borders.extend((scope.moment, tracker.moment + 1))
            if scope.kind == "pass" and tracker.within:
                self._totals.passes.append((tracker.within, scope.moment, scope.seconds()))

    def pass_ended(self, tracker: Tracker) -> None:
        self._send(self._totals._replace(moments=tracker.moment))

    def stopping(self, tracker: Tracker, frame: FrameType | None) -> None:
        for depth, scope in enumerate([s for s in tracker.scopes[1:] if s.kind == "pass"], 1):
            self._totals.passes.append((tracker.within[:depth], scope.moment, scope.seconds()))
        self.pass_ended(tracker)


class Edit(NamedTuple):
    """How the IR changed between two moments of a step."""

    step: int
    moments: tuple[int, int]
    place: Place | None
    """None if more than one stretch lies between the moments."""
    splices: tuple[Splice, ...]
    diff: str


class StepEdit(NamedTuple):
    """How a whole step changed the IR."""

    step: int
    splices: tuple[Splice, ...]
    diff: str
    is_complete: bool
    """Whether the step's `Edit`s add up to it."""


class InputLines(NamedTuple):
    lines: list[str]


class EditLog(Listener):
    """Lists the IR at chosen moments of each step, and sends what changed since the last one."""

    def __init__(
        self,
        module: Operation,
        send: Callable[[object], None],
        pauses: Mapping[int, Collection[int]],
        *,
        stop_at: tuple[int, int] | None = None,
        most_ops_read: float = float("inf"),
    ) -> None:
        """`pauses` are by step. `stop_at` is a step and one of its pauses."""
        self._send, self._pauses, self._stop_at = send, pauses, stop_at
        self._most_ops_read = most_ops_read
        self._listing = Listing(module, ops_of)
        self._lines = self._listing.lines()
        send(InputLines(self._lines))
        self._touched: set[Operation] = set()
        self._rewriter: object = None

    def step_began(self, tracker: Tracker) -> None:
        self.pauses = self._pauses.get(tracker.step, ())
        self._before_step, self._moment, self._is_complete = self._lines, 0, True

    def paused(self, tracker: Tracker) -> None:
        if self._listing.ops_read > self._most_ops_read:
            self._is_complete = False
        else:
            self._send_edit(tracker, tracker.moment, self._suspects(tracker))
        if (tracker.step, tracker.moment) == self._stop_at:
            self._send_step(tracker)
            raise StopRun

    def pass_ended(self, tracker: Tracker) -> None:
        if self._stop_at is None or tracker.step < self._stop_at[0]:
            if self._is_complete:
                self._send_edit(tracker, tracker.moment + 1, None)
            self._send_step(tracker)

    def _suspects(self, tracker: Tracker) -> set[Operation] | None:
        """The isolated ops that may have changed since the last pause, or None for all."""
        earlier, self._touched = self._touched, set()
        if tracker.op is not None and tracker.rewriter is not None:
            self._touch_all(tracker.op)
            if tracker.rewriter is not self._rewriter:
                self._rewriter = tracker.rewriter
                tracker.rewriter.extend_from_listener(
                    PatternRewriterListener(
                        operation_insertion_handler=[self._touch],
                        operation_removal_handler=[self._touch],
                        operation_modification_handler=[self._touch],
                    )
                )
        # Under an anchor, the pass sees only what it was lent.
        for loan in (lent := loans.get()):
            self._touch_all(loan.scratch)
            self._touch(loan.block.parent_op() or loan.scratch)
        is_free = tracker.op is None and not lent
        return None if is_free or len(self._lines) <= _SMALL_LISTING else earlier | self._touched

    def _touch_all(self, op: Operation) -> None:
        self._touch(op)
        if is_isolated_class(type(op)):
            self._touched.update(walk(op))

    def _touch(self, op: Operation) -> None:
        self._touched.update((op, *ancestors(op)))

    def _send_edit(self, tracker: Tracker, moment: int, suspects: set[Operation] | None) -> None:
        old, new = self._lines, self._listing.lines(suspects)
        if found := splices(old, new):
            place = tracker.place() if moment == self._moment + 1 else None
            moments = self._moment, moment
            self._send(Edit(tracker.step, moments, place, found, unified(old, found)))
        self._lines, self._moment = new, moment

    def _send_step(self, tracker: Tracker) -> None:
        if not self._is_complete:
            self._lines = self._listing.lines()
        found = splices(self._before_step, self._lines)
        diff = unified(self._before_step, found)
        self._send(StepEdit(tracker.step, found, diff, self._is_complete))
