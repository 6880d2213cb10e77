"""Follow a run inside its passes: the one mechanism under inner passes, blame, profile and trace.

A *moment* is a point in a step at which a `Scope` begins or ends. They are numbered from 1.
The same step on the same IR has the same moments, so one run can pause or stop at a moment that
another run found.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from time import perf_counter
from types import FrameType
from typing import Any, Literal, NamedTuple

from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from repro.compat.frames import Pattern, describe_pattern
from repro.compat.patches import walker
from repro.compat.patches.walker import Walk
from repro.ir.symbols import op_name, symbol_name
from repro.pipeline.model import pass_name
from repro.reproducer.failure.sites import is_a_pass
from repro.run import events
from repro.run.recording import RunView
from repro.system.child import before_stopping

SLOWDOWN = 10
"""Following each pattern, like profiling each function, slows a pass this much at worst."""

_Kind = Literal["pass", "walk", "post-walk", "pattern"]
_Context = contextlib.AbstractContextManager[object]
_NO_SCOPE = contextlib.nullcontext()


def at_op(pattern: Pattern, op: str | None, symbol: str | None) -> str:
    """Such as "Swaps on arith.subi in @f"."""
    return f"{pattern.name}{f' on {op}' if op else ''}{f' in @{symbol}' if symbol else ''}"


class Rewrite(NamedTuple):
    step: int
    number: int
    """From 1 within the step."""
    pattern: Pattern
    op: str
    symbol: str | None
    """Of the function, or other symbol, that the op was in."""
    within: tuple[str, ...]
    """The passes that the step's pass had called, outermost first."""
    seconds: float
    moments: tuple[int, int]
    """The one before it and the one after it."""

    def __str__(self) -> str:
        return at_op(self.pattern, self.op, self.symbol)


class Place(NamedTuple):
    """What was running between one moment and the next."""

    within: tuple[str, ...] = ()
    pattern: Pattern | None = None
    is_reported: bool = False
    """Whether the rewriter had been told of a change during that try."""
    post_walk: str | None = None
    op: str | None = None
    """The op that the pattern was given. `symbol` is the function that it was in."""
    symbol: str | None = None

    def __str__(self) -> str:
        if self.pattern is not None:
            how = "in part of a rewrite" if self.is_reported else "without telling the rewriter"
            return f"{at_op(self.pattern, self.op, self.symbol)}, {how}"
        by = (
            f"{self.post_walk}, which the walker calls" if self.post_walk else "the pass's own code"
        )
        return f"outside any pattern, in {by}"


class StopRun(BaseException):
    """A listener raises this to end the run where it stands."""


class Listener:
    """Override what you need. `StopRun` is the only error that may be raised."""

    pauses: Collection[int] = ()
    """The moments at which `paused` is called. It is read as each step begins.

    Only one listener may have any.
    """
    needs: Literal["passes", "rewrites", "patterns"] = "patterns"
    """How closely to follow. "patterns" makes each try a scope, and costs too much to leave on."""
    hears_of_patterns = False
    """Whether `entered` and `left` are also called for the scope of each pattern."""

    def attached(self, tracker: "Tracker") -> None:
        """Called once, before the run begins."""

    def step_began(self, tracker: "Tracker") -> None: ...

    def paused(self, tracker: "Tracker") -> None:
        """Called at each of `pauses`. `tracker.place()` tells what ran since the moment before."""

    def rewrote(self, tracker: "Tracker", walk: Walk) -> None:
        """`walk.actor` made rewrite number `tracker.count`."""

    def entered(self, tracker: "Tracker", scope: "Scope") -> None: ...

    def left(self, tracker: "Tracker", scope: "Scope", error: BaseException | None) -> None: ...

    def pass_ended(self, tracker: "Tracker") -> events.Event | None:
        """What it returns becomes the run's next event."""

    def stopping(self, tracker: "Tracker", frame: FrameType | None) -> None:
        """The watcher is about to end this process, which it interrupted in `frame`."""


class Scope:
    """A pass, a walk, a walker's post-walk function or a pattern, while it runs."""

    __slots__ = ("_tracker", "arguments", "began", "inner_seconds", "kind", "moment", "subject")

    def __init__(self, tracker: "Tracker", kind: _Kind, subject: Any, arguments: Any = ()) -> None:
        """`arguments` are those of a pass's `apply`."""
        self._tracker, self.kind, self.subject, self.arguments = tracker, kind, subject, arguments
        self.inner_seconds = 0.0
        """For a listener to add up the time of the scopes within this one."""

    def __enter__(self) -> None:
        tracker = self._tracker
        tracker.moment = self.moment = tracker.moment + 1
        if self.moment in tracker._pauses or tracker._is_stopped:
            tracker._pause()
        tracker.scopes.append(self)
        for listener in tracker._hearing if self.kind == "pattern" else tracker._listeners:
            listener.entered(tracker, self)
        self.began = perf_counter()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        tracker, walk = self._tracker, self._tracker.walk
        try:
            for listener in tracker._hearing if self.kind == "pattern" else tracker._listeners:
                listener.left(tracker, self, error)
            tracker.moment += 1
            if walk is not None and walk.actor is not None and self.kind == "pattern":
                start = max(self.moment, tracker._walk_ended)
                tracker._spans.setdefault(walk, (start, tracker.moment))
            if error_type is not StopRun and (
                tracker.moment in tracker._pauses or tracker._is_stopped
            ):
                tracker._pause()
        finally:
            tracker.scopes.pop()

    def seconds(self) -> float:
        return perf_counter() - self.began

    @property
    def name(self) -> str:
        """Of a pass or a post-walk function."""
        if self.kind == "pass":
            return pass_name(type(self.subject))
        return getattr(self.subject, "__name__", type(self.subject).__name__)


class Tracker:
    """The instrument that counts a step's moments and rewrites, and calls the listeners.

    It patches xDSL, and a listener may stop the run, so it belongs in a watched child.
    """

    def __init__(self, listeners: Sequence[Listener], report: Callable[[object], None]) -> None:
        """The listeners send what they find to the watcher through `report`."""
        self._listeners, self.report = listeners, report
        self._needs = {listener.needs for listener in listeners}
        self._hearing = [listener for listener in listeners if listener.hears_of_patterns]
        self._stopping = contextlib.ExitStack()
        self._begin(0)
        for listener in listeners:
            listener.attached(self)

    def _begin(self, step: int) -> None:
        self.step, self.moment, self.began = step, 0, perf_counter()
        self.count = 0
        """Of the step's rewrites."""
        self.scopes: list[Scope] = []
        self.walk: Walk | None = None
        self._spans: dict[Walk, tuple[int, int]] = {}
        """For a walk whose current try has changed the IR: the moments around that pattern."""
        self._walk_ended = 0
        self._pauses: Collection[int] = ()
        self._is_stopped = self._handles_stop = False

    def observe(self, event: events.Event, run: RunView) -> events.Event | None:
        if isinstance(event, events.StepBegan):
            self._begin(event.step)
            for listener in self._listeners:
                listener.step_began(self)
                self._pauses = listener.pauses or self._pauses
            needs = self._needs
            walker.observe(self, walks=needs != {"passes"}, each_pattern="patterns" in needs)
        elif isinstance(event, events.PassEnded):
            walker.observe(None)
            self._stopping.close()
            replies = [listener.pass_ended(self) for listener in self._listeners]
            return next(filter(None, replies), None)
        return None

    def within(self) -> tuple[str, ...]:
        """The running passes that the step's pass has called, outermost first."""
        return tuple(scope.name for scope in self.scopes[1:] if scope.kind == "pass")

    def place(self) -> Place:
        top = self.scopes[-1] if self.scopes else None
        if top is not None and top.kind == "pattern":
            has_acted = self.walk is not None and self.walk.actor is not None
            return Place(self.within(), describe_pattern(top.subject.__class__), has_acted)
        return Place(self.within(), post_walk=top.name if top and top.kind == "post-walk" else None)

    def rewrite(self) -> Rewrite:
        """For a listener's `rewrote`: all that is known of that rewrite."""
        walk = self.walk
        assert walk is not None
        assert walk.actor is not None
        assert walk.op is not None
        seconds, symbol = perf_counter() - walk.tried_at, symbol_name(walk.op)
        parent = None if walk.block is None else walk.block.parent_op()
        while symbol is None and parent is not None:
            symbol, parent = symbol_name(parent), parent.parent_op()
        moments = self._spans.get(walk, (self.moment, self.moment))
        pattern, op = walk.actor[0], op_name(walk.op)
        return Rewrite(self.step, self.count, pattern, op, symbol, self.within(), seconds, moments)

    def in_pass(self, pass_: ModulePass, arguments: tuple[Any, ...]) -> _Context:
        # It is still the same pass if it calls `super()`, or if one of its patterns applies it.
        passes = (scope.subject for scope in reversed(self.scopes) if scope.kind == "pass")
        is_new = is_a_pass(pass_) and next(passes, None) is not pass_
        return Scope(self, "pass", pass_, arguments) if is_new else _NO_SCOPE

    def in_pattern(self, pattern: RewritePattern) -> _Context:
        calls_super = self.scopes and self.scopes[-1].subject is pattern
        return _NO_SCOPE if calls_super else Scope(self, "pattern", pattern)

    def after_walk(self, function: object) -> _Context:
        return Scope(self, "post-walk", function)

    @contextlib.contextmanager
    def in_walk(self, walk: Walk) -> Iterator[None]:
        if not self._handles_stop:
            # Only once a walk begins, as a handler delays the end of a hang in native code.
            self._handles_stop = True
            self._stopping.enter_context(before_stopping(self._on_stop))
        with Scope(self, "walk", walk):
            outer, self.walk = self.walk, walk
            try:
                yield
            finally:
                self.walk = outer
        self._walk_ended = self.moment

    def rewrote(self, walk: Walk) -> None:
        self.count += 1
        for listener in self._listeners:
            listener.rewrote(self, walk)
        if self._spans:
            self._spans.pop(walk, None)

    def _pause(self) -> None:
        if self._is_stopped:  # The pass caught the first `StopRun`, and went on.
            raise StopRun
        # A verifier or a printer that a listener calls may itself run a walker.
        with walker.unobserved():
            try:
                for listener in self._listeners:
                    listener.paused(self)
            except StopRun:
                self._is_stopped = True
                raise

    def _on_stop(self, frame: FrameType | None) -> None:
        for listener in self._listeners:
            listener.stopping(self, frame)
