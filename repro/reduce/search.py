"""The `Problem` that reductions work on: each candidate is tried in a child forked from it."""

import contextlib
import logging
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import islice, tee
from mmap import mmap
from typing import NamedTuple, NoReturn, TypeVar

from repro.backends.attempt import Attempt, Trial, ample_memory
from repro.backends.backend import EditableIR, FrozenIR
from repro.backends.case import Case
from repro.compat.frames import failed_in_the_printer
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.errors import ReproError
from repro.ir.dominance import count_undominated_uses
from repro.ir.symbols import children, walk
from repro.pipeline.model import Pipeline
from repro.reduce import surgery
from repro.reduce.criteria import MANY_RUNS, Criterion, Schedule, Tried, Verdict
from repro.reduce.order import DIGEST_BYTES, Measurer, ModuleKey, digest, pipeline_key
from repro.reduce.problem import Edit, Problem
from repro.reduce.reductions.schedule import PatternError
from repro.reduce.reductions.stand_ins import fill_stand_ins
from repro.run.record import Record
from repro.system.watchdog import reap_children

T = TypeVar("T")
_Candidate = Callable[[], Verdict]
"""Called in a child, where it makes its edit and runs the criterion."""

_log = logging.getLogger("repro")

_LOOK_SECONDS = 0.005
_MOST_SECONDS_FOR_DIGESTS = 1.0
"""How long a child waits to see what earlier candidates made, as their edits may hang or crash."""
_MOST_AHEAD = 4
"""While one candidate is undecided, the search starts at most this many for each job."""
_MOST_SCOUTED = 200
"""A reduction that offers more edits keeps the jobs busy by itself."""
_MOST_REMEMBERED = 16
_UNWRITTEN = bytes(DIGEST_BYTES)


class Best(NamedTuple):
    """The smallest interesting case so far. Later edits to the module leave it as it is."""

    text: FrozenIR
    record: Record


class _CannotScoutError(Exception):
    """The reduction offers too many edits, or something else than edits."""


class _Scout(Problem):
    """Refuses every edit, and so learns all that a reduction offers while none of it is taken."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.module, self.pipeline = problem, problem.module, problem.pipeline
        self.failing_step, self.failing_op = problem.failing_step, problem.failing_op
        self.edits: list[Edit] = []

    def try_edits(self, edits: Iterable[Edit]) -> None:
        self.edits += islice(edits, _MOST_SCOUTED)
        if len(self.edits) >= _MOST_SCOUTED:
            raise _CannotScoutError

    def keeping_form(self, edit: Edit) -> Edit:
        return self._problem.keeping_form(edit)

    def _give_up(self, *_: object, **__: object) -> NoReturn:
        raise _CannotScoutError

    try_pipelines = needs_ir = try_skipping = try_simpler_input = _give_up


class Search(Problem):
    """Holds the IR once, and takes each candidate that is smaller and meets the criterion.

    A child edits its own copy of the IR. If that stays interesting, the parent makes the same edit,
    so nothing is parsed or undone. With several jobs, later candidates start early and are thrown
    away if an earlier one succeeds, so the result is that of trying them one by one.
    """

    def __init__(
        self,
        case: Case,
        ir: EditableIR,
        criterion: Criterion,
        *,
        jobs: int,
        give_up_at: float,
        on_try: Callable[["Search"], None],
    ) -> None:
        """At `give_up_at`, by `time.monotonic`, any method may raise `TimeoutError`."""
        self._backend, self._criterion = case.backend, criterion
        self._jobs = 1 if criterion.is_timed else jobs
        self._give_up_at, self._on_try = give_up_at, on_try
        self.ir, self.module, self.pipeline = ir, ir.module, case.pipeline
        self.timeout = case.timeout
        """For the run of one candidate."""
        self.stand_ins = "casts"
        """What takes the place of a deleted value: one of `Criterion.stand_ins`."""
        self.tries = self.successes = 0
        self.activity = "checking the input"
        self.failing_step = None
        self.best: Best | None = None
        self._memory: int | None = None
        self._must_verify = self._is_child = self._dumps_matter = self._has_warned = False
        self._undominated = 0
        """Uses that come before their definition. No candidate may have more than the input."""
        self._measurer = Measurer()
        self._digests: list[mmap] = []
        """For the next child: those of the earlier candidates that are undecided, then its own."""
        self._refused: set[bytes] = set()
        """The digests of the modules that were not interesting, so that none is run twice."""
        self._foreseen: deque[Tried | None] = deque()
        """How the next edits to be offered went when they were scouted. None is a refusal."""

    def run_unchanged(self) -> Tried:
        self.tries += 1
        return self._attempt(partial(self._criterion.run, self.ir, self.pipeline, False))

    def lapse(self, runs: Iterable[object], *, is_input: bool = False) -> str | None:
        """Run the case again for each of `runs`. None if it always holds, or else how a run went.

        Only the input may teach the criterion another form of its failure.
        """
        criterion, unchanged = self._criterion, partial(self._run, self.ir, self.pipeline, None)
        if self._jobs == 1 or criterion.is_confirmed_alone:
            return self._lapse_alone(runs, is_input)
        together = self._in_order((unchanged for _ in runs), self._jobs)
        if not (odd := [tried for tried in together if not criterion.holds(tried)]):
            return None
        # Runs can disturb each other, as when a pass writes a file of a fixed name. How they then
        # fail is not the bug, so only a run that is alone may count against the case or teach us.
        if why := self._lapse_alone(range(MANY_RUNS), is_input):
            return why
        if disturbed := [tried for tried in odd if not criterion.holds(tried)]:
            self._jobs = 1
            _log.warning(
                "going on with one job: the case held in %d runs one at a time, but on one of "
                "several at once %s",
                MANY_RUNS,
                criterion.describe(disturbed[0]),
            )
        return None

    def _lapse_alone(self, runs: Iterable[object], is_input: bool) -> str | None:
        criterion = self._criterion
        for tried in (self.run_unchanged() for _ in runs):
            if not (
                criterion.holds(tried) or (is_input and criterion.widen(tried, self.run_unchanged))
            ):
                return criterion.describe(tried)
        return None

    def begin(self, first: Tried) -> None:
        """Start from the input, given the run that showed it to be interesting."""
        assert first.record is not None
        self._undominated = count_undominated_uses(self.module)
        self._accept(self.ir, self.ir.keep_running_as(first.record, self.pipeline), first)
        reap_children()  # Until then, the memory that they needed is not known.
        self._memory = ample_memory()
        # xDSL prints the IR into each error. Candidates skip that, unless it fails or is timed.
        traceback = first.failure.traceback if first.failure else ""
        self._dumps_matter = self._criterion.is_timed or failed_in_the_printer(traceback)
        # Candidates may be invalid only if the input is.
        self._must_verify = self.ir.is_shown_valid_by(first.record) or bool(
            self._attempt(self.ir.verifies).value
        )

    def advance(self, reductions: Schedule) -> int:
        """Run the first of `reductions`, and perhaps more while none gains. Returns how many ran.

        On a small case a reduction offers an edit or two at a time, which would leave jobs idle. So
        the edits of several are tried as one offer. Only a reduction with a success is then run.
        """
        places: list[tuple[int, int]] = []
        fruitless = 0

        def scouted() -> Iterator[Edit]:
            nonlocal fruitless
            with contextlib.suppress(_CannotScoutError):
                for self.activity, reduction in reductions:
                    reduction(scout := _Scout(self))
                    places.extend((fruitless, index) for index in range(len(scout.edits)))
                    yield from scout.edits
                    fruitless += 1

        if self._jobs > 1 and (found := self._first_interesting(map(self._candidate, scouted()))):
            fruitless, refusals = places[found[0]]
            self._foreseen = deque([*[None] * refusals, found[1]])
        if fruitless == len(reductions):
            return fruitless
        self.activity, reduction = reductions[fruitless]
        reduction(self)
        return fruitless + 1

    def try_edits(self, edits: Iterable[Edit]) -> int | None:
        edits, offered = tee(edits)
        if self._foreseen:
            outcomes = enumerate(self._foreseen.popleft() for _ in edits)
            found = next(((index, tried) for index, tried in outcomes if tried), None)
        else:
            found = self._first_interesting(map(self._candidate, edits))
        if found is None:
            return None
        index, tried = found
        self._with_stand_ins_filled(next(islice(offered, index, None)))()
        key = self._measurer.key(self.module)
        if not key < self._key:
            raise PatternError("a reduction made two different changes to the same IR")
        self._accept(self.ir, self.pipeline, tried, key)
        return index

    def try_simpler_input(self) -> bool:
        found = self._first_interesting(
            partial(criterion.run, self.ir, self.pipeline, False)
            for criterion in self._criterion.simpler()
        )
        if found is not None:
            self._accept(self.ir, self.pipeline, found[1], self._key)
        return found is not None

    def try_pipelines(self, pipelines: Iterable[Pipeline]) -> int | None:
        bound: list[tuple[int, Pipeline]] = []
        for index, pipeline in enumerate(pipelines):
            if pipeline_key(pipeline) < pipeline_key(self.pipeline):
                with contextlib.suppress(ReproError):
                    bound.append((index, self._backend.bind(pipeline)))
        candidates = (partial(self._run, self.ir, pipeline, None) for _, pipeline in bound)
        if (found := self._first_interesting(candidates)) is None:
            return None
        index, pipeline = bound[found[0]]
        self._accept(self.ir, pipeline, found[1], self._key)
        return index

    def keeping_form(self, edit: Edit) -> Edit:
        def unused_ops() -> int:
            return sum(not surgery.is_used(op) for op in walk(self.module))

        def guarded() -> object:
            if not self._is_child:
                return edit()
            unused, was_readable = unused_ops(), self.ir.survives_custom_form()
            return edit() is not False and (
                not was_readable or unused_ops() > unused or self.ir.survives_custom_form()
            )

        return guarded

    def needs_ir(self, pipeline: Pipeline) -> bool:
        def run_on_nothing() -> Verdict:
            empty = partial(surgery.delete, children(self.module))
            return self._run(self.ir, self._backend.bind(pipeline), empty)

        return not self._criterion.holds(self._attempt(run_on_nothing))

    def try_skipping(self, steps: int) -> bool:
        first = self.pipeline.with_steps(*self.pipeline.steps[:steps])
        rest = self.pipeline.with_steps(*self.pipeline.steps[steps:])
        text = self._attempt(partial(self.ir.output_of, first)).value
        # IR with a part missing is no starting point.
        if text is None or text.missing:
            return False
        try:
            ir = self.ir.reopened(text)
        except ReproError:
            return False
        # An edit that does nothing, so that the new IR is checked like any other candidate.
        found = self._first_interesting([partial(self._run, ir, rest, lambda: None)])
        if found is not None:
            self._accept(ir, rest, found[1])
        return found is not None

    def _with_stand_ins_filled(self, edit: Edit) -> Edit:
        if self.stand_ins == "casts":
            return edit
        return lambda: edit() is not False and fill_stand_ins(self.module, self.stand_ins)

    def _candidate(self, edit: Edit) -> _Candidate:
        offer = partial(self._makes_new_smaller_case, self._with_stand_ins_filled(edit))
        return partial(self._run, self.ir, self.pipeline, offer)

    def _makes_new_smaller_case(self, edit: Edit) -> bool:
        """In a child. A module is not new either if a candidate that started earlier has it."""
        *earlier, own = self._digests
        key = None
        try:
            if edit() is not False:
                key = self._measurer.key(self.module)
        finally:  # Later children wait for the digest, also if the edit raises.
            own[:] = digest(key.text if key else "")
        if key is None or not key < self._key or own[:] in self._refused:
            return False
        until = time.monotonic() + _MOST_SECONDS_FOR_DIGESTS
        while any(other[:] == _UNWRITTEN for other in earlier) and time.monotonic() < until:
            time.sleep(_LOOK_SECONDS / 10)
        return all(other[:] != own[:] for other in earlier)

    def _attempt(self, function: Callable[[], T]) -> Attempt[T]:
        return Trial(function, self.timeout, self._memory).wait(self._give_up_at)

    def _first_interesting(self, candidates: Iterable[_Candidate]) -> tuple[int, Tried] | None:
        started: deque[tuple[_Candidate, mmap]] = deque()

        def with_digests() -> Iterator[_Candidate]:
            for candidate in candidates:
                # Only the child that edits a module sees the result, and it may then crash. So it
                # first leaves the module's digest in this memory, which it shares with us.
                started.append((candidate, mmap(-1, DIGEST_BYTES)))
                self._digests = [its_digest for _, its_digest in started]
                yield candidate

        with contextlib.closing(self._in_order(with_digests(), self._jobs)) as results:
            for index, tried in enumerate(results):
                candidate, its_digest = started.popleft()
                self._digests = [its_digest]  # For the runs that repeat it.
                self._on_try(self)
                if isinstance(tried.problem, PatternError) and not self._has_warned:
                    self._has_warned = True
                    _log.warning("%s", tried.problem)
                if self._criterion.holds_safely(tried) and self._holds_again(candidate):
                    return index, tried
                self._refused.add(its_digest[:])
        return None

    def _in_order(self, waiting: Iterator[_Candidate], jobs: int) -> Generator[Tried, None, None]:
        """Yield how each went. A job that is done takes the next, and waits for no earlier one."""
        trials: deque[Trial[Verdict]] = deque()
        try:
            while True:
                while trials and trials[0].has_ended():
                    self.tries += 1
                    yield trials.popleft().wait()
                busy = len(trials) - sum(trial.has_ended() for trial in islice(trials, 1, None))
                for candidate in islice(
                    waiting, min(jobs - busy, _MOST_AHEAD * jobs - len(trials))
                ):
                    trials.append(Trial(candidate, self.timeout, self._memory))
                if not trials:
                    return
                if time.monotonic() > self._give_up_at:
                    raise TimeoutError
                trials[0].has_ended(within=_LOOK_SECONDS)
        finally:
            for trial in trials:
                trial.abandon()

    def _holds_again(self, candidate: _Candidate) -> bool:
        repeats = (self._attempt(candidate) for _ in range(self._criterion.repeats))
        return all(map(self._criterion.holds_safely, repeats))

    def _run(self, ir: EditableIR, pipeline: Pipeline, edit: Edit | None) -> Verdict:
        """In a child: make the edit, and run the case if it is valid, or the input was not."""
        self._is_child = True
        if not self._dumps_matter:
            skip_diagnostic_dumps()
        if edit is None:
            return self._criterion.run(ir, pipeline, must_verify=False)
        if edit() is False or count_undominated_uses(ir.module) > self._undominated:
            return None
        return self._criterion.run(ir, pipeline, self._must_verify)

    def _accept(
        self, ir: EditableIR, pipeline: Pipeline, tried: Tried, key: ModuleKey | None = None
    ) -> None:
        if key is None or pipeline is not self.pipeline:
            self._refused.clear()  # The answers may change with the pipeline.
        self._key = key or self._measurer.key(ir.module)
        record = tried.record
        assert record is not None
        self.ir, self.module = ir, ir.module
        self.pipeline = pipeline.with_decisions(record.decisions)
        self.failing_step = tried.failure.step if tried.failure else None
        self.failing_op = record.diagnosis.op if record.diagnosis else None
        self._undominated = self._undominated and count_undominated_uses(ir.module)
        self.best = Best(ir.freeze(), record)
        self._criterion.accept(tried)
        self.successes += 1


class Trail:
    """Some of the cases that were once the best, from the input on.

    The search runs each candidate once. When a deletion leaves a program that reads garbage, a test
    may still hold on it now and then, and from there the search can delete the bug itself.
    """

    def __init__(self) -> None:
        self._cases: list[Best] = []

    def add(self, best: Best | None) -> None:
        cases = self._cases
        if best and not (cases and cases[-1] is best):
            cases.append(best)
            if len(cases) > _MOST_REMEMBERED:
                del cases[1:-1:2]

    def back_to_steady(self, reopen: Callable[[Best], Search]) -> Best | None:
        """Bisect for the last case that always holds. None if not even the input does."""
        cases, runs = self._cases, range(MANY_RUNS)
        if reopen(cases[0]).lapse(runs, is_input=True):
            return None
        first_unsteady = bisect_left(
            cases, True, 1, key=lambda best: bool(reopen(best).lapse(runs))
        )
        del cases[first_unsteady:]
        return cases[-1]
