"""`repro reduce`: shrink a reproducer until nothing more goes."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Literal

from xdsl.pattern_rewriter import RewritePattern

from repro.display import plural
from repro.errors import ReproError
from repro.ir.symbols import count_ops
from repro.pipeline.model import Pipeline
from repro.reproducer.destination import path_of
from repro.reproducer.failure import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import (
    NoPipelineError,
    decode,
    parse_ir_alone,
    parse_reproducer,
    read_bytes,
)
from repro.storage.atomic import is_special
from repro.triage.backend import Setup
from repro.triage.confirming import Confirmer
from repro.triage.criteria import Criterion, PassesTest, SameFailure, StaysSlow, file_text
from repro.triage.files import PathLike, refuse_to_overwrite, write_output
from repro.triage.presenting import present
from repro.triage.reduction.schedule import all_reductions
from repro.triage.replaying import default_timeout
from repro.triage.search import Search

_REPEATS = range(2, 6)
"""Runs that check the input's reliability: the least, and more while they are quick."""
_QUICK_SECONDS = 0.15
_LEAST_CANDIDATE_SECONDS = 2.0
_LEAST_HANG_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class Reduction:
    path: Path
    ops_before: int
    ops: int
    steps_before: int
    pipeline: Pipeline
    failure: Failure | None
    tries: int
    stopped: Literal["interrupt", "max-time"] | None
    """None if nothing more would go."""


def reduce(
    path: PathLike,
    output: PathLike,
    *,
    tool: PathLike | None = None,
    test: str | None = None,
    slower_than: float | None = None,
    as_test: bool = False,
    reductions: Iterable[RewritePattern] = (),
    jobs: int = 1,
    max_time: float | None = None,
    timeout: float | None = None,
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
    file = _read(path, needs_pipeline=test is None or as_test)
    file.warn_of_gaps()
    criterion: Criterion = SameFailure()
    if test is not None:
        criterion = PassesTest(test)
    elif slower_than is not None:
        criterion = StaysSlow(slower_than)
    reducer = Reducer(file, Setup.of(tool, load, trust), criterion, output, timeout)
    reducer.on_progress = on_progress
    return reducer.run(list(reductions), jobs=jobs, max_time=max_time, as_test=as_test)


def _read(path: PathLike, *, needs_pipeline: bool) -> ReproducerFile:
    data, name = read_bytes(path)
    text = decode(data, name)
    try:
        return parse_reproducer(text, name)
    except NoPipelineError:
        if needs_pipeline:
            raise
    return ReproducerFile(parse_ir_alone(text, name), Pipeline(()), format_version=None, name=name)


class Reducer:
    def __init__(
        self,
        file: ReproducerFile,
        setup: Setup,
        criterion: Criterion,
        output: PathLike,
        timeout: float | None,
    ) -> None:
        self._file, self._setup, self._criterion, self._output = file, setup, criterion, output
        self._backend = setup.backend()
        self._asked_timeout = timeout
        self._timeout = timeout or default_timeout(file)
        self.on_progress: Callable[[str], None] | None = None
        self._stage = "checking the input"
        self._saved = 0
        self._save_after = math.inf

    def run(
        self,
        patterns: Sequence[RewritePattern] = (),
        *,
        jobs: int = 1,
        max_time: float | None = None,
        as_test: bool = False,
    ) -> Reduction:
        give_up_at = time.monotonic() + (math.inf if max_time is None else max_time)
        patterns = [*patterns, *self._backend.reductions]
        with Confirmer(self._setup, self._criterion, self._timeout) as confirmer:
            for is_hasty in (True, False):
                search = Search(
                    self._file,
                    self._backend,
                    self._criterion,
                    jobs=jobs,
                    timeout=self._timeout,
                    on_try=self._on_try,
                )
                search.give_up_at = give_up_at
                ops_before = count_ops(search.module)
                stopped = self._search(search, patterns, confirmer, is_hasty)
                file = self._best(search)
                if stopped == "interrupt":
                    write_output(file_text(file), self._output)
                    break
                self._save(search)
                self._report("confirming the result", search)
                try:
                    file = present(file, self._backend, confirmer, self._output, as_test=as_test)
                    break
                except ReproError:
                    # What a short wait took for a hang may have been only slow.
                    if stopped or search.timeout >= self._timeout or not self._is_hang(search):
                        raise
        return Reduction(
            path=Path(self._output),
            ops_before=ops_before,
            ops=file.ir.ops or 0,
            steps_before=len(self._file.pipeline),
            pipeline=file.pipeline,
            failure=file.failure,
            tries=search.tries,
            stopped=stopped,
        )

    def _search(
        self,
        search: Search,
        patterns: Sequence[RewritePattern],
        confirmer: Confirmer,
        is_hasty: bool,
    ) -> Literal["interrupt", "max-time"] | None:
        try:
            self._check_input(search, is_hasty)
            reductions = all_reductions(patterns)
            idle = 0
            for number, (self._stage, reduction) in enumerate(cycle(reductions)):
                before = search.successes
                reduction(search)
                idle = 0 if search.successes > before else idle + 1
                if number == 0:
                    # Now that the pipeline is short, repeats are cheap.
                    self._check_reliability(search)
                    self._save(search)
                if number == 1:
                    confirmer.warm_up(self._best(search))
                if idle == len(reductions):
                    break
        except KeyboardInterrupt:
            if search.best is None:
                raise
            return "interrupt"
        except TimeoutError:
            if search.best is None:
                raise ReproError("the time ran out before the input had been checked") from None
            return "max-time"
        return None

    def _check_input(self, search: Search, is_hasty: bool) -> None:
        self._report(self._stage, search)
        began = time.monotonic()
        first = search.run_unchanged().checked()
        if isinstance(self._criterion, PassesTest) and not self._criterion.holds(first):
            self._criterion.custom_form = True
            first = search.run_unchanged().checked()
        took = time.monotonic() - began
        self._criterion.learn(self._file, first)
        search.begin(first)
        if self._is_hang(search):
            assert first.evidence is not None
            before_hang = took - (first.evidence.seconds or [self._timeout])[-1]
            hasty = max(_LEAST_HANG_SECONDS, 10 * before_hang)
            search.timeout = min(self._timeout, hasty) if is_hasty else self._timeout
        elif self._asked_timeout is None:
            search.timeout = min(self._timeout, max(_LEAST_CANDIDATE_SECONDS, 5 * took))

    def _check_reliability(self, search: Search) -> None:
        began = time.monotonic()
        for repeat in range(_REPEATS.stop):
            if repeat >= _REPEATS.start and time.monotonic() - began > _QUICK_SECONDS:
                return
            if not self._criterion.holds(outcome := search.run_unchanged()):
                raise ReproError(
                    "the input does not reproduce reliably, so it cannot be reduced: it did at "
                    f"first, but on a later run {self._criterion.describe(outcome)}"
                )

    def _is_hang(self, search: Search) -> bool:
        diagnosis = search.best and search.best.evidence.diagnosis
        return bool(diagnosis and diagnosis.failure.kind == "timeout")

    def _best(self, search: Search) -> ReproducerFile:
        assert search.best is not None
        file = search.best.evidence.reproducer(self._backend.write(search.best.snapshot))
        return replace(file, step_seconds=[], timeout=file.timeout and self._timeout)

    def _save(self, search: Search) -> None:
        """At most a tenth of the time goes on keeping the best result on disk."""
        if (
            self._saved != search.successes
            and (path := path_of(self._output))
            and not is_special(path)
        ):
            began = time.monotonic()
            write_output(file_text(self._best(search)), self._output)
            self._saved = search.successes
            self._save_after = began + 10 * (time.monotonic() - began)

    def _on_try(self, search: Search) -> None:
        if time.monotonic() > self._save_after:
            self._save(search)
        self._report(self._stage, search)

    def _report(self, stage: str, search: Search) -> None:
        if self.on_progress is not None:
            size = (
                f"{plural(count_ops(search.module), 'op')}, {plural(len(search.pipeline), 'step')}"
            )
            self.on_progress(f"{size} after {search.tries:,} tries; {stage}")
