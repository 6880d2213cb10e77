"""`repro bisect`: find the first step, and then the rewrite, after which the IR is bad."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from repro.backends.attempt import attempt
from repro.backends.backend import Check, EditableIR, first_change
from repro.backends.case import Case, Setup
from repro.backends.inner_passes import InnerPass, changing_inner_passes, with_same_output
from repro.backends.watcher import deadline
from repro.display import ShownAsMessage, labelled, one_line
from repro.errors import ReproError
from repro.reduce.checks import UsersFunction, users_check
from repro.reproducer.failure.model import Failure, way_through
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_reproducer
from repro.run.blame import Blame
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.files import PathLike, refuse_to_overwrite, write_output

_log = logging.getLogger("repro")


@dataclass(frozen=True, kw_only=True, repr=False)
class Bisection(ShownAsMessage):
    step: int
    """The index of the step in the pipeline, from 0."""
    pass_name: str
    check_result: str
    """How the check ended after that step."""
    path: Path
    blame: Blame | None = None
    """The rewrite within the step, or what else there made the check fail."""
    failure: Failure | None = None
    """With no check: the miscompile."""
    inner_passes: tuple[str, ...] = ()
    """If that pass runs others: the way down to the guilty one, which the reproducer then holds."""

    def __str__(self) -> str:
        rows = [("check", self.check_result), *(self.blame.rows() if self.blame else ())]
        rows.append(("reproducer", one_line(str(self.path))))
        *outer, innermost = self.pass_name, *self.inner_passes
        where = f"after step {self.step + 1}, pass '{innermost}'"
        if outer:
            where = f"in step {self.step + 1}, after pass '{innermost}' within {way_through(outer)}"
        title = f"the check first fails {where}"
        if self.failure and (miscompile := self.failure.miscompile):
            title = one_line(f"the result of {miscompile.function} first differs {where}")
            rows[:1] = miscompile.rows()
        return f"{title}\n{labelled(rows)}"


class Culprit(NamedTuple):
    """The step after which the IR is bad."""

    record: Record
    """Of the run up to that step. It has a failure only for a miscompile."""
    local: ReproducerFile
    objection: str


class _BadInputError(ReproError):
    """The check fails before any pass has run."""


class _NotFoundError(ReproError):
    """The IR was good after each step that ended. `step` is the one that failed, if any did."""

    def __init__(self, message: str, step: int | None = None) -> None:
        super().__init__(message)
        self.step = step


def bisect(
    path: PathLike,
    output: PathLike,
    *,
    check: str | UsersFunction | None = None,
    tool: PathLike | None = None,
    runner: str | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Bisection:
    """Write the local reproducer of the first step after which `check` fails.

    With no `check`, it is the first that changes what a function does.
    Raises `ReproError` if there is no such step.
    """
    refuse_to_overwrite(path, output)
    case = Case.open(path, Setup.of(tool, load, trust, driver, runner), timeout)
    find = find_miscompile if check is None else partial(_find_objection, check=users_check(check))
    (record, local, objection), call = _innermost(case, find)
    write_output(format_reproducer(local), output)
    step = call.step if call else record.step
    assert step is not None
    return Bisection(
        step=step,
        pass_name=case.pipeline.steps[step].name,
        inner_passes=call.way if call else (),
        check_result=objection,
        path=Path(output),
        blame=record.blame,
        failure=record.failure,
    )


def _innermost(case: Case, find: Callable[[Case], Culprit]) -> tuple[Culprit, InnerPass | None]:
    """Call `find` on the case, and then on each pass that its steps call, up to the guilty step."""
    outer: Culprit | _NotFoundError
    try:
        outer = find(case)
        last = outer.record.step
    except _NotFoundError as error:
        outer, last = error, error.step
    searched = case if last is None else case.first_steps(last + 1)
    if isinstance(outer, Culprit) and outer.record.failure:
        # The inner passes are tried on the function and the input that showed the miscompile.
        searched = replace(searched, file=replace(case.file, failure=outer.record.failure))
    for call in changing_inner_passes(searched):
        # A scratch module may be thrown away, so it counts only in a step that is known to be bad.
        if (call.is_whole or call.step == last) and (alone := with_same_output(searched, call)):
            with contextlib.suppress(_NotFoundError, _BadInputError):
                culprit = find(alone)
                if call.step != last:
                    _log.warning(
                        "the IR is good again by the end of step %d, so this may be harmless%s",
                        call.step + 1,
                        "" if last is None else f"; the first step that ends badly is {last + 1}",
                    )
                local = replace(culprit.local, narrowed_from=alone.file.narrowed_from)
                return culprit._replace(local=local), call
    if isinstance(outer, _NotFoundError):
        raise outer
    return outer, None


def _find_objection(case: Case, check: Check) -> Culprit:
    def timed_check(ir: EditableIR) -> str | None:
        with deadline("the check had ended", case.asked_timeout or math.inf):
            return check(ir)

    def first_objection() -> Culprit | Record:
        ir = case.load_here()
        if objection := timed_check(ir):
            raise _BadInputError(
                f"the check already fails on the input, before any pass ({objection})"
            )
        # Every step is checked, as a later pass may well hide the damage again.
        for stage in case.stages(ir):
            if stage.failure is not None:
                return stage.record
            if stage.changed and (objection := timed_check(ir)):
                local = ir.reproducer(stage.record, stage.before(), local=True)
                return Culprit(stage.record, local, objection)
        raise _NotFoundError("the check exits with 0 after every step, so there is nothing to find")

    culprit = _search(case, first_objection, "the check held until")
    return _with_rewrite(case, culprit, timed_check)


def find_miscompile(case: Case) -> Culprit:
    """The first step that changes what a function does. Raises `ReproError` if none does."""
    results = case.backend.results(case.file, case.pipeline, case.timeout)

    def compare(ir: EditableIR, steps_done: int) -> None:
        with deadline("the results had been compared", case.asked_timeout or math.inf):
            results.compare(ir, steps_done)

    def search() -> Culprit | Record:
        ir = case.load_here()
        if (stage := first_change(ir, case.stages(ir), case.pipeline, compare)) is None:
            raise _NotFoundError(
                f"no step changes a result; --check finds other faults\n{results.coverage()}"
            )
        if stage.failure is None or stage.failure.miscompile is None:
            return stage.record
        local = ir.reproducer(stage.record, stage.before(), local=True)
        return Culprit(stage.record, local, stage.failure.message)

    culprit = _search(case, search, "no result had changed when")
    if culprit.record.steps_blamed > 1:
        return culprit
    return _with_rewrite(case, culprit, results.check_for(culprit.local))


def _search(case: Case, function: Callable[[], Culprit | Record], until: str) -> Culprit:
    """`function` returns the record of a run that fails first, which is then an error."""
    searched = attempt(function, _time_limit(case)).checked()
    if isinstance(searched.value, Culprit):
        return searched.value
    assert searched.record is not None
    raise _NotFoundError(f"{until} {failure_message(searched.record)}", searched.record.step)


def _with_rewrite(case: Case, culprit: Culprit, check: Check) -> Culprit:
    step = culprit.record.step
    assert step is not None
    blame = case.probe(step, lambda probe: probe.find_rewrite(check), _time_limit(case))
    return culprit._replace(record=replace(culprit.record, blame=blame))


def _time_limit(case: Case) -> float | None:
    """There is none by default, as the passes are not expected to hang."""
    return case.asked_timeout or case.file.timeout
