"""One reduction from start to end: check the input, search, keep the best on disk, present it."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, cycle, islice
from pathlib import Path
from typing import Literal

from xdsl.pattern_rewriter import RewritePattern

from repro.backends.case import Case, Setup
from repro.display import ShownAsMessage, labelled, one_line, plural, shorten
from repro.errors import ReproError
from repro.ir.symbols import count_ops
from repro.pipeline.model import Pipeline
from repro.reduce.confirm import Confirmer
from repro.reduce.criteria import MANY_RUNS, Criterion, Schedule
from repro.reduce.reductions.ops import delete_ops
from repro.reduce.reductions.schedule import all_reductions
from repro.reduce.reductions.steps import drop_steps
from repro.reduce.search import Best, Search, Trail
from repro.reproducer.failure.model import Failure, cause_of
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text
from repro.run.blame import Blame
from repro.system.files import PathLike, is_special, path_of, write_output
from repro.system.watchdog import reusing_watchdogs

_log = logging.getLogger("repro")

_REPEATS = range(2, 6)
"""How often the input is run again to see that it is reliable: more often if that is quick."""
_QUICK_SECONDS = 0.15
_LEAST_CANDIDATE_SECONDS = 2.0
_LEAST_HANG_SECONDS = 0.25
_FEW_RUNS = 4
_LINES_OF_A_CAUSE = 8
_UNRELIABLE = (
    "the input does not reproduce reliably, so it cannot be reduced: it did at first, but on a "
    "later run {}"
)
_OUT_OF_TIME = "the time ran out before the input had been checked"


@dataclass(frozen=True, kw_only=True, repr=False)
class Reduction(ShownAsMessage):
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
    _taken_from: str | None = None
    """If the result's pass is one that another pass ran: the way to it, and the step."""
    _seconds: float = field(default=0.0, compare=False)

    def __str__(self) -> str:
        before = f"{plural(self.ops_before, 'op')} and {plural(self.steps_before, 'step')}"
        after = f"{plural(self.ops, 'op')} and {plural(len(self.pipeline), 'step')}"
        title = f"{before} reduced to {after} in {self._seconds:.1f} s: {one_line(str(self.path))}"
        rows = self.blame.rows() if self.blame else []
        if self._taken_from:
            rows.insert(0, ("pass", f"'{self.pipeline.steps[0].name}', from {self._taken_from}"))
        return f"{title}\n{labelled(rows)}" if rows else title


class _OnlySlowError(Exception):
    """A candidate that counted as a hang after a short wait ends within the full time limit."""


class _UnsteadyError(Exception):
    """The best case did not hold when it was run again. The message says how that run went."""


class _Keeper:
    """Keeps the smallest case that is known to hold, and has it on disk in case we are killed.

    Candidates for a hang are given only a short wait. Such a candidate is kept only once it has
    also hung for the full time limit.
    """

    def __init__(self, case: Case, criterion: Criterion, output: PathLike) -> None:
        self._case, self._criterion, self._output = case, criterion, output
        self.file = case.file
        self.best: Best | None = None
        self._due_at = math.inf

    def file_of(self, search: Search, best: Best | None = None) -> ReproducerFile:
        best = best or search.best
        assert best is not None
        file = search.ir.reproducer(best.record, best.text())
        timeout = file.timeout and self._case.timeout
        return replace(file, step_seconds=[], timeout=timeout, made_by=self._case.file.made_by)

    def waits_briefly(self, search: Search) -> bool:
        return _is_hang(search) and search.timeout < self._case.timeout

    def begin(self, search: Search) -> None:
        if self.waits_briefly(search):
            self._write()
            self._due_at = time.monotonic() + 2 * self._case.timeout
        else:
            self.keep(search)

    def is_due(self, search: Search) -> bool:
        return search.best is not self.best and time.monotonic() > self._due_at

    def keep(self, search: Search) -> None:
        """Raises `_OnlySlowError` if the search's best case does not hold with the full limit."""
        began = time.monotonic()
        if search.best is not None and search.best is not self.best:
            file = self.file_of(search)
            if self.waits_briefly(search):
                case = self._case.with_file(file)
                tried = case.attempt(case.replay_here)
                if not self._criterion.holds(tried):
                    raise _OnlySlowError
                file = replace(file, failure=tried.failure)
            self.file, self.best = file, search.best
        self._write()
        # Keeping takes at most a tenth of the time.
        self._due_at = began + 10 * (time.monotonic() - began)

    def go_back(self, search: Search, best: Best) -> None:
        self.file, self.best = self.file_of(search, best), best
        self._write()

    @property
    def can_rewrite_output(self) -> bool:
        """Standard output or a pipe can be written only once, at the end."""
        return (path := path_of(self._output)) is not None and not is_special(path)

    def _write(self) -> None:
        if self.can_rewrite_output:
            write_output(file_text(self.file), self._output)


class Reducer:
    """Checks the input, goes round the reductions until none gains, and presents the result."""

    def __init__(
        self,
        case: Case,
        setup: Setup,
        criterion: Criterion,
        output: PathLike,
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        """`setup` is that of `case`, for the new process that confirms the result."""
        self._case, self._setup, self._criterion, self._output = case, setup, criterion, output
        self._keeper, self._on_progress = _Keeper(case, criterion, output), on_progress
        self._is_checked = False
        self._trail = Trail()
        self._first_failure: Failure | None = None

    def run(
        self,
        patterns: Sequence[RewritePattern] = (),
        *,
        jobs: int = 1,
        max_time: float | None = None,
        as_test: bool = False,
    ) -> Reduction:
        case, keeper = self._case, self._keeper
        seconds = math.inf if max_time is None else max_time
        began = time.monotonic()
        give_up_at = began + seconds
        patterns = [*patterns, *case.backend.reductions]
        with reusing_watchdogs(), Confirmer(case, self._setup, self._criterion, jobs) as confirmer:
            try:
                # A child tries the parse in the first half, and this process needs the other.
                ir = case.load(time.monotonic() + seconds / 2)
            except TimeoutError:
                raise ReproError(_OUT_OF_TIME) from None
            ops_before, tries = count_ops(ir.module), 0
            # Each time that a short wait takes a slow case for a hang, go back and wait longer.
            # Each time that the result holds only by chance, go back and try candidates more often.
            for restarts in count():
                search = Search(
                    case, ir, self._criterion, jobs=jobs, give_up_at=give_up_at, on_try=self._on_try
                )
                stopped = None
                try:
                    stopped = self._search(search, patterns, confirmer, 4**restarts)
                    self._keep(search)
                    break
                except _OnlySlowError:
                    if stopped:
                        break
                except _UnsteadyError as error:
                    try:
                        if not self._go_back(search, str(error), give_up_at):
                            break
                    except (KeyboardInterrupt, TimeoutError) as stop:
                        stopped = "max-time" if isinstance(stop, TimeoutError) else "interrupt"
                        _log.warning("the result may hold only now and then: on one run %s", error)
                        break
                finally:
                    tries += search.tries
                case = case.with_file(keeper.file)
                ir = ir.reopened(keeper.file.ir)
            file, blame = keeper.file, keeper.best and keeper.best.record.blame
            if stopped != "interrupt":
                self._show("confirming the result", search)
                file = confirmer.present(self._case.with_file(file), self._output, as_test=as_test)
                # To name the pattern at a tool's hang takes many seconds, so only `replay` does.
                if keeper.best is not None and not (file.tool and _is_hang(search)):
                    blame = self._case.with_file(file).blame(keeper.best.record)
            elif not keeper.can_rewrite_output:
                write_output(file_text(file), self._output)
        _warn_of_another_cause(self._first_failure, file.failure)
        return Reduction(
            path=Path(self._output),
            ops_before=ops_before,
            ops=file.ir.ops or 0,
            steps_before=len(self._case.file.pipeline),
            pipeline=file.pipeline,
            failure=file.failure,
            tries=tries,
            stopped=stopped,
            blame=blame,
            _seconds=time.monotonic() - began,
        )

    def _search(
        self,
        search: Search,
        patterns: Sequence[RewritePattern],
        confirmer: Confirmer,
        patience: int,
    ) -> Literal["interrupt", "max-time"] | None:
        """Returns why it stopped early, if it did."""
        try:
            self._check_input(search, patience)
            reductions = self._criterion.arrange(all_reductions(patterns))
            kinds = self._criterion.stand_ins(search.module)
            kinds_without_gain = 0
            for number, kind in enumerate(cycle(kinds)):
                search.stand_ins, before = kind, search.successes
                self._exhaust(search, reductions, confirmer if number == 0 else None)
                kinds_without_gain = 1 if search.successes > before else kinds_without_gain + 1
                if kinds_without_gain == len(kinds):
                    break
            self._show("confirming the result", search)
            if why := search.lapse(range(self._criterion.confirmations)):
                raise _UnsteadyError(why)
        except (KeyboardInterrupt, TimeoutError) as stop:
            is_late = isinstance(stop, TimeoutError)
            if not self._is_checked:
                raise (ReproError(_OUT_OF_TIME) if is_late else stop) from None
            if self._criterion.confirmations > _FEW_RUNS:
                _log.warning("no time was left to check that the result does not hold by chance")
            return "max-time" if is_late else "interrupt"
        return None

    def _go_back(self, search: Search, why: str, give_up_at: float) -> bool:
        """Make the last steady case the one that is kept. Returns whether to search on from it."""
        criterion, keeper = self._criterion, self._keeper

        def reopen(best: Best) -> Search:
            case = self._case.with_file(keeper.file_of(search, best))
            ir = search.ir.reopened(case.file.ir)
            return Search(case, ir, criterion, jobs=1, give_up_at=give_up_at, on_try=lambda _: None)

        self._show("looking for the last case that always holds", search)
        self._trail.add(search.best)
        if (steady := self._trail.back_to_steady(reopen)) is None:
            if keeper.best is None:
                raise ReproError(_UNRELIABLE.format(why))
            keeper.keep(search)
            _log.warning(
                "the result holds only now and then, and so does the input, so the bug may have "
                "been lost on the way. On one run %s",
                why,
            )
            return False
        keeper.go_back(search, steady)
        if steady is search.best:
            _log.warning(
                "a case held in %d runs in a row, but on one before them %s", MANY_RUNS, why
            )
        else:
            _log.warning(
                "a case of %s held only now and then: on one run %s\nWent back to one of %s, which "
                "held in each of %d runs",
                plural(count_ops(search.module), "op"),
                why,
                plural(keeper.file.ir.ops or 0, "op"),
                MANY_RUNS,
            )
        goes_on = criterion.repeats < MANY_RUNS
        criterion.repeats = MANY_RUNS if criterion.repeats else _FEW_RUNS
        return goes_on

    def _exhaust(self, search: Search, reductions: Schedule, confirmer: Confirmer | None) -> None:
        """Go round the reductions until none gains anything. `confirmer` is for the first time."""
        first_round = [reduction for _, reduction in reductions] if confirmer else []
        done = without_gain = 0
        while without_gain < len(reductions):
            # Nothing after `drop_steps` may begin before the input has been checked.
            ahead = 1 if drop_steps in first_round[done:] else len(reductions) - without_gain
            before, begun = search.successes, done
            done += search.advance(list(islice(cycle(reductions), done, done + ahead)))
            without_gain = 0 if search.successes > before else without_gain + done - begun
            if drop_steps in first_round[begun:done]:
                # Now that the weights are gone and the pipeline is short, repeats are cheap.
                self._check_reliability(search)
                self._keeper.begin(search)
            if confirmer and delete_ops in first_round[begun:done]:
                confirmer.warm_up(self._keeper.file_of(search))

    def _check_input(self, search: Search, patience: int) -> None:
        """Calibrate the criterion, and choose the time limit for candidates."""
        self._show(search.activity, search)
        case, keeper, began = self._case, self._keeper, time.monotonic()
        first = self._criterion.calibrate(keeper.file, lambda: search.run_unchanged().checked())
        took = time.monotonic() - began
        assert first.record is not None
        is_first_search = not self._is_checked
        if is_first_search:
            self._first_failure = first.failure
            for note in case.backend.notes(case.file, first.record):
                _log.warning("%s", note)
        search.begin(first)
        self._is_checked = True
        if _is_hang(search):
            keeper.file, keeper.best = keeper.file_of(search), search.best
            before_hang = took - (first.record.seconds or [case.timeout])[-1]
            short_wait = max(_LEAST_HANG_SECONDS, 10 * before_hang)
            search.timeout = min(case.timeout, short_wait * patience)
        elif case.asked_timeout is None:
            search.timeout = min(case.timeout, max(_LEAST_CANDIDATE_SECONDS, 5 * took))
        warning = self._criterion.warning_for_empty_module
        if warning and is_first_search and not search.needs_ir(search.pipeline):
            _log.warning(warning)

    def _check_reliability(self, search: Search) -> None:
        until = time.monotonic() + _QUICK_SECONDS
        runs = (n for n in range(_REPEATS.stop) if n < _REPEATS.start or time.monotonic() < until)
        # Until a case has been kept, only weights and steps have gone from the input.
        if why := search.lapse(runs, is_input=self._keeper.best is None):
            if self._criterion.confirmations:
                raise _UnsteadyError(why)
            raise ReproError(_UNRELIABLE.format(why))

    def _keep(self, search: Search) -> None:
        if self._keeper.waits_briefly(search) and search.best is not self._keeper.best:
            self._show(f"checking that it still hangs for {self._case.timeout:g} s", search)
        self._keeper.keep(search)

    def _on_try(self, search: Search) -> None:
        if self._criterion.confirmations:
            self._trail.add(search.best)
        if self._keeper.is_due(search):
            self._keep(search)
        self._show(search.activity, search)

    def _show(self, activity: str, search: Search) -> None:
        if self._on_progress is not None:
            size = (
                f"{plural(count_ops(search.module), 'op')}, {plural(len(search.pipeline), 'step')}"
            )
            self._on_progress(f"{size} after {search.tries:,} tries; {activity}")


def _warn_of_another_cause(first: Failure | None, last: Failure | None) -> None:
    """A signature leaves much of a message out, and only a person can tell if that mattered."""
    # What a miscompiled program prints or returns is bound to change as it shrinks.
    if first is None or last is None or first.kind in ("timeout", "miscompile"):
        return
    before, after = (cause_of(failure).split("\n") for failure in (first, last))
    if before != after:
        rows = []
        for label, lines, others in (("before", before, after), ("after", after, before)):
            if len(lines) > _LINES_OF_A_CAUSE:
                lines = [lines[0], *(line for line in lines[1:] if line not in others)]
            rows.append((label, shorten("\n".join(lines), lines=_LINES_OF_A_CAUSE, width=500)))
        _log.warning("the cause is not word for word what it was:\n%s", labelled(rows))


def _is_hang(search: Search) -> bool:
    failure = search.best and search.best.record.failure
    return bool(failure and failure.kind == "timeout")
