"""Follow the passes that a step's pass calls. This patches xDSL, so it is for watched children."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from repro.compat.patches import apply_hook
from repro.ir.symbols import ancestors, op_name
from repro.ir.text.model import IRText, KnownTexts
from repro.pipeline.anchors import matches
from repro.pipeline.describe import describe
from repro.pipeline.model import Pipeline, Step
from repro.pipeline.options import pass_name
from repro.pipeline.project.running import project_of
from repro.reproducer.failure.diagnose import diagnose_exception
from repro.reproducer.failure.inner_passes import is_a_pass
from repro.run.recording import ModuleSnapshot
from repro.system.guard import Guard

KeptIR = Literal["none", "own", "whole"]
"""The IR to keep of each call: none, the module that it is given, or if possible the run's."""

_MOST_WITH_IR = 500


@dataclass(frozen=True)
class InnerPass:
    """One call of a pass by another pass."""

    number: int
    """The calls of a run are numbered as they begin."""
    step: int
    way: tuple[str, ...]
    """The names of the passes from the one that the step's pass called down to this one."""
    alone: Step | None = None
    """The step that makes the same call on `before`."""
    before: IRText | None = None
    is_whole: bool = False
    """Whether `before` is all of the run's IR, and not a part of it or a scratch module."""
    seconds: float | None = None
    """With the passes that it called. None if the process died in it."""
    has_returned: bool = False
    after: IRText | None = None
    """None unless it returned, and had changed the IR."""
    signature: str | None = None
    """Of the error that it raised, as a run of this pass alone would record it."""


class InnerPassReporter:
    """Reports each `InnerPass` as it begins, as the process may die in it, and again as it ends."""

    def __init__(
        self,
        ctx: Context,
        pipeline: Pipeline,
        kept: KeptIR,
        report: Callable[[InnerPass], None],
        off_the_clock: Callable[[], AbstractContextManager[object]],
    ) -> None:
        """Follows this thread from now on. `pipeline` holds the very passes that will be run."""
        self._ctx, self._pipeline, self._kept = ctx, pipeline, kept
        self._report, self._off_the_clock = report, off_the_clock
        self._thread, self._count = threading.get_ident(), 0
        self._step = 0
        self._root: ModuleOp | None = None
        self._running: list[ModulePass] = []
        self._known_texts = KnownTexts()
        self._latest: ModuleSnapshot | None = None
        apply_hook.install(self._observe)

    def _observe(self, applied: Any, arguments: tuple[Any, ...]) -> apply_hook.Around:
        module = next((each for each in arguments if isinstance(each, ModuleOp)), None)
        if module is None or threading.get_ident() != self._thread or not is_a_pass(applied):
            return None
        if self._running:
            # A pass that calls `super().apply` is still the same pass.
            return None if applied is self._running[-1] else self._inner(applied, module)
        for index, step in enumerate(self._pipeline.steps):
            if step.pass_ is not None and step.pass_ is applied:
                self._step, self._root = index, None if step.anchor else module
                return self._inside(applied)
        return None

    @contextlib.contextmanager
    def _inside(self, pass_: ModulePass) -> Iterator[None]:
        self._running.append(pass_)
        try:
            yield
        finally:
            self._running.pop()

    @contextlib.contextmanager
    def _inner(self, pass_: ModulePass, module: ModuleOp) -> Iterator[None]:
        self._count += 1
        way = tuple(pass_name(type(each)) for each in (*self._running[1:], pass_))
        call = InnerPass(self._count, self._step, way)
        if self._kept != "none" and self._count <= _MOST_WITH_IR:
            module, anchor = self._as_anchored(module)
            alone, is_whole = replace(describe(pass_, anchor), pass_=None), module is self._root
            call = replace(call, alone=alone, before=self._text(module), is_whole=is_whole)
        self._report(call)
        began = perf_counter()
        try:
            with self._inside(pass_):
                yield
            call = replace(call, has_returned=True)
        except BaseException as error:
            if call.before is not None:
                with self._off_the_clock(), Guard("diagnose an inner pass's error"):
                    found, _ = diagnose_exception(error, "exception", 0, way[-1], pass_, module)
                    call = replace(call, signature=found.failure.signature)
            raise
        finally:
            call = replace(call, seconds=perf_counter() - began)
            if call.has_returned and call.before is not None:
                after = self._text(module)
                call = replace(call, after=None if after is call.before else after)
            self._report(call)

    def _as_anchored(self, module: ModuleOp) -> tuple[ModuleOp, tuple[str, ...]]:
        """The IR to keep, and the anchor that picks just `module` from that."""
        path = [module, *ancestors(module)][::-1]
        if self._kept == "whole" and self._root is not None and path[0] is self._root:
            anchor = tuple(map(op_name, path[1:]))
            if matches(anchor, self._root) == [module]:
                return self._root, anchor
        return module, ()

    def _text(self, module: ModuleOp) -> IRText | None:
        """The same object for as long as the IR is unchanged."""
        with self._off_the_clock(), Guard("write an inner pass's IR"):
            now = ModuleSnapshot(self._ctx, module, project_of(self._ctx), self._known_texts)
            if self._latest is None or not now.same_as(self._latest):
                self._latest = now
            return self._latest.ir()
        return None
