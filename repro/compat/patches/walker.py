"""Patch xDSL's pattern walker to report rewrites to an observer. Only for our own processes.

The walker clears its rewriter's `has_done_action` before it tries its patterns on an op, and the
rewriter sets that flag at each change. So watching the flag shows every rewrite, while the pattern
that makes it is still on the stack.

The patches stay for the rest of the process, and do nothing while there is no observer.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from threading import get_ident
from time import perf_counter
from typing import Any, Protocol

from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from repro.compat.frames import UNKNOWN_ACTOR, Actor, running_pattern
from repro.compat.patches.apply_hook import Around, Method, Patch, follow_passes
from repro.compat.relied_on import what_is_missing


class Walk:
    """One call of a walker's `rewrite_region`, and the state of its current try.

    A try is the walker's work on one op.
    """

    def __init__(
        self, walker: PatternRewriteWalker, region: Region, observer: "WalkObserver"
    ) -> None:
        self.region, self._walker, self._observer = region, walker, observer
        self.rewriter: PatternRewriter | None = None
        """None before the first try, and while the post-walk function runs."""
        self.tried_at = 0.0
        self.actor: Actor | None = None
        """The pattern that first reported a change in this try."""
        self.block: Block | None = None
        """The block of the op at that first change. It is set only with `each_pattern`."""

    @property
    def op(self) -> Operation | None:
        """The op that is being tried. The name of xDSL's field for it differs between releases."""
        fields = vars(self.rewriter) if self.rewriter else {}
        return fields.get("_current_operation") or fields.get("current_operation")

    def waiting_ops(self) -> Collection[Operation] | None:
        """The ops that the walker has still to try, in order. None if this xDSL hides them."""
        return None if what_is_missing() else self._walker._worklist._map

    def _end_try(self) -> None:
        if self.actor is not None:
            self._observer.rewrote(self)
        self.actor = self.rewriter = None


class WalkObserver(Protocol):
    """Is told of passes, walks and rewrites. Each context manager is entered around the call."""

    def in_pass(
        self, pass_: ModulePass, arguments: tuple[Any, ...]
    ) -> AbstractContextManager[object]: ...

    def in_walk(self, walk: Walk) -> AbstractContextManager[object]: ...

    def after_walk(self, function: object) -> AbstractContextManager[object]:
        """Around the walker's `post_walk_func`."""

    def in_pattern(self, pattern: RewritePattern) -> AbstractContextManager[object]:
        """Around each pattern, even one that another calls. Used only with `each_pattern`."""

    def rewrote(self, walk: Walk) -> None:
        """The walker has finished with one op, and the pattern `walk.actor` changed the IR."""


_observer: WalkObserver | None = None
_each_pattern = False
_thread = 0
_walk: Walk | None = None
"""The innermost walk that is under way."""


def observe(
    observer: WalkObserver | None, *, walks: bool = False, each_pattern: bool = False
) -> None:
    """Report this thread's work to `observer` from now on, or to nobody if it is None.

    Passes are always reported, and with `walks` also rewrites. `each_pattern` wraps every pattern
    too, which makes some passes much slower.
    """
    global _observer, _each_pattern, _thread, _walk
    _patch_passes()
    if walks:
        _patch_walker()
    if each_pattern:
        _patch_patterns()
    _observer, _each_pattern, _thread, _walk = observer, each_pattern, get_ident(), None


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Report nothing for a while, so that the observer may itself run a walker."""
    global _observer, _walk
    observer, walk, _observer, _walk = _observer, _walk, None, None
    try:
        yield
    finally:
        _observer, _walk = observer, walk


class _ActionFlag:
    """Replaces `has_done_action`. It has no `__get__`, so reading the flag costs no call."""

    def __set__(self, rewriter: PatternRewriter, value: bool) -> None:
        """This runs for every op of every walk, so it does as little as it can."""
        rewriter.__dict__["has_done_action"] = value
        if (walk := _walk) is None:
            return
        if value:
            if walk.actor is None and rewriter is walk.rewriter:
                walk.actor = running_pattern(sys._getframe(1)) or UNKNOWN_ACTOR
                if _each_pattern and (op := walk.op) is not None:
                    walk.block = op.parent
            return
        if walk.actor is not None or rewriter is not walk.rewriter:
            if get_ident() != _thread:
                return
            if walk.actor is not None:
                walk._observer.rewrote(walk)
            walk.actor, walk.rewriter = None, rewriter
        walk.tried_at = perf_counter()


@functools.cache
def _patch_passes() -> None:
    def in_pass(pass_: ModulePass, arguments: tuple[Any, ...]) -> Around:
        if _observer is None or get_ident() != _thread:
            return None
        return _observer.in_pass(pass_, arguments)

    follow_passes(in_pass)
    os.register_at_fork(after_in_child=lambda: observe(None))


@functools.cache
def _patch_walker() -> None:
    stock_init, stock_walk = PatternRewriter.__init__, PatternRewriteWalker.rewrite_region

    def init(self: PatternRewriter, *args: Any, **kwargs: Any) -> None:
        vars(self)["has_done_action"] = False  # xDSL relies on a class default, which we replace.
        stock_init(self, *args, **kwargs)

    def rewrite_region(self: Any, region: Region) -> bool:
        global _walk
        if (observer := _observer) is None or get_ident() != _thread:
            return stock_walk(self, region)
        outer, walk, post_walk = _walk, Walk(self, region, observer), self.post_walk_func

        def observed_post_walk(*args: Any) -> Any:
            walk._end_try()
            with observer.after_walk(post_walk):
                return post_walk(*args)

        with observer.in_walk(walk):
            _walk, self.post_walk_func = walk, post_walk and observed_post_walk
            try:
                has_changed = stock_walk(self, region)
                walk._end_try()
                return has_changed
            finally:
                _walk, self.post_walk_func = outer, post_walk

    rewriter_class: Any = PatternRewriter
    # On a release whose flag is not a plain field, passes run as they are and show no rewrites.
    if getattr(rewriter_class, "has_done_action", None) is False:
        rewriter_class.__init__, rewriter_class.has_done_action = init, _ActionFlag()
        PatternRewriteWalker.rewrite_region = rewrite_region  # type: ignore[method-assign]


@functools.cache
def _patch_patterns() -> None:
    def observed(match: Method) -> Method:
        def observed_match(self: RewritePattern, *args: Any, **kwargs: Any) -> Any:
            if _observer is None or not _each_pattern or get_ident() != _thread:
                return match(self, *args, **kwargs)
            with _observer.in_pattern(self):
                return match(self, *args, **kwargs)

        return observed_match

    Patch(observed).wrap_in_subclasses(RewritePattern, "match_and_rewrite")
