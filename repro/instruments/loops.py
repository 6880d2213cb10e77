"""Say which patterns are behind a pass that hangs or raises, and notice IR that repeats."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from time import perf_counter
from types import FrameType
from typing import NamedTuple

from xdsl.ir import Operation

from repro.compat.patterns import Pattern, frames_around, innermost_pattern
from repro.compat.rewrites import Walk
from repro.display import plural
from repro.failure.sites import frames_of
from repro.instruments.rewrites import Listener, Rewrite, Scope, Tracker
from repro.ir.symbols import describe_op, walk
from repro.run.blame import Blame
from repro.run.events import Blamed, Event

_ECHOES_BEFORE_LOOKING = 3
_STATES_KEPT = 8
_PLAIN_FIELDS = (int, float, str, bytes, type(None))


class _Cycle(NamedTuple):
    rewrites: tuple[int, int]
    patterns: frozenset[Pattern]
    seen_at: float


class _RepeatFinder:
    """Brent's way to find a cycle, for one walk: compare with a mark that moves ever more rarely.

    Reading the IR is slow, so that waits until rewrites have echoed the marked one a few times.
    """

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._rewrites = self._echoes = 0
        self._mark: object = None
        self._states: list[tuple[object, int]] = []
        self._fired: dict[int, object] = {}
        self.cycle: _Cycle | None = None

    def earlier_equal(self, rewrite: Rewrite, pattern: object) -> int | None:
        """The number of a rewrite after which all was as it is after this one."""
        if (waiting := self._walk.waiting_ops()) is None:
            return None
        self._rewrites += 1
        # Some passes build their patterns anew for each op, so one of each class has to do.
        self._fired[id(type(pattern))] = pattern
        echo = rewrite.pattern, rewrite.op, len(waiting)
        if self._rewrites.bit_count() == 1:
            self._mark, self._echoes, self._states = echo, 0, []
        elif echo == self._mark:
            self._echoes += 1
            if self._echoes >= _ECHOES_BEFORE_LOOKING and len(self._states) < _STATES_KEPT:
                state = self._state(waiting)
                for earlier, number in self._states:
                    if earlier == state:
                        return number
                self._states.append((state, rewrite.number))
        return None

    def _state(self, waiting: Iterable[Operation]) -> object:
        """All that decides what happens next: the IR, the worklist and the patterns' own fields."""
        root = self._walk.region.get_toplevel_object()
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
            for op in (walk(root) if isinstance(root, Operation) else root.walk())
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
    """Sends a `Blamed` when the watcher stops the run."""

    def __init__(self, send: Callable[[Event], None], patience: float | None = None) -> None:
        """With `patience`, it also sends one once the IR has repeated for that many seconds.

        The watcher then waits no longer.
        """
        self._send, self._patience = send, patience

    def step_began(self, tracker: Tracker) -> None:
        self._counts: Counter[Pattern] = Counter()
        self._latest: dict[Pattern, int] = {}
        self._rewrote_at = 0.0
        self._finders: dict[int, _RepeatFinder] = {}
        self._has_spoken = False

    def rewrote(self, tracker: Tracker, rewrite: Rewrite, pattern: object) -> None:
        self._counts[rewrite.pattern] += 1
        self._latest[rewrite.pattern], self._rewrote_at = rewrite.number, perf_counter()
        assert tracker.walk is not None
        if (finder := self._finders.get(id(tracker.walk))) is None:
            finder = self._finders[id(tracker.walk)] = _RepeatFinder(tracker.walk)
        if finder.cycle is None:
            try:
                earlier = finder.earlier_equal(rewrite, pattern)
            except Exception:  # In mid-pass the IR may be in any state.
                earlier = None
            if earlier is not None:
                fired = frozenset(p for p, number in self._latest.items() if number > earlier)
                finder.cycle = _Cycle((earlier + 1, rewrite.number), fired, self._rewrote_at)
        if finder.cycle is None or self._patience is None or self._has_spoken:
            return
        if self._rewrote_at - finder.cycle.seen_at >= self._patience:
            self._has_spoken = True
            self._send(Blamed(self._repeating(finder.cycle)))

    def left(self, tracker: Tracker, scope: Scope) -> None:
        if scope.kind == "walk":
            self._finders.pop(id(scope.subject), None)

    def stopping(self, tracker: Tracker, frame: FrameType | None) -> None:
        if not self._has_spoken and (blame := self._blame(tracker, frame)) is not None:
            self._send(Blamed(blame))

    def _blame(self, tracker: Tracker, frame: FrameType | None) -> Blame | None:
        for finder in self._finders.values():
            if finder.cycle is not None:
                return self._repeating(finder.cycle)
        now = perf_counter()
        long = (now - tracker.began) / 4
        running = innermost_pattern(frames_around(frame))
        if running is not None and tracker.op is not None and now - tracker.tried_at > long:
            return Blame(
                summary=f"one pattern never returned: it had been at {describe_op(tracker.op)} "
                f"for {now - tracker.tried_at:.1f} s, after {plural(tracker.count, 'rewrite')}",
                patterns=(running[0],),
            )
        if now - self._rewrote_at > long:
            return None
        recent = [p for p, number in self._latest.items() if number > 0.9 * tracker.count]
        summary = f"still going after {plural(tracker.count, 'rewrite')}; these keep firing"
        return self._firing(summary, recent)

    def _repeating(self, cycle: _Cycle) -> Blame:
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

    def pass_ended(self, tracker: Tracker) -> Event | None:
        # The runner ends a pass that raised while it is handling the error.
        ending = sys.exception()
        if tracker.raised is None or not isinstance(ending, Exception):
            return None
        error, op = tracker.raised
        if error not in (ending, ending.__cause__, ending.__context__):
            return None
        if (found := innermost_pattern(reversed(frames_of(error)))) is None:
            return None
        number = tracker.count + 1
        summary = f"number {number:,}, {found[0].name} on {describe_op(op)}, raised the error"
        return Blamed(Blame(summary=summary, patterns=(found[0],), rewrites=(number, number)))
