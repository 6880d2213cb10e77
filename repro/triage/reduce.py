"""`repro reduce`: shrink a reproducer until nothing more goes."""

from collections.abc import Callable, Iterable

from xdsl.pattern_rewriter import RewritePattern

from repro.backends.case import Setup
from repro.errors import ReproError
from repro.pipeline.model import Pipeline
from repro.reduce.checks import FunctionPasses, PassesTest, UsersFunction
from repro.reduce.criteria import Oracle, StaysSlow, failure_oracle
from repro.reduce.reducer import Reducer, Reduction
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import (
    NoPipelineError,
    parse_ir_alone,
    parse_reproducer,
)
from repro.system.files import PathLike, refuse_to_overwrite
from repro.system.long_text import LongText
from repro.system.watchdog import reusing_watchdogs


def reduce(
    path: PathLike,
    output: PathLike,
    *,
    tool: PathLike | None = None,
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
    setup = Setup.of(tool, load, trust, driver)
    file = _read(*setup.read_text(path), needs_pipeline=test is None or as_test)
    file.warn_of_gaps()
    oracle: Oracle = failure_oracle(file)
    if callable(test):
        oracle = FunctionPasses(test)
    elif test is not None:
        oracle = PassesTest(test)
    elif slower_than is not None:
        oracle = StaysSlow(slower_than)
    reducer = Reducer(file, setup, oracle, output, timeout)
    reducer.on_progress = on_progress
    with reusing_watchdogs():
        return reducer.run(list(reductions), jobs=jobs, max_time=max_time, as_test=as_test)


def _read(text: LongText, name: str, *, needs_pipeline: bool) -> ReproducerFile:
    try:
        return parse_reproducer(text, name)
    except NoPipelineError:
        if needs_pipeline:
            raise
    return ReproducerFile(parse_ir_alone(text, name), Pipeline(()), format_version=None, name=name)
