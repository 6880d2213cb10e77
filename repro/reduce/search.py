"""The `Problem` that reductions work on: each candidate is tried in a child forked from it.

The child edits its own copy of the IR. If it stays interesting, the parent makes the same edit.
With several jobs, later candidates start early and are thrown away if an earlier one succeeds,
so the result is that of trying them one by one.
"""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from mmap import mmap
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, Trial, Work, ample_memory
from repro.backends.backend import Backend
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.dominance import count_undominated_uses
from repro.ir.symbols import children, walk
from repro.pipeline.model import Pipeline
from repro.reduce import surgery
from repro.reduce.criteria import Oracle
from repro.reduce.order import DIGEST_BYTES, Measurer, ModuleKey, digest, pipeline_key
from repro.reduce.problem import Edit, Problem
from repro.reduce.reductions.schedule import PatternError
from repro.reproducer.model import ReproducerFile
from repro.run.record import Record
from repro.system.child import Send


class Answers:
    """Only the child that edits a module sees the result, and that child may then crash.

    So it first leaves the module's digest in memory that it shares with the parent.
    """

    def __init__(self) -> None:
        self._refused: set[bytes] = set()
        self._digests: dict[int, mmap] = {}

    def expect(self, candidate: int) -> None:
        """In the parent, just before it forks the child for the candidate with this number."""
        self._digests[candidate] = self._latest = mmap(-1, DIGEST_BYTES)

    def is_new(self, module_text: str) -> bool:
        """In that child."""
        self._latest[:] = digest(module_text)
        return self._latest[:] not in self._refused

    def refuse(self, candidate: int) -> None:
        self._refused.add(self._digests.pop(candidate)[:])

    def forget(self) -> None:
        """For when the pipeline changes, as the answers may change with it."""
        self._refused.clear()


class Best(NamedTuple):
    """The smallest interesting case so far. Later edits to the module leave it as it is."""

    snapshot: Snapshot
    record: Record


class Search(Problem):
    def __init__(
        self,
        file: ReproducerFile,
        backend: Backend,
        oracle: Oracle,
        *,
        jobs: int,
        timeout: float,
        on_try: Callable[["Search"], None],
    ) -> None:
        self._file, self._backend, self._oracle = file, backend, oracle
        self._jobs = 1 if oracle.is_timed else jobs
        self._on_try = on_try
        self.timeout = timeout
        self.give_up_at = float("inf")
        self.stand_ins = "casts"
        self.tries = self.successes = 0
        self.pipeline = backend.prepare(file)
        self.module = backend.load(file)
        self.failing_step = None
        self.best: Best | None = None
        self._memory: int | None = None
        self._must_verify = self._is_child = self._dumps_matter = self._has_warned = False
        self._undominated = 0
        """Uses that come before their definition. No candidate may have more than the input."""
        self._measurer, self._answers = Measurer(), Answers()

    def run_unchanged(self) -> Outcome:
        self.tries += 1
        return self._outcome(partial(self._attempt, self.module, self.pipeline, None))

    def begin(self, first: Outcome) -> None:
        """Start from the input, given the run that showed it to be interesting."""
        self._undominated = count_undominated_uses(self.module)
        assert first.record is not None
        pipeline = self._backend.keep_to(first.record, self._file, self.pipeline)
        self._accept(self.module, pipeline, first)
        self._memory = ample_memory()
        failure = first.failure
        # xDSL prints the IR into each error. Candidates skip that, unless it fails or is timed.
        self._dumps_matter = self._oracle.is_timed or "printer.py" in (
            failure.traceback if failure else ""
        )
        if self._run_verifies():
            self._must_verify = failure is None or failure.kind != "input"
        elif _was_read_by_tool(first):
            self._must_verify = True
        else:
            checked = self._outcome(lambda _: Outcome(value=self._backend.verifies(self.module)))
            self._must_verify = bool(checked.value)

    def try_edits(self, edits: Iterable[Edit]) -> int | None:
        tried: list[Edit] = []

        def works() -> Iterator[Work]:
            for edit in map(self._with_stand_ins_filled, edits):
                tried.append(edit)
                offer = partial(self._makes_new_smaller_case, edit)
                yield partial(self._attempt, self.module, self.pipeline, offer)

        if (found := self._first_interesting(works())) is None:
            return None
        tried[found[0]]()
        key = self._measurer.key(self.module)
        if not key < self._key:
            raise PatternError("a reduction made two different changes to the same IR")
        self._accept(self.module, self.pipeline, found[1], key)
        return found[0]

    def _with_stand_ins_filled(self, edit: Edit) -> Edit:
        if self.stand_ins == "casts":
            return edit
        from repro.reduce.runnable import fill_stand_ins

        return lambda: edit() is not False and fill_stand_ins(self.module, self.stand_ins)

    def try_simpler_input(self) -> bool:
        case = self._backend, self.module, self.pipeline, self._file.verify_each
        works = (partial(oracle.try_module, *case) for oracle in self._oracle.simpler())
        if (found := self._first_interesting(works)) is not None:
            self._accept(self.module, self.pipeline, found[1], self._key)
        return found is not None

    def try_pipelines(self, pipelines: Iterable[Pipeline]) -> int | None:
        bound: list[tuple[int, Pipeline]] = []
        for index, pipeline in enumerate(pipelines):
            if pipeline_key(pipeline) < pipeline_key(self.pipeline):
                with contextlib.suppress(ReproError):
                    bound.append((index, self._backend.bind(pipeline)))
        works = (partial(self._attempt, self.module, pipeline, None) for _, pipeline in bound)
        if (found := self._first_interesting(works)) is None:
            return None
        index, pipeline = bound[found[0]]
        self._accept(self.module, pipeline, found[1], self._key)
        return index

    def keeping_form(self, edit: Edit) -> Edit:
        def unused_ops() -> int:
            return sum(not surgery.is_used(op) for op in walk(self.module))

        def guarded() -> object:
            if not self._is_child:
                return edit()
            unused = unused_ops()
            was_readable = self._backend.survives_custom_form(self.module)
            return edit() is not False and (
                not was_readable
                or unused_ops() > unused
                or self._backend.survives_custom_form(self.module)
            )

        return guarded

    def needs_ir(self, pipeline: Pipeline) -> bool:
        def work(send: Send) -> Outcome:
            empty = partial(surgery.delete, children(self.module))
            return self._attempt(self.module, self._backend.bind(pipeline), empty, send)

        return not self._oracle.holds(self._outcome(work))

    def try_skipping(self, steps: int) -> bool:
        first = self.pipeline.with_steps(*self.pipeline.steps[:steps])
        rest = self.pipeline.with_steps(*self.pipeline.steps[steps:])

        def work(send: Send) -> Outcome:
            return Outcome(value=self._backend.output_of(self.module, first, send))

        ir = self._outcome(work).value
        # IR with a part missing is no starting point.
        if ir is None or ir.missing:
            return False
        try:
            module = self._backend.load(replace(self._file, ir=ir))
        except ReproError:
            return False
        # An edit that does nothing, so that the new IR is checked like any other candidate.
        found = self._first_interesting([partial(self._attempt, module, rest, lambda: None)])
        if found is not None:
            self._accept(module, rest, found[1])
        return found is not None

    def _makes_new_smaller_case(self, edit: Edit) -> bool:
        if edit() is False:
            return False
        key = self._measurer.key(self.module)
        return key < self._key and self._answers.is_new(key.text)

    def _trial(self, work: Work) -> Trial:
        return Trial(work, self.timeout, memory=self._memory)

    def _outcome(self, work: Work) -> Outcome:
        with self._trial(work) as trial:
            return trial.wait(self.give_up_at)

    def _first_interesting(self, works: Iterable[Work]) -> tuple[int, Outcome] | None:
        waiting = enumerate(works)
        running: deque[tuple[int, Work, Trial]] = deque()
        try:
            while True:
                for index, work in islice(waiting, self._jobs - len(running)):
                    self._answers.expect(index)
                    running.append((index, work, self._trial(work)))
                if not running:
                    return None
                index, work, trial = running.popleft()
                with trial:
                    outcome = trial.wait(self.give_up_at)
                self.tries += 1
                self._on_try(self)
                if isinstance(outcome.problem, PatternError) and not self._has_warned:
                    self._has_warned = True
                    logging.getLogger("repro").warning("%s", outcome.problem)
                if self._oracle.holds_safely(outcome) and self._holds_again(work):
                    return index, outcome
                self._answers.refuse(index)
                if time.monotonic() > self.give_up_at:
                    raise TimeoutError
        finally:
            for _, _, trial in running:
                trial.close()

    def _holds_again(self, work: Work) -> bool:
        """A timed candidate is run twice, as one slow run may be due to a busy machine."""
        return not self._oracle.is_timed or self._oracle.holds_safely(self._outcome(work))

    def _run_verifies(self) -> bool:
        return self._oracle.runs_pipeline and self._file.verify_each and self._backend.runs_in_place

    def _attempt(
        self, module: ModuleOp, pipeline: Pipeline, edit: Edit | None, send: Send
    ) -> Outcome:
        """In a child: make the edit, and run the case if it is valid, or the input was not."""
        self._is_child = True
        backend, oracle = self._backend, self._oracle
        run = partial(oracle.try_module, backend, module, pipeline, self._file.verify_each, send)
        if edit is None:
            return run()
        if not self._dumps_matter:
            skip_diagnostic_dumps()
        if edit() is False or count_undominated_uses(module) > self._undominated:
            return Outcome()
        if not self._must_verify or self._run_verifies():
            return run()
        if backend.runs_in_place:
            return run() if backend.verifies(module) else Outcome()
        # Verifying takes as long as running, and most candidates are not interesting anyway.
        outcome = run()
        if oracle.holds(outcome) and (_was_read_by_tool(outcome) or backend.verifies(module)):
            return outcome
        return Outcome()

    def _accept(
        self, module: ModuleOp, pipeline: Pipeline, outcome: Outcome, key: ModuleKey | None = None
    ) -> None:
        if key is None or pipeline is not self.pipeline:
            self._answers.forget()
        self._key = key or self._measurer.key(module)
        record = outcome.record
        assert record is not None
        self.module, self.pipeline = module, pipeline.with_decisions(record.decisions)
        self.failing_step = outcome.failure.step if outcome.failure else None
        self._undominated = self._undominated and count_undominated_uses(module)
        self.best = Best(Snapshot(module), record)
        self._oracle.accept(outcome)
        self.successes += 1


def _was_read_by_tool(outcome: Outcome) -> bool:
    """An outside tool runs no pass on IR that does not verify."""
    record = outcome.record
    return record is not None and (record.tool_seconds, record.tool_pass) != (None, None)
