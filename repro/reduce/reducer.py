"""One reduction from start to end: check the input, search, keep the best on disk, present it."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, cycle
from pathlib import Path
from typing import Literal

from xdsl.pattern_rewriter import RewritePattern

from repro.backends.attempt import check_parse_time, default_timeout
from repro.backends.case import Setup
from repro.backends.xdsl.blame import blame_invalid_ir
from repro.display import plural
from repro.errors import ReproError
from repro.ir.symbols import count_ops, walk
from repro.pipeline.model import Pipeline
from repro.reduce.confirm import Confirmer, present
from repro.reduce.criteria import Oracle
from repro.reduce.reductions.ops import delete_ops
from repro.reduce.reductions.schedule import all_reductions
from repro.reduce.reductions.steps import drop_steps
from repro.reduce.search import Best, Search
from repro.reduce.surgery import is_stand_in
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text
from repro.run.blame import Blame
from repro.system.files import PathLike, is_special, path_of, write_output

_log = logging.getLogger("repro")

_REPEATS = range(2, 6)
"""How often the input is run again to see that it is reliable: more often if that is quick."""
_QUICK_SECONDS = 0.15
_LEAST_CANDIDATE_SECONDS = 2.0
_LEAST_HANG_SECONDS = 0.25
_OUT_OF_TIME = "the time ran out before the input had been checked"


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
    blame: Blame | None = None
    """For invalid IR or a hang: the rewrite or the patterns behind it, in the reduced case."""


class _TooHastyError(Exception):
    """What a short wait took for a hang was only slow."""


class Reducer:
    def __init__(
        self,
        file: ReproducerFile,
        setup: Setup,
        oracle: Oracle,
        output: PathLike,
        timeout: float | None,
    ) -> None:
        self._file, self._setup, self._oracle, self._output = file, setup, oracle, output
        self._backend = setup.backend()
        self._asked_timeout = timeout
        self._timeout = timeout or default_timeout(file)
        self.on_progress: Callable[[str], None] | None = None
        self._stage = "checking the input"
        self._safe = file
        """The smallest case that is known to hold with the full time limit."""
        self._safe_best: Best | None = None
        self._is_checked = False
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
        self._check_parse_time(math.inf if max_time is None else max_time)
        patterns = [*patterns, *self._backend.reductions]
        with Confirmer(self._setup, self._oracle, self._timeout) as confirmer:
            ops_before = tries = 0
            # If a short wait took a slow case for a hang, start again and wait longer.
            for patience in count():
                search = Search(
                    self._safe,
                    self._backend,
                    self._oracle,
                    jobs=jobs,
                    timeout=self._timeout,
                    on_try=self._on_try,
                )
                search.give_up_at = give_up_at
                ops_before = ops_before or count_ops(search.module)
                try:
                    stopped = self._search(search, patterns, confirmer, 4**patience)
                    is_safe = self._save(search)
                except _TooHastyError:
                    continue
                finally:
                    tries += search.tries
                if is_safe or stopped:
                    break
            file, blame = self._safe, self._safe_best and self._safe_best.record.blame
            if stopped == "interrupt":
                if not self._is_kept_on_disk():
                    write_output(file_text(file), self._output)
            else:
                self._report("confirming the result", search)
                file = present(file, self._backend, confirmer, self._output, as_test=as_test)
                blame = blame or blame_invalid_ir(file, self._backend, file.failure, self._timeout)
        return Reduction(
            path=Path(self._output),
            ops_before=ops_before,
            ops=file.ir.ops or 0,
            steps_before=len(self._file.pipeline),
            pipeline=file.pipeline,
            failure=file.failure,
            tries=tries,
            stopped=stopped,
            blame=blame,
        )

    def _check_parse_time(self, max_time: float) -> None:
        self._backend.prepare(self._file)
        # The other half is for parsing it again, in this process.
        give_up_at = time.monotonic() + max_time / 2
        parse = partial(self._backend.load, self._file)
        try:
            check_parse_time(parse, self._asked_timeout, give_up_at)
        except TimeoutError:
            raise ReproError(_OUT_OF_TIME) from None

    def _search(
        self,
        search: Search,
        patterns: Sequence[RewritePattern],
        confirmer: Confirmer,
        patience: int,
    ) -> Literal["interrupt", "max-time"] | None:
        try:
            self._check_input(search, patience)
            reductions, kinds = all_reductions(patterns), self._kinds_of_stand_in(search)
            idle = 0
            for number, search.stand_ins in enumerate(cycle(kinds)):
                before = search.successes
                self._exhaust(search, reductions, confirmer if number == 0 else None)
                idle = 1 if search.successes > before else idle + 1
                if idle == len(kinds):
                    break
        except KeyboardInterrupt:
            if not self._is_checked:
                raise
            return "interrupt"
        except TimeoutError:
            if not self._is_checked:
                raise ReproError(_OUT_OF_TIME) from None
            return "max-time"
        return None

    def _kinds_of_stand_in(self, search: Search) -> Sequence[str]:
        """A user's test cannot be running the IR unless that has functions, and no stand-ins."""
        if self._oracle.is_users_test:
            ops = list(walk(search.module))
            if any(map(is_stand_in, ops)) or not any(op.name == "func.func" for op in ops):
                return ("casts",)
        return self._oracle.stand_ins

    def _exhaust(
        self,
        search: Search,
        reductions: Sequence[tuple[str, Callable[[Search], None]]],
        confirmer: Confirmer | None,
    ) -> None:
        """Go round the reductions until none gains anything. `confirmer` is for the first time."""
        idle = 0
        for number, (self._stage, reduction) in enumerate(cycle(reductions)):
            before = search.successes
            reduction(search)
            idle = 0 if search.successes > before else idle + 1
            if confirmer is not None and number < len(reductions):
                if reduction is drop_steps:
                    # Now that the weights are gone and the pipeline is short, repeats are cheap.
                    self._check_reliability(search)
                    self._begin_saving(search)
                if reduction is delete_ops:
                    confirmer.warm_up(self._best(search))
            if idle == len(reductions):
                return

    def _check_input(self, search: Search, patience: int) -> None:
        self._report(self._stage, search)
        began = time.monotonic()
        first = self._oracle.calibrate(self._safe, lambda: search.run_unchanged().checked())
        took = time.monotonic() - began
        search.begin(first)
        self._is_checked = True
        if self._is_hang(search):
            self._safe, self._safe_best = self._best(search), search.best
            assert first.record is not None
            before_hang = took - (first.record.seconds or [self._timeout])[-1]
            hasty = max(_LEAST_HANG_SECONDS, 10 * before_hang)
            search.timeout = min(self._timeout, hasty * patience)
        elif self._asked_timeout is None:
            search.timeout = min(self._timeout, max(_LEAST_CANDIDATE_SECONDS, 5 * took))
        if self._oracle.is_users_test and not search.needs_ir(search.pipeline):
            _log.warning(
                "the test also holds for an empty module, so that is what the IR will shrink to. "
                "It should fail on a candidate that it cannot run or that lacks what it looks for"
            )

    def _check_reliability(self, search: Search) -> None:
        began = time.monotonic()
        for repeat in range(_REPEATS.stop):
            if repeat >= _REPEATS.start and time.monotonic() - began > _QUICK_SECONDS:
                return
            if not self._oracle.holds(outcome := search.run_unchanged()):
                raise ReproError(
                    "the input does not reproduce reliably, so it cannot be reduced: it did at "
                    f"first, but on a later run {self._oracle.describe(outcome)}"
                )

    def _is_hang(self, search: Search) -> bool:
        failure = search.best and search.best.record.failure
        return bool(failure and failure.kind == "timeout")

    def _best(self, search: Search) -> ReproducerFile:
        assert search.best is not None
        file = search.best.record.reproducer(self._backend.write(search.best.snapshot))
        file = replace(file, step_seconds=[], timeout=file.timeout and self._timeout)
        return self._backend.signed(file)

    def _is_hasty(self, search: Search) -> bool:
        """Whether candidates count as hanging before the full time limit is up."""
        return self._is_hang(search) and search.timeout < self._timeout

    def _begin_saving(self, search: Search) -> None:
        if self._is_hasty(search):
            self._write()
            self._save_after = time.monotonic() + 2 * self._timeout
        else:
            self._save(search)

    def _save(self, search: Search) -> bool:
        """Put the best case on disk. False if it does not hold with the full time limit."""
        began = time.monotonic()
        if search.best is not None and search.best is not self._safe_best:
            file = self._best(search)
            if self._is_hasty(search):
                self._report(f"checking that it still hangs for {self._timeout:g} s", search)
                outcome = self._oracle.try_in_child(self._backend, file, self._timeout)
                if not self._oracle.holds(outcome):
                    return False
                file = replace(file, failure=outcome.failure)
            self._safe, self._safe_best = file, search.best
        self._write()
        # Saving takes at most a tenth of the time.
        self._save_after = began + 10 * (time.monotonic() - began)
        return True

    def _is_kept_on_disk(self) -> bool:
        return (path := path_of(self._output)) is not None and not is_special(path)

    def _write(self) -> None:
        if self._is_kept_on_disk():
            write_output(file_text(self._safe), self._output)

    def _on_try(self, search: Search) -> None:
        is_due = search.best is not self._safe_best and time.monotonic() > self._save_after
        if is_due and not self._save(search):
            raise _TooHastyError
        self._report(self._stage, search)

    def _report(self, stage: str, search: Search) -> None:
        if self.on_progress is not None:
            size = (
                f"{plural(count_ops(search.module), 'op')}, {plural(len(search.pipeline), 'step')}"
            )
            self.on_progress(f"{size} after {search.tries:,} tries; {stage}")
