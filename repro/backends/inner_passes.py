"""Go inside a pass that runs other passes: find those, and make a case of one of them alone.

An inner pass may depend on more than its options and its IR. So its case is used only after a run
has shown that it gives the same failure or the same output, and otherwise the user is told.
"""

import contextlib
import logging
import math
import re
from dataclasses import dataclass, replace
from typing import Literal

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Attempt, Trial
from repro.backends.case import Case
from repro.backends.replay import compare
from repro.backends.watcher import deadline
from repro.display import labelled, one_line, shorten
from repro.errors import ReproError
from repro.ir.symbols import ancestors, op_name
from repro.ir.text.model import IRText, KnownTexts
from repro.pipeline.anchors import matches
from repro.pipeline.describe import describe
from repro.pipeline.model import Pipeline, Step
from repro.pipeline.project.running import project_of
from repro.reproducer.assembly import assemble
from repro.reproducer.failure.diagnose import diagnose_exception
from repro.reproducer.failure.model import Failure, cause_of, way_through
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot
from repro.run.rewrites.tracker import Listener, Scope, Tracker
from repro.system.guard import Guard

_log = logging.getLogger("repro")

_FRAME = re.compile(r'^  File ".*', re.MULTILINE)
_FOUND_AFTERWARDS = ("verify", "miscompile")
"""The kinds of failure that show only once the pass has returned."""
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


class InnerPassLog(Listener):
    """Reports each `InnerPass` as it begins, as the process may die in it, and again as it ends."""

    needs = "passes"

    def __init__(self, pipeline: Pipeline, kept: Literal["none", "own", "whole"]) -> None:
        """The IR `kept` of a call: none, the module that it is given, or if possible the run's."""
        self._pipeline, self._kept, self._count = pipeline, kept, 0
        self._running: dict[Scope, tuple[InnerPass, ModuleOp | None]] = {}
        self._known_texts = KnownTexts()
        self._latest: ModuleSnapshot | None = None

    def entered(self, tracker: Tracker, scope: Scope) -> None:
        step, outermost = self._pipeline.steps[tracker.step], tracker.scopes[0]
        if scope.kind != "pass" or scope is outermost or outermost.subject is not step.pass_:
            return
        self._count += 1
        call, module = InnerPass(self._count, tracker.step, tracker.within()), None
        if self._kept != "none" and self._count <= _MOST_WITH_IR:
            module = next((each for each in scope.arguments if isinstance(each, ModuleOp)), None)
        if module is not None:
            self._ctx, given_to_step = outermost.arguments
            root = None if step.anchor else given_to_step
            module, anchor = _as_anchored(module, root if self._kept == "whole" else None)
            alone = replace(describe(scope.subject, anchor), pass_=None)
            call = replace(call, alone=alone, before=self._text(module), is_whole=module is root)
        self._running[scope] = call, module
        tracker.report(call)

    def left(self, tracker: Tracker, scope: Scope, error: BaseException | None) -> None:
        if scope not in self._running:
            return
        call, module = self._running.pop(scope)
        call = replace(call, seconds=scope.seconds(), has_returned=error is None)
        if module is not None and call.before is not None:
            if error is not None:
                with _off_the_clock(), Guard("diagnose an inner pass's error"):
                    name, pass_ = call.way[-1], scope.subject
                    found, _ = diagnose_exception(error, "exception", 0, name, pass_, module)
                    call = replace(call, signature=found.failure.signature)
            elif (after := self._text(module)) is not call.before:
                call = replace(call, after=after)
        tracker.report(call)

    def _text(self, module: ModuleOp) -> IRText | None:
        """The same object for as long as the IR is unchanged."""
        with _off_the_clock(), Guard("write an inner pass's IR"):
            now = ModuleSnapshot(self._ctx, module, project_of(self._ctx), self._known_texts)
            if self._latest is None or not now.same_as(self._latest):
                self._latest = now
            return self._latest.ir()
        return None


def _off_the_clock() -> contextlib.AbstractContextManager[None]:
    return deadline("the IR of an inner pass had been written", math.inf)


def _as_anchored(module: ModuleOp, root: ModuleOp | None) -> tuple[ModuleOp, tuple[str, ...]]:
    """`root` and the anchor that picks just `module` from it, or else `module` and no anchor."""
    path = [module, *ancestors(module)][::-1]
    anchor = tuple(map(op_name, path[1:]))
    if root is not None and path[0] is root and matches(anchor, root) == [module]:
        return root, anchor
    return module, ()


def changing_inner_passes(case: Case) -> list[InnerPass]:
    """The calls that changed the IR, and the first whose IR was not kept, to warn of it."""
    if not case.backend.has_python_passes:
        return []
    calls = inner_passes_of(case.survey(None, InnerPassLog(case.pipeline, "whole"), verify=False))
    lost = [call for call in calls if call.before is None]
    return [call for call in calls if call.after is not None] + lost[:1]


def inner_passes_of(followed: Attempt[object]) -> list[InnerPass]:
    """In the order in which they ended, so each comes before the pass that called it."""
    reports = followed.reported(InnerPass)
    ended = {call.number: call for call in reports if call.seconds is not None}
    return [*ended.values(), *(call for call in reversed(reports) if call.number not in ended)]


def with_same_output(case: Case, call: InnerPass) -> Case | None:
    """The case of a pass that changed the IR. None also if its input or output is not valid."""

    def stays_valid(alone: Case) -> bool:
        ir, verifies = alone.load_here(), case.file.verify_each
        was_valid = not verifies or ir.verifies()
        output = ir.output_of(alone.pipeline)
        if output is None or call.after is None or output.text != call.after.text:
            raise ReproError("alone it does not give the same IR")
        return was_valid and (not verifies or ir.verifies())

    try:
        alone = _alone(case, call, case.file.failure if case.file.is_miscompile else None)
        tried = alone.attempt(lambda: stays_valid(alone))
        if tried.record is not None:
            raise ReproError("alone it does not end well")
    except ReproError as error:
        _say_why_not(case, call, error)
        return None
    return alone if tried.value else None


def with_same_failure(case: Case, give_up_at: float = math.inf) -> Case:
    """The case of the innermost pass that alone fails as `case` does, or else `case` itself."""

    def replay(tried: Case, *listeners: Listener) -> Attempt[Record]:
        return Trial(lambda: tried.replay_here(*listeners), tried.timeout).wait(give_up_at)

    def checked(call: InnerPass, failure: Failure) -> Case | None:
        alone = _alone(case, call, failure)
        now = replay(alone).checked().failure
        if now and now.kind == "input" and failure.kind not in _FOUND_AFTERWARDS:
            # Nothing verifies the IR between inner passes, so it need not be valid there.
            alone = alone.with_file(replace(alone.file, verify_each=False))
            now = replay(alone).checked().failure
        if now is not None and _is_same_inside(failure, call, now):
            if now.miscompile is None and cause_of(now) != cause_of(failure):
                rows = [("in the step", cause_of(failure)), ("alone", cause_of(now))]
                both = labelled([(label, shorten(cause, lines=4)) for label, cause in rows])
                _log.warning("the cause is not word for word that of the whole step:\n%s", both)
            return alone.with_file(replace(alone.file, failure=now))
        # Of the passes that returned, all but one are expected to be innocent.
        if not call.has_returned:
            ending = f"fails with {shorten(cause_of(now), lines=1)}" if now else "succeeds"
            raise ReproError(f"alone it {ending}")
        return None

    if not case.backend.has_python_passes or not _may_be_inside(case.file.failure):
        return case
    with contextlib.suppress(TimeoutError):
        followed = replay(case, InnerPassLog(case.pipeline, "own"))
        if (failure := followed.failure) is None or compare(case.file, failure).verdict != "same":
            return case
        # If the file records no failure and the next run succeeds, the reducer would say that the
        # input never fails, although this run did.
        is_news = case.file.failure is None and failure.kind != "timeout"
        if is_news and replay(case).checked().failure is None:
            raise ReproError(
                "the input does not reproduce reliably, so it cannot be reduced: it failed with "
                f"{shorten(cause_of(failure), lines=1)} at first, but on a later run it succeeded"
            )
        for call in _suspects(inner_passes_of(followed), failure):
            try:
                if alone := checked(call, failure):
                    return alone
            except ReproError as error:
                _say_why_not(case, call, error)
    return case


def _may_be_inside(failure: Failure | None) -> bool:
    """Saves a run where the traceback has only one pass. Older files name no inner passes."""
    if failure is None or failure.inner_passes or not failure.traceback:
        return True
    applies = [frame for frame in _FRAME.findall(failure.traceback) if frame.endswith("apply")]
    return failure.kind in _FOUND_AFTERWARDS or len(applies) > 1


def _suspects(calls: list[InnerPass], failure: Failure) -> list[InnerPass]:
    """The calls that may be behind `failure`, each before the pass that called it."""
    calls = [call for call in calls if call.step == failure.step]
    if failure.kind in _FOUND_AFTERWARDS:
        return [call for call in calls if call.after is not None]
    if failure.kind != "exception":
        return [call for call in calls if call.seconds is None]
    # A pass may catch an inner pass's error and go on. So only the passes that the final error came
    # out of count, and of each only the last call that raised.
    last = {call.way: call for call in calls if not call.has_returned}
    named = [call for way, call in last.items() if way[-1] in failure.inner_passes]
    return sorted(named, key=lambda call: (-len(call.way), -call.number))


def _is_same_inside(outer: Failure, call: InnerPass, alone: Failure) -> bool:
    """The signature of `outer` holds the step's name, and may hold the frames of its pass."""
    if outer.kind == "exception":
        return alone.signature == call.signature
    if outer.miscompile and alone.miscompile:
        return outer.miscompile.function == alone.miscompile.function
    if outer.kind == "verify":
        return outer.signature.partition(":verify:")[2] == alone.signature.partition(":verify:")[2]
    is_at_same_line = _FRAME.findall(outer.traceback)[-1:] == _FRAME.findall(alone.traceback)[-1:]
    return outer.type == alone.type and (is_at_same_line or outer.kind == "timeout")


def _alone(case: Case, call: InnerPass, failure: Failure | None) -> Case:
    """The pass is built again as a stored one, so it needs the same trust as any step."""
    if call.alone is None or call.before is None:
        raise ReproError("its IR was not kept")
    pipeline = Pipeline((call.alone,), is_stored=True)
    file = replace(
        assemble(call.before, pipeline, verify_each=case.file.verify_each),
        failure=failure and replace(failure, step=0, pass_name=call.alone.name, inner_passes=()),
        timeout=case.file.timeout,
        step_seconds=list(case.file.step_seconds[call.step : call.step + 1]),
        narrowed_from=f"{_callers(case, call)}, step {call.step + 1} of {len(case.pipeline)}",
        name=case.file.name,
    )
    return case.with_file(file)


def _callers(case: Case, call: InnerPass) -> str:
    return way_through((case.pipeline.steps[call.step].name, *call.way[:-1]))


def _say_why_not(case: Case, call: InnerPass, error: ReproError) -> None:
    _log.warning(
        "%s",
        one_line(f"cannot take the pass '{call.way[-1]}' out of {_callers(case, call)}: {error}"),
        extra={"flags": getattr(error, "flags", [])},
    )
