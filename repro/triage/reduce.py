"""`repro reduce`: shrink a reproducer until nothing more goes."""

from collections.abc import Callable, Iterable

from xdsl.pattern_rewriter import RewritePattern

from repro.backends.case import Case, Setup
from repro.errors import ReproError
from repro.reduce.checks import UsersFunction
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
    case = Case.open(path, setup, timeout, needs_pipeline=test is None or as_test)
    criterion: Criterion = failure_criterion(case.file)
    if callable(test):
        criterion = PassesFunction(test)
    elif test is not None:
        criterion = PassesCommand(test)
    elif slower_than is not None:
        criterion = StaysSlow(slower_than)
    reducer = Reducer(case, setup, criterion, output, on_progress)
    return reducer.run(list(reductions), jobs=jobs, max_time=max_time, as_test=as_test)
