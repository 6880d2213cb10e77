"""Follow a run inside its passes: the one mechanism under loops, bisect, profile and trace.

A step is cut into stretches, wherever a `Scope` begins or ends. The cuts are its
moments, numbered from 1. The same step on the same IR has the same moments, so one run can pause or
stop at a moment that another found.
"""

import contextlib
import sys
from collections.abc import Collection, Iterator, Sequence
from time import perf_counter
from types import FrameType
from typing import Any, Literal, NamedTuple

from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from repro.compat import rewrites
from repro.compat.patterns import Pattern, describe_pattern, frames_around, innermost_pattern
from repro.compat.rewrites import Walk
from repro.ir.symbols import op_name, symbol_name
from repro.run import events
from repro.run.instrument import RunView
from repro.system.stack_pipe import before_stopping


class Rewrite(NamedTuple):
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
        return f"{self.pattern.name} on {self.op}{f' in @{self.symbol}' if self.symbol else ''}"


class Place(NamedTuple):
    """What was running during a stretch."""

    within: tuple[str, ...]
    pattern: Pattern | None = None
    is_reported: bool = False
    """Whether the rewriter had been told of a change during that try."""
    post_walk: str | None = None

    def __str__(self) -> str:
        if self.pattern is not None:
            how = "in part of a rewrite" if self.is_reported else "without telling the rewriter"
            return f"{self.pattern.name}, {how}"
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

    Only one listener may have any, and the tracker must follow each pattern.
    """

    def step_began(self, tracker: "Tracker") -> None: ...

    def paused(self, tracker: "Tracker") -> None:
        """`tracker.place()` is that of the stretch that has just ended."""

    def rewrote(self, tracker: "Tracker", rewrite: Rewrite, pattern: object) -> None:
        """`pattern` is the object that `rewrite.pattern` describes."""

    def left(self, tracker: "Tracker", scope: "Scope") -> None: ...

    def pass_ended(self, tracker: "Tracker") -> events.Event | None:
        """What it returns becomes the run's next event."""

    def stopping(self, tracker: "Tracker", frame: FrameType | None) -> None:
        """The watcher is about to end this process, which it interrupted in `frame`."""


class Scope:
    """A pass, a walk, a walker's post-walk function or a pattern, while it runs."""

    __slots__ = ("_tracker", "began", "inner_seconds", "kind", "moment", "subject")

    def __init__(
        self,
        tracker: "Tracker",
        kind: Literal["pass", "walk", "post-walk", "pattern"],
        subject: Any,
    ) -> None:
        self._tracker, self.kind, self.subject = tracker, kind, subject
        self.inner_seconds = 0.0
        """For a listener to add up the time of the scopes within this one."""

    def seconds(self) -> float:
        return perf_counter() - self.began

    def __enter__(self) -> None:
        self.moment = self._tracker._enter(self)
        self.began = perf_counter()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self._tracker._leave(self, error)


class Tracker:
    """The instrument. It patches xDSL, so it belongs in a watched child."""

    def __init__(self, listeners: Sequence[Listener], *, each_pattern: bool = False) -> None:
        """Only with `each_pattern` are patterns scopes, which costs too much to leave on."""
        self._listeners, self._each_pattern = listeners, each_pattern
        self._stopping = contextlib.ExitStack()
        self._begin(0)

    def _begin(self, step: int) -> None:
        self.step, self.moment, self.count = step, 0, 0
        """`count` is of the step's rewrites."""
        self.began = self.tried_at = perf_counter()
        """When the step began, and the latest try."""
        self.scopes: list[Scope] = []
        self.walk: Walk | None = None
        self.op: Operation | None = None
        self.rewriter: PatternRewriter | None = None
        """With `op`, of the latest try of the walk that is under way."""
        self.actor: tuple[Pattern, object] | None = None
        """The pattern that first reported a change in this try."""
        self.raised: tuple[BaseException, Operation] | None = None
        """The latest error that came out of a try, and the op of the innermost one."""
        self._moments: tuple[int, int] | None = None
        self._walk_ended = 0
        self._pauses: Collection[int] = ()
        self._pausing: Listener | None = None
        self.within: tuple[str, ...] = ()
        """The passes that the step's pass has called and that are running."""
        self._is_stopped = self._can_speak = False

    def observe(self, event: events.Event, run: RunView) -> events.Event | None:
        if isinstance(event, events.StepBegan):
            self._begin(event.step)
            for listener in self._listeners:
                listener.step_began(self)
                if listener.pauses:
                    self._pausing, self._pauses = listener, listener.pauses
            rewrites.observe(self, each_pattern=self._each_pattern)
        elif isinstance(event, events.PassEnded):
            rewrites.observe(None)
            self._stopping.close()
            replies = [listener.pass_ended(self) for listener in self._listeners]
            return next(filter(None, replies), None)
        return None

    def place(self) -> Place:
        top = self.scopes[-1] if self.scopes else None
        if top is not None and top.kind == "pattern":
            return Place(self.within, describe_pattern(top.subject.__class__), bool(self.actor))
        if top is not None and top.kind == "post-walk":
            return Place(self.within, post_walk=name_of(top))
        return Place(self.within)

    def in_pass(self, pass_: ModulePass) -> contextlib.AbstractContextManager[object]:
        return self._scope("pass", pass_)

    def after_walk(self, function: object) -> contextlib.AbstractContextManager[object]:
        self.op = None
        return self._scope("post-walk", function)

    def in_pattern(
        self, pattern: RewritePattern, op: Operation, rewriter: PatternRewriter
    ) -> contextlib.AbstractContextManager[object]:
        return self._scope("pattern", pattern)

    @contextlib.contextmanager
    def in_walk(self, walk: Walk) -> Iterator[None]:
        if not self._can_speak:
            # Not before: a handler delays the end of a process that hangs in native code.
            self._can_speak = True
            self._stopping.enter_context(before_stopping(self._on_stop))
        with Scope(self, "walk", walk):
            # A pattern may run a walker of its own.
            outer = self.walk, self.op, self.rewriter, self.actor, self._moments, self.tried_at
            self.walk, self.actor, self._moments = walk, None, None
            try:
                yield
            finally:
                self.walk, self.op, self.rewriter, self.actor, self._moments, self.tried_at = outer
        self._walk_ended = self.moment

    def try_op(self, pattern: RewritePattern, op: Operation, rewriter: PatternRewriter) -> None:
        """This runs for every op of every walk, so it does as little as it can."""
        self.op, self.rewriter, block = op, rewriter, op.parent
        self.tried_at = perf_counter()
        try:
            pattern.match_and_rewrite(op, rewriter)
        except BaseException as error:
            if self.raised is None or self.raised[0] is not error:
                self.raised = error, op
            raise
        if self.actor is not None:
            self._rewrote(op, None if block is None else block.parent_op())

    def acted(self, rewriter: PatternRewriter) -> None:
        if self.actor is None and rewriter is self.rewriter:
            found = innermost_pattern(frames_around(sys._getframe(2)))
            self.actor = found or (Pattern("an unknown pattern", ""), None)

    def _rewrote(self, op: Operation, parent: Operation | None) -> None:
        assert self.actor is not None
        (pattern, instance), seconds = self.actor, perf_counter() - self.tried_at
        moments = self._moments or (self.moment, self.moment)
        self.actor = self._moments = None
        self.count += 1
        symbol = symbol_name(op)
        while symbol is None and parent is not None:
            symbol, parent = symbol_name(parent), parent.parent_op()
        rewrite = Rewrite(self.count, pattern, op_name(op), symbol, self.within, seconds, moments)
        for listener in self._listeners:
            listener.rewrote(self, rewrite, instance)

    def _scope(self, kind: Any, subject: object) -> contextlib.AbstractContextManager[object]:
        # A method that calls `super()` is still the same pass or pattern.
        is_open = bool(self.scopes) and self.scopes[-1].subject is subject
        return contextlib.nullcontext() if is_open else Scope(self, kind, subject)

    def _enter(self, scope: Scope) -> int:
        self._next_moment()
        if scope.kind == "pass" and self.scopes:
            self.within += (name_of(scope),)
        self.scopes.append(scope)
        return self.moment

    def _leave(self, scope: Scope, error: BaseException | None) -> None:
        try:
            for listener in self._listeners:
                listener.left(self, scope)
            if scope.kind == "pattern" and self.actor is not None and self._moments is None:
                self._moments = max(scope.moment, self._walk_ended), self.moment + 1
            if not isinstance(error, StopRun):
                self._next_moment()
        finally:
            self.scopes.pop()
            if scope.kind == "pass" and self.scopes:
                self.within = self.within[:-1]

    def _next_moment(self) -> None:
        if self._is_stopped:  # The pass caught the first one.
            raise StopRun
        self.moment += 1
        if self.moment in self._pauses and self._pausing is not None:
            # A verifier or a printer that the listener calls may itself run a walker.
            rewrites.observe(None)
            try:
                self._pausing.paused(self)
            except StopRun:
                self._is_stopped = True
                raise
            finally:
                rewrites.observe(self, each_pattern=self._each_pattern)

    def _on_stop(self, frame: FrameType | None) -> None:
        for listener in self._listeners:
            listener.stopping(self, frame)


def name_of(scope: Scope) -> str:
    subject = scope.subject
    name = getattr(subject, {"pass": "name", "post-walk": "__name__"}.get(scope.kind, ""), None)
    return name if isinstance(name, str) else type(subject).__name__
