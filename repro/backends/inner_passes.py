"""Go inside a pass that runs other passes: find those, and make a case of one of them alone.

An inner pass may depend on more than its options and its IR. So its case is used only after a run
has shown that it gives the same failure or the same output, and otherwise the user is told.
"""

import contextlib
import logging
import math
import re
from collections.abc import Callable
from dataclasses import replace

from repro.backends.attempt import Attempt, Trial
from repro.backends.backend import EditableIR
from repro.backends.case import Case
from repro.backends.replay import compare
from repro.display import labelled, one_line, shorten
from repro.errors import ReproError
from repro.pipeline.model import Pipeline
from repro.reproducer.assembly import assemble
from repro.reproducer.failure.model import Failure, cause_of, way_through
from repro.run.inner_passes import InnerPass, KeptIR
from repro.run.record import Record

_log = logging.getLogger("repro")

_FRAME = re.compile(r'^  File ".*', re.MULTILINE)
_FOUND_AFTERWARDS = ("verify", "miscompile")
"""The kinds of failure that show only once the pass has returned."""


def follow_stages(case: Case, load: Callable[[], EditableIR], kept: KeptIR) -> Attempt[object]:
    """Run the steps in a child, without verifying. `inner_passes_of` reads what it reported."""

    def go_through() -> Record | None:
        case.backend.inspector.report_inner_passes(case.pipeline, kept)
        records = [stage.record for stage in case.stages(load(), verify=False)]
        return records[-1] if records else None

    return case.attempt(go_through)


def changing_inner_passes(case: Case) -> list[InnerPass]:
    """The calls that changed the IR, and the first whose IR was not kept, to warn of it."""
    if not case.backend.inspector.sees_inner_passes:
        return []
    calls = inner_passes_of(follow_stages(case, case.load_here, "whole"))
    lost = [call for call in calls if call.before is None]
    return [call for call in calls if call.after is not None] + lost[:1]


def inner_passes_of(followed: Attempt[object]) -> list[InnerPass]:
    """In the order in which they ended, so each comes before the pass that called it."""
    reports = followed.reported(InnerPass)
    ended = {call.number: call for call in reports if call.seconds is not None}
    return [*ended.values(), *(call for call in reversed(reports) if call.number not in ended)]


def with_same_output(case: Case, call: InnerPass) -> Case | None:
    """The case of a pass that changed the IR. None also if its input or output is not valid."""

    def run(alone: Case) -> str | None:
        ir, verifies = alone.load_here(), case.file.verify_each
        was_valid = not verifies or ir.verifies()
        output = ir.output_of(alone.pipeline)
        if output is None or call.after is None or output.text != call.after.text:
            raise ReproError("alone it does not give the same IR")
        return None if was_valid and (not verifies or ir.verifies()) else "invalid"

    try:
        alone = _alone(case, call, case.file.failure if case.file.is_miscompile else None)
        tried = alone.attempt(lambda: run(alone))
        if tried.record is not None:
            raise ReproError("alone it does not end well")
    except ReproError as error:
        _say_why_not(case, call, error)
        return None
    return None if tried.value else alone


def with_same_failure(case: Case, give_up_at: float = math.inf) -> Case:
    """The case of the innermost pass that alone fails as `case` does, or else `case` itself."""

    def attempt(tried: Case, function: Callable[[], Record]) -> Attempt[Record]:
        return Trial(function, tried.timeout).wait(give_up_at)

    def follow() -> Record:
        case.backend.inspector.report_inner_passes(case.pipeline, "own")
        return case.replay_here()

    def checked(call: InnerPass, failure: Failure) -> Case | None:
        alone = _alone(case, call, failure)
        now = attempt(alone, alone.replay_here).checked().failure
        if now and now.kind == "input" and failure.kind not in _FOUND_AFTERWARDS:
            # Nothing verifies the IR between inner passes, so it need not be valid there.
            alone = alone.with_file(replace(alone.file, verify_each=False))
            now = attempt(alone, alone.replay_here).checked().failure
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

    if not case.backend.inspector.sees_inner_passes or not _may_be_inside(case.file.failure):
        return case
    with contextlib.suppress(TimeoutError):
        followed = attempt(case, follow)
        if (failure := followed.failure) is None or compare(case.file, failure).verdict != "same":
            return case
        # If the file records no failure and the next run succeeds, the reducer would say that the
        # input never fails, although this run did.
        is_news = case.file.failure is None and failure.kind != "timeout"
        if is_news and attempt(case, case.replay_here).checked().failure is None:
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
