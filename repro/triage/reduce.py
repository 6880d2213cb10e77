"""`repro reduce`: shrink a reproducer until nothing more goes."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from xdsl.pattern_rewriter import RewritePattern

from repro.backends.case import Case, Setup
from repro.backends.inner_passes import with_same_failure
from repro.errors import ReproError
from repro.reduce.checks import UsersFunction
from repro.reduce.confirm import import_failing_pass_ahead
from repro.reduce.criteria import (
    Criterion,
    PassesCommand,
    PassesFunction,
    StaysSlow,
    failure_criterion,
)
from repro.reduce.reducer import Reducer, Reduction
from repro.system.files import PathLike, refuse_to_overwrite


def reduce(
    path: PathLike,
    output: PathLike,
    *,
    tool: PathLike | None = None,
    runner: str | None = None,
    test: str | UsersFunction | None = None,
    slower_than: float | None = None,
    as_test: bool = False,
    reductions: Iterable[RewritePattern] = (),
    jobs: int = 1,
    max_time: float | None = None,
    timeout: float | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    on_progress: Callable[[str], None] | None = None,
) -> Reduction:
    """Write the smallest case found to `output`, which always holds the best one so far.

    Ctrl-C ends the search, and the result says so. Raises `ReproError` if the input does not
    reliably reproduce.
    """
    if test is not None and slower_than is not None:
        raise ReproError("give a test or a time to stay slower than, not both")
    if jobs < 1:
        raise ReproError("jobs must be at least 1")
    refuse_to_overwrite(path, output)
    setup = Setup.of(tool, load, trust, driver, runner)
    keeps_failure = test is None and slower_than is None
    whole = case = Case.open(
        path,
        setup,
        timeout,
        needs_pipeline=test is None or as_test,
        will_replay=keeps_failure,
        on_read=partial(import_failing_pass_ahead, setup),
    )
    if keeps_failure:
        began = time.monotonic()
        whole = whole.with_known_failure()
        case = with_same_failure(whole, began + (max_time or math.inf) / 2)
        max_time = max_time and max_time - (time.monotonic() - began)
    criterion: Criterion = failure_criterion(case.file)
    if callable(test):
        criterion = PassesFunction(test)
    elif test is not None:
        criterion = PassesCommand(test)
    elif slower_than is not None:
        criterion = StaysSlow(slower_than)
    reducer = Reducer(case, setup, criterion, output, on_progress)
    try:
        result = reducer.run(list(reductions), jobs=jobs, max_time=max_time, as_test=as_test)
    except ReproError:
        if keeps_failure:
            case.file.warn_of_missing()
        raise
    if case is whole:
        return result
    ops, steps = whole.file.ir.ops or result.ops_before, len(whole.pipeline)
    return replace(result, ops_before=ops, steps_before=steps, _taken_from=case.file.narrowed_from)
