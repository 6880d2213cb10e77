"""Patch xDSL's pattern walker and passes to report to an observer. Only for our own processes.

The patches stay for the rest of the process, and do nothing while there is no observer.
"""

import functools
import os
import threading
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple, Protocol

from xdsl.ir import Operation, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)

from repro.compat.relied_on import what_is_missing
from repro.system.origins import imported_subclasses


class Walk(NamedTuple):
    walker: PatternRewriteWalker
    region: Region

    def waiting_ops(self) -> Collection[Operation] | None:
        """The ops that the walker has still to try, in order. None if this xDSL hides them."""
        return None if what_is_missing() else self.walker._worklist._map


class Observer(Protocol):
    def in_pass(self, pass_: ModulePass) -> AbstractContextManager[object]: ...

    def in_walk(self, walk: Walk) -> AbstractContextManager[object]: ...

    def after_walk(self, function: object) -> AbstractContextManager[object]:
        """Around the walker's `post_walk_func`."""

    def try_op(self, pattern: RewritePattern, op: Operation, rewriter: PatternRewriter) -> None:
        """Called in place of the walker's own pattern, which it must call."""

    def in_pattern(
        self, pattern: RewritePattern, op: Operation, rewriter: PatternRewriter
    ) -> AbstractContextManager[object]:
        """Around every pattern, however deep in others, but only with `each_pattern`."""

    def acted(self, rewriter: PatternRewriter) -> None:
        """A pattern has told `rewriter` of a change."""


class _Current:
    observer: Observer | None = None
    each_pattern = False
    owner = (0, 0)


def observe(observer: Observer | None, *, each_pattern: bool = False) -> None:
    """`observer` follows this thread from now on. Wrapping each pattern slows some passes much."""
    _patch_walker_and_passes()
    if each_pattern:
        _patch_patterns()
    _Current.observer, _Current.each_pattern = observer, each_pattern
    _Current.owner = os.getpid(), threading.get_ident()


def _observer() -> Observer | None:
    """None in a thread or a process that a pass has started."""
    return _Current.observer if _Current.owner == (os.getpid(), threading.get_ident()) else None


class _ActionFlag:
    """Stands in for `has_done_action`. It has no `__get__`, so reading the flag costs no call."""

    def __set__(self, rewriter: PatternRewriter, value: bool) -> None:
        rewriter.__dict__["has_done_action"] = value
        if value and _Current.observer is not None:
            _Current.observer.acted(rewriter)


@functools.cache
def _patch_walker_and_passes() -> None:
    stock_init, stock_walk = PatternRewriter.__init__, PatternRewriteWalker.rewrite_region

    def init(self: PatternRewriter, *args: Any, **kwargs: Any) -> None:
        self.has_done_action = False  # xDSL leaves this to the class's default, which we replace.
        stock_init(self, *args, **kwargs)

    def rewrite_region(self: Any, region: Region) -> bool:
        if (observer := _observer()) is None:
            return stock_walk(self, region)
        pattern, post_walk = self.pattern, self.post_walk_func

        def observed_post_walk(*args: Any) -> Any:
            with observer.after_walk(post_walk):
                return post_walk(*args)

        try:
            self.pattern = SimpleNamespace(
                match_and_rewrite=functools.partial(observer.try_op, pattern)
            )
            self.post_walk_func = post_walk and observed_post_walk
            with observer.in_walk(Walk(self, region)):
                return stock_walk(self, region)
        finally:
            self.pattern, self.post_walk_func = pattern, post_walk

    def observed(apply: Callable[..., Any]) -> Callable[..., Any]:
        def observed_apply(self: ModulePass, *args: Any, **kwargs: Any) -> Any:
            if (observer := _observer()) is None:
                return apply(self, *args, **kwargs)
            with observer.in_pass(self):
                return apply(self, *args, **kwargs)

        return observed_apply

    patched: Any = PatternRewriter
    patched.__init__, patched.has_done_action = init, _ActionFlag()
    PatternRewriteWalker.rewrite_region = rewrite_region  # type: ignore[method-assign]
    _wrap_in_subclasses(ModulePass, "apply", observed)


@functools.cache
def _patch_patterns() -> None:
    def observed(match: Callable[..., Any]) -> Callable[..., Any]:
        def observed_match(self: RewritePattern, *args: Any, **kwargs: Any) -> Any:
            if not _Current.each_pattern or len(args) != 2 or (observer := _observer()) is None:
                return match(self, *args, **kwargs)
            with observer.in_pattern(self, *args):
                return match(self, *args, **kwargs)

        return observed_match

    _wrap_in_subclasses(RewritePattern, "match_and_rewrite", observed)


def _wrap_in_subclasses(
    base: Any, method: str, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]
) -> None:
    """Those that are defined later too: xDSL imports passes and patterns only when needed."""

    def patch(cls: type) -> None:
        owner = next(owner for owner in cls.__mro__ if method in vars(owner))
        function = vars(owner)[method]
        # An inherited method is wrapped already, unless it comes from a plain mixin.
        if isinstance(function, FunctionType) and (owner is cls or base not in owner.__mro__):
            setattr(cls, method, functools.wraps(function)(wrap(function)))

    stock = vars(base).get("__init_subclass__")

    def init_subclass(cls: type, /, **options: Any) -> None:
        (stock.__get__(None, cls) if stock else super(base, cls).__init_subclass__)(**options)
        patch(cls)

    for subclass in imported_subclasses(base):
        patch(subclass)
    base.__init_subclass__ = classmethod(init_subclass)
