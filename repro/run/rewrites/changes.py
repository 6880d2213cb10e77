"""Listeners that tell a watcher what a step's rewrites were, and what they did to the IR."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from types import FrameType
from typing import NamedTuple

from xdsl.ir import Operation

from repro.compat.frames import Pattern
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.compat.patches.walker import Walk
from repro.ir.listing import Listing, Splice, splices, unified
from repro.ir.symbols import ancestors, is_isolated, op_name, symbol_around
from repro.ir.symbols import walk as all_ops
from repro.pipeline.anchors import loans, ops_of
from repro.run.rewrites.tracker import Listener, Place, Scope, StopRun, Tracker
from repro.system.guard import Guard

_SMALL_LISTING = 300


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
    """Reports each of a step's first `most` rewrites at once, as the next may be fatal."""

    def __init__(self, most: int, also: Collection[int] = ()) -> None:
        """`also` are the numbers of later rewrites to report."""
        self._most, self._also = most, also

    def step_began(self, tracker: Tracker) -> None:
        self._totals = Totals(tracker.step, Counter(), 0, [], [])

    def rewrote(self, tracker: Tracker, walk: Walk) -> None:
        assert walk.actor is not None
        self._totals.counts[walk.actor[0]] += 1
        if tracker.count <= self._most or tracker.count in self._also:
            tracker.report(tracker.rewrite())

    def left(self, tracker: Tracker, scope: Scope, error: BaseException | None) -> None:
        if tracker.count <= self._most:
            self._totals.borders.extend((scope.moment, tracker.moment + 1))
            if scope.kind == "pass" and (within := tracker.within()):
                self._totals.passes.append((within, scope.moment, scope.seconds()))

    def pass_ended(self, tracker: Tracker) -> None:
        tracker.report(self._totals._replace(moments=tracker.moment))

    def stopping(self, tracker: Tracker, frame: FrameType | None) -> None:
        self._totals.borders.extend(s.moment for s in tracker.scopes if s.kind != "pattern")
        for depth, scope in enumerate([s for s in tracker.scopes[1:] if s.kind == "pass"], 1):
            self._totals.passes.append((tracker.within()[:depth], scope.moment, scope.seconds()))
        self.pass_ended(tracker)


class Edit(NamedTuple):
    """How the IR changed between two moments of a step."""

    step: int
    moments: tuple[int, int]
    place: Place | None
    """None unless the two moments are consecutive."""
    splices: tuple[Splice, ...]
    diff: str


class StepEdit(NamedTuple):
    """How a whole step changed the IR."""

    step: int
    splices: tuple[Splice, ...]
    diff: str
    listed_to: float
    """The moment after which `Edit`s were too costly to make, or infinity if none is missing."""


class Spot(NamedTuple):
    """The op that the walker was at, at one of `EditLog`'s `forced` moments."""

    step: int
    moment: int
    place: Place
    line: int | None
    """The index of the op in the IR's lines at that moment."""


class InputLines(NamedTuple):
    lines: list[str]


class EditLog(Listener):
    """Lists the IR at chosen moments of each step, and reports what changed since the last one."""

    def __init__(
        self,
        module: Operation,
        pauses: Mapping[int, Collection[int]],
        stop_at: tuple[int, int] | None = None,
        forced: Collection[tuple[int, int]] = (),
        most_ops_read: float = math.inf,
    ) -> None:
        """`pauses` are by step. `stop_at` is a step and one of its pauses, as is each of `forced`.

        Once `most_ops_read` is spent, the IR is listed only at `forced` and after each step.
        """
        self._module, self._pauses, self._stop_at = module, pauses, stop_at
        self._most_ops_read, self._forced = most_ops_read, forced

    def attached(self, tracker: Tracker) -> None:
        # Nobody reads the errors of a run that only lists the IR.
        skip_diagnostic_dumps()
        self._listing = Listing(self._module, ops_of)
        self._lines = self._listing.lines()
        tracker.report(InputLines(self._lines))
        self._touched: set[Operation] = set()
        self._rewriter: object = None

    def step_began(self, tracker: Tracker) -> None:
        self.pauses = self._pauses.get(tracker.step, ())
        self._before_step, self._moment, self._listed_to = self._lines, 0, math.inf
        self._trying = Place()
        """Names the op that the walker was at, at the last pause. It may since be erased."""

    def paused(self, tracker: Tracker) -> None:
        # If the IR is too broken to list, its changes go with those up to a later pause.
        with Guard("list the IR in mid-pass"):
            self._catch_up(tracker)
        if (tracker.step, tracker.moment) == self._stop_at:
            self._report_step(tracker)
            raise StopRun

    def _catch_up(self, tracker: Tracker) -> None:
        earlier, self._touched = self._touched, set()
        is_confined = self._touch_what_may_change(tracker.walk)
        top = tracker.scopes[-1].kind if tracker.scopes else None
        is_forced = (tracker.step, tracker.moment) in self._forced
        if self._listing.ops_read > self._most_ops_read:
            self._listed_to = min(self._listed_to, self._moment)
        if is_forced:
            self._report_edit(tracker, tracker.moment, None)
        elif self._listed_to < math.inf:
            return
        elif top == "walk" and tracker.moment == self._moment + 1 and is_confined:
            self._moment += 1  # Only the walker has run since the last pause.
        else:
            reads_all = not is_confined or len(self._lines) <= _SMALL_LISTING
            self._report_edit(
                tracker, tracker.moment, None if reads_all else earlier | self._touched
            )
        op = tracker.walk.op if tracker.walk else None
        self._trying = Place() if op is None else Place(op=op_name(op), symbol=symbol_around(op))
        if is_forced:
            line = None if op is None else self._listing.line_of(op, self._lines)
            place = self._trying._replace(within=tracker.within())
            tracker.report(Spot(tracker.step, self._moment, place, line))

    def pass_ended(self, tracker: Tracker) -> None:
        if self._stop_at is None or tracker.step < self._stop_at[0]:
            if self._listed_to == math.inf or (tracker.step, tracker.moment + 1) in self._forced:
                self._report_edit(tracker, tracker.moment + 1, None)
            self._report_step(tracker)

    def _touch_what_may_change(self, walk: Walk | None) -> bool:
        """Note the ops that may change before the next pause. False if that could be any op."""
        if walk is not None and walk.op is not None and (rewriter := walk.rewriter):
            self._touch_all(walk.op)
            if rewriter is not self._rewriter:
                self._rewriter = rewriter
                rewriter.operation_insertion_handler.append(self._touch)
                rewriter.operation_removal_handler.append(self._touch)
                rewriter.operation_modification_handler.append(self._touch)
        # Under an anchor, the pass sees only what it was lent.
        for loan in loans.get():
            self._touch_all(loan.scratch)
            self._touch(loan.block.parent_op() or loan.scratch)
        return bool(self._touched)

    def _touch_all(self, op: Operation) -> None:
        self._touch(op)
        if is_isolated(op):
            self._touched.update(all_ops(op))

    def _touch(self, op: Operation) -> None:
        self._touched.update((op, *ancestors(op)))

    def _report_edit(self, tracker: Tracker, moment: int, suspects: set[Operation] | None) -> None:
        old, new = self._lines, self._listing.lines(suspects)
        if found := splices(old, new):
            place = tracker.place() if moment == self._moment + 1 else None
            if place and place.pattern:
                place = place._replace(op=self._trying.op, symbol=self._trying.symbol)
            moments = self._moment, moment
            tracker.report(Edit(tracker.step, moments, place, found, unified(old, found)))
        self._lines, self._moment = new, moment

    def _report_step(self, tracker: Tracker) -> None:
        if self._listed_to < math.inf:
            self._lines = self._listing.lines()
        found = splices(self._before_step, self._lines)
        diff = unified(self._before_step, found)
        tracker.report(StepEdit(tracker.step, found, diff, self._listed_to))
