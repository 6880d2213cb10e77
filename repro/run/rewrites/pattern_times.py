"""Time each pattern, for `repro profile`."""

from dataclasses import dataclass
from time import perf_counter
from types import FrameType
from typing import NamedTuple

from repro.compat.frames import Pattern, describe_pattern
from repro.compat.patches.walker import Walk
from repro.run.rewrites.tracker import Listener, Scope, Tracker

_MOST_SPANS = 20_000
_LEAST_IDLE_SPAN = 1e-3
"""A try that changed nothing is a span only if it took this many seconds."""


@dataclass
class Tally:
    tries: int = 0
    successes: int = 0
    seconds: float = 0.0
    """Without the patterns and passes that it called."""


class Span(NamedTuple):
    name: str
    start: float
    """In seconds from the start of the step."""
    seconds: float


class PatternTimes(NamedTuple):
    step: int
    seconds: float
    tallies: dict[Pattern, Tally]
    spans: list[Span]
    """The passes that the step's pass called, its rewrites and its slow tries. They nest."""


class PatternTimer(Listener):
    """Reports one `PatternTimes` for each step, even for one that hangs."""

    hears_of_patterns = True

    def step_began(self, tracker: Tracker) -> None:
        self._tallies: dict[Pattern, Tally] = {}
        self._spans: list[Span] = []

    def rewrote(self, tracker: Tracker, walk: Walk) -> None:
        assert walk.actor is not None
        self._tallies.setdefault(walk.actor[0], Tally()).successes += 1

    def left(self, tracker: Tracker, scope: Scope, error: BaseException | None) -> None:
        self._add(tracker, len(tracker.scopes) - 1)

    def pass_ended(self, tracker: Tracker) -> None:
        seconds = perf_counter() - tracker.began
        tracker.report(PatternTimes(tracker.step, seconds, self._tallies, self._spans))

    def stopping(self, tracker: Tracker, frame: FrameType | None) -> None:
        for depth in reversed(range(len(tracker.scopes))):
            self._add(tracker, depth)
        self.pass_ended(tracker)

    def _add(self, tracker: Tracker, depth: int) -> None:
        scope = tracker.scopes[depth]
        seconds, name = scope.seconds(), None
        if scope.kind == "pattern":
            actor = tracker.walk.actor if tracker.walk else None
            has_acted = actor is not None and actor[1] is scope.subject
            pattern = actor[0] if actor and has_acted else describe_pattern(scope.subject.__class__)
            if (tally := self._tallies.get(pattern)) is None:
                tally = self._tallies[pattern] = Tally()
            tally.tries += 1
            tally.seconds += seconds - scope.inner_seconds
            if has_acted or seconds - scope.inner_seconds > _LEAST_IDLE_SPAN:
                name = pattern.name
        elif scope.kind != "walk" and depth:
            name = scope.name
        if name is not None and len(self._spans) < _MOST_SPANS:
            self._spans.append(Span(name, scope.began - tracker.began, seconds))
        if depth:
            # Read again, so that the scope around is not charged for this method.
            tracker.scopes[depth - 1].inner_seconds += scope.seconds()
