"""Say which patterns are behind a pass that hangs or raises, and notice IR that repeats."""

import math
import mmap
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from xdsl.ir import Operation

from repro.compat.frames import Actor, Pattern, op_in_hand, raising_pattern, running_pattern
from repro.compat.patches.walker import Walk
from repro.display import plural
from repro.ir.symbols import describe_op, symbol_around, symbol_name
from repro.ir.symbols import walk as all_ops
from repro.reproducer.failure.sites import frames_of
from repro.run.blame import Blame
from repro.run.events import Blamed, Event
from repro.run.rewrites.tracker import Listener, Scope, Tracker
from repro.system.guard import Guard

_PATIENCE = 0.5
"""Seconds for which IR must repeat to count as a hang, in case a global counter ends the loop."""
_MATCHES_BEFORE_LOOKING = 3
_STALLED_SECONDS_PER_OP = 50e-6
"""About ten times what reading the IR takes."""
_STATES_KEPT = 8
_MOST_UNCOUNTED = 10_000
_PLAIN_FIELDS = (int, float, str, bytes, type(None))


class _Cycle(NamedTuple):
    rewrites: tuple[int, int]
    patterns: frozenset[Pattern]
    seen_at: float


class _RepeatFinder:
    """Finds a cycle in a walk by Brent's method: mark rewrite 1, 2, 4..., and look for it again.

    Rewrites are first compared cheaply, by their pattern and the length of the worklist. Reading
    the whole IR is slow, so that waits until several have matched the marked one, and until
    neither the worklist nor the IR has shrunk to a new minimum for a while.
    """

    def __init__(self, walk: Walk) -> None:
        self._walk, waiting = walk, walk.waiting_ops()
        self._can_tell, self.waiting = waiting is not None, () if waiting is None else waiting
        self.fewest_waiting = math.inf
        self.progressed_at = walk.tried_at
        self._fewest_ops: int | None = None
        self._rewrites = self._matches = 0
        self._mark: object = None
        self._states: list[tuple[object, int]] = []
        self._fired: dict[Pattern, object] = {}
        self.cycle: _Cycle | None = None

    def earlier_equal(self, number: int, actor: Actor) -> int | None:
        """The number of a rewrite after which all was as it is now, after rewrite `number`."""
        if not self._can_tell:
            return None
        self._rewrites += 1
        # Some passes build their patterns anew for each op, so the latest of each has to do.
        self._fired[actor[0]] = actor[1]
        summary = len(self.waiting), actor[0]
        if self._rewrites.bit_count() == 1:
            self._mark, self._matches, self._states = summary, 0, []
        elif summary == self._mark:
            self._matches += 1
            if self._matches >= _MATCHES_BEFORE_LOOKING and len(self._states) < _STATES_KEPT:
                with Guard("read the IR in mid-pass"):
                    if not self._is_stalled():
                        return None
                    state = self._state(self.waiting)
                    self._states.append((state, number))
                    return next((n for other, n in self._states[:-1] if other == state), None)
        return None

    def _is_stalled(self) -> bool:
        now, fewest = self._walk.tried_at, self._fewest_ops
        if now - self.progressed_at < _STALLED_SECONDS_PER_OP * (fewest or len(self.waiting)):
            return False
        ops = len(self._ops())
        if fewest is not None and ops >= fewest:
            return True
        self._fewest_ops, self.progressed_at = ops, now
        return False

    def _ops(self) -> list[Operation]:
        root = self._walk.region.get_toplevel_object()
        return list(all_ops(root) if isinstance(root, Operation) else root.walk())

    def _state(self, waiting: Iterable[Operation]) -> object:
        """All that decides what happens next: the IR, the worklist and the patterns' own fields."""
        numbers: dict[object, int] = {}

        def numbered(*items: object) -> list[int]:
            return [numbers.setdefault(item, len(numbers)) for item in items]

        ops = [
            (
                type(op),
                numbered(op, op.parent, *op.operands, *op.successors, *op.results),
                (dict(op.properties), dict(op.attributes), op.result_types),
                [[(numbered(b, *b.args), b.arg_types) for b in r.blocks] for r in op.regions],
            )
            for op in self._ops()
        ]
        fields = [
            len(value) if isinstance(value, list | dict | set) else value
            for pattern in self._fired.values()
            for holder in (type(pattern), pattern)
            for value in getattr(holder, "__dict__", {}).values()
            if isinstance(value, (*_PLAIN_FIELDS, list, dict, set))
        ]
        return fields, numbered(*waiting), ops


class LoopWatch(Listener):
    """Reports the patterns behind a hang, when the watcher stops the run."""

    needs = "rewrites"

    def __init__(self, patience: float = _PATIENCE) -> None:
        """It also reports once the IR has repeated for `patience` seconds, which ends the wait."""
        self._patience = patience

    def step_began(self, tracker: Tracker) -> None:
        self._uncounted: list[Any] = []
        """The actors of the latest rewrites."""
        self._counts: Counter[Pattern] = Counter()
        self._latest: dict[Pattern, int] = {}
        self._rewrote_at = 0.0
        self._finders: dict[Walk, _RepeatFinder] = {}
        self._has_reported = False

    def rewrote(self, tracker: Tracker, walk: Walk) -> None:
        self._uncounted.append(walk.actor)
        self._rewrote_at = walk.tried_at
        if (finder := self._finders.get(walk)) is None:
            finder = self._finders[walk] = _RepeatFinder(walk)
        # Most rewrites leave the worklist shorter than it has ever been, which no loop does.
        if (waiting := len(finder.waiting)) < finder.fewest_waiting:
            finder.fewest_waiting, finder.progressed_at = waiting, walk.tried_at
        else:
            self._look_for_loop(tracker, finder, self._uncounted[-1])

    def _count(self) -> None:
        for number, (pattern, _) in enumerate(self._uncounted, self._counts.total() + 1):
            self._counts[pattern] += 1
            self._latest[pattern] = number
        self._uncounted.clear()

    def _look_for_loop(self, tracker: Tracker, finder: _RepeatFinder, actor: Actor) -> None:
        number = tracker.count
        if len(self._uncounted) > _MOST_UNCOUNTED:
            self._count()
        if finder.cycle is None:
            if (earlier := finder.earlier_equal(number, actor)) is None:
                return
            self._count()
            fired = frozenset(each for each, latest in self._latest.items() if latest > earlier)
            finder.cycle = _Cycle((earlier + 1, number), fired, perf_counter())
        if not self._has_reported and perf_counter() - finder.cycle.seen_at >= self._patience:
            self._has_reported = True
            tracker.report(Blamed(self._repeating(finder.cycle)))

    def left(self, tracker: Tracker, scope: Scope, error: BaseException | None) -> None:
        if scope.kind == "walk":
            self._finders.pop(scope.subject, None)

    def stopping(self, tracker: Tracker, frame: FrameType | None) -> None:
        if not self._has_reported and (blame := self._blame(tracker, frame)) is not None:
            tracker.report(Blamed(blame))

    def _blame(self, tracker: Tracker, frame: FrameType | None) -> Blame | None:
        self._count()
        for finder in self._finders.values():
            if finder.cycle is not None:
                return self._repeating(finder.cycle)
        now = perf_counter()
        long = (now - tracker.began) / 4
        running, walk = running_pattern(frame), tracker.walk
        if running and walk and walk.op is not None and now - walk.tried_at > long:
            return Blame(
                summary=f"one pattern never returned: it had been at {_located(walk.op)} "
                f"for {now - walk.tried_at:.1f} s, after {plural(tracker.count, 'rewrite')}",
                patterns=(running[0],),
            )
        if now - self._rewrote_at > long:
            return None
        recent = [p for p, number in self._latest.items() if number > 0.9 * tracker.count]
        summary = f"still going after {plural(tracker.count, 'rewrite')}; these keep firing"
        return self._firing(summary, recent)

    def _repeating(self, cycle: _Cycle) -> Blame:
        self._count()
        first, last = cycle.rewrites
        every = "after each rewrite" if first == last else f"every {last - first + 1:,} rewrites"
        blame = self._firing(f"an endless loop: the IR is the same again {every}", cycle.patterns)
        return replace(blame, rewrites=cycle.rewrites, repeats=True)

    def _firing(self, summary: str, patterns: Iterable[Pattern]) -> Blame:
        ordered = sorted(patterns, key=lambda pattern: (-self._counts[pattern], pattern))
        counts = tuple(self._counts[pattern] for pattern in ordered)
        return Blame(summary=summary, patterns=tuple(ordered), counts=counts)


class RaiseWatch(Listener):
    """Names the pattern that the pass's error came out of."""

    needs = "rewrites"

    def pass_ended(self, tracker: Tracker) -> Event | None:
        # The runner ends a pass that raised while it is handling the error.
        error = sys.exception()
        for cause in (error, error.__cause__) if isinstance(error, Exception) else ():
            frames = frames_of(cause) if cause else []
            if (actor := raising_pattern(frames)) and (op := op_in_hand(frames)) is not None:
                number, pattern = tracker.count + 1, actor[0]
                summary = f"number {number:,}, {pattern.name} on {_located(op)}, raised the error"
                return Blamed(
                    Blame(summary=summary, patterns=(pattern,), rewrites=(number, number))
                )
        return None


class LastScope(Listener):
    """Notes which scope, such as a pattern's try, was running when the pass raised, hung or died.

    The note is in memory that is shared with the forked child, as a child that dies sends nothing.
    """

    hears_of_patterns = True

    def __init__(self) -> None:
        self._shared = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._error: BaseException | None = None
        self._raised_in = 0

    @property
    def moment(self) -> int:
        """The moment at which that scope began."""
        return self._shared[0]

    def entered(self, tracker: Tracker, scope: Scope) -> None:
        self._shared[0] = scope.moment

    def left(self, tracker: Tracker, scope: Scope, error: BaseException | None) -> None:
        # An error belongs to the first pattern that it comes out of. An outer one may catch it.
        if scope.kind == "pattern" and error is not None and error is not self._error:
            self._error, self._raised_in = error, scope.moment
        if len(tracker.scopes) > 1:
            self._shared[0] = tracker.scopes[-2].moment

    def pass_ended(self, tracker: Tracker) -> None:
        self._shared[0] = self._raised_in


def _located(op: Operation) -> str:
    symbol = None if symbol_name(op) else symbol_around(op)
    return f"{describe_op(op)} in @{symbol}" if symbol else describe_op(op)
