"""The criteria."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, parse_limit, run_trial
from repro.backends.backend import Backend
from repro.backends.xdsl.backend import XdslBackend
from repro.display import labelled, one_line, shorten
from repro.errors import ReproError
from repro.interpreter.data import Lead, simpler_inputs
from repro.pipeline.model import Pipeline
from repro.reproducer.failure import tool_format_1
from repro.reproducer.failure.model import Failure, cause_of, headline, is_same_failure
from repro.reproducer.model import ReproducerFile, current_versions
from repro.run.blame import Blame
from repro.run.results import MiscompileError, ResultComparer, lead_of
from repro.system.child import Send


class Oracle:
    """`try_module`, `try_file` and `fault_in` run in a child; `holds` judges what came back."""

    is_timed = False
    """Two children at once would disturb each other."""
    runs_pipeline = True
    """Whether `try_module` has the backend run the passes, and so verify the IR."""
    stand_ins: tuple[str, ...] = ("casts",)
    """What a reduction puts for a deleted value, in the order to try: see `reduce/runnable.py`."""
    is_users_test = False
    can_be_pickled = True

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        """On IR that is being reduced."""
        return Outcome(backend.run(module, pipeline, verify_each, send))

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return Outcome(backend.replay(file, pipeline, send))

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        """For bisection: how it shows in the IR as that stands, if it shows there already."""
        return None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        """Before a reduction: try the input and return that, or raise to say why it won't do."""
        return try_input()

    def accept(self, outcome: Outcome) -> None:
        """During a reduction: this is the outcome of the best case so far."""

    def simpler(self) -> Iterator["Oracle"]:
        """Oracles that look for the same fault with a simpler input to the program."""
        return iter(())

    def holds(self, outcome: Outcome) -> bool:
        return outcome.failure is not None

    def holds_safely(self, outcome: Outcome) -> bool:
        """With enough to spare that it will hold again."""
        return self.holds(outcome)

    def holds_for_plain_ir(self, outcome: Outcome) -> bool:
        """For a test with a RUN line, which has lost all that the trailer held."""
        return self.holds(outcome)

    def describe(self, outcome: Outcome) -> str:
        if outcome.problem is not None:
            return str(outcome.problem)
        return f"it failed with {cause_of(outcome.failure)}" if outcome.failure else "it succeeded"

    def try_in_child(
        self, backend: Backend, file: ReproducerFile, timeout: float, *, is_asked: bool = False
    ) -> Outcome:
        """`is_asked` if the user set `timeout`. Raises `ReproError` if the file cannot be run."""
        pipeline = backend.prepare(file)

        def work(send: Send) -> Outcome:
            send(parse_limit(timeout if is_asked else None, timeout))
            return self.try_file(backend, file, pipeline, send)

        return run_trial(work, timeout).checked()


@dataclass(frozen=True, kw_only=True)
class Replay:
    verdict: Literal["succeeds", "same", "different"]
    """With no failure recorded, any failure is "same"."""
    recorded: Failure | None
    observed: Failure | None
    notes: tuple[str, ...]
    blame: Blame | None = None
    """What inside the pass is behind the observed failure, if that can be said."""
    _pipeline: Pipeline = field(repr=False)

    @property
    def exit_code(self) -> int:
        """As `git bisect run` expects."""
        return {"succeeds": 0, "same": 1, "different": 125}[self.verdict]

    def __str__(self) -> str:
        title = {"same": "fails as recorded" if self.recorded else "fails (none was recorded)"}.get(
            self.verdict, "fails differently" if self.observed else "succeeds"
        )
        rows = []
        for label, failure in (("recorded", self.recorded), ("now", self.observed)):
            if failure is not None and (label == "now" or self.verdict != "same"):
                lines = [
                    one_line(headline(failure, self._pipeline)),
                    shorten(cause_of(failure), lines=4),
                    one_line(f"signature {failure.signature}"),
                ]
                rows.append((label, "\n".join(lines)))
        rows += self.blame.rows() if self.blame else []
        rows += [("note", note) for note in self.notes]
        return f"{title}\n{labelled(rows)}".rstrip()


class SameFailure(Oracle):
    _signature = ""
    _hang: Blame | None = None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        first = try_input()
        replay = compare(file, first.failure)
        if first.failure is None:
            raise ReproError(
                f"there is no failure to keep: the pipeline {replay}\n"
                "--slower-than keeps a slow pass slow, and --test keeps what your own check wants."
            )
        if replay.verdict == "different":
            command = "repro-opt --run-reproducer --crash-reproducer=FILE"
            if first.record and first.record.tool:
                command = "repro make -o FILE -- TOOL --run-reproducer"
            raise ReproError(
                f"the input does not reproduce: it {replay}\nTo reduce the new failure, record it "
                f"first with {command}."
            )
        self._signature, self._hang = first.failure.signature, _blame_for_hang(first)
        return first

    def holds(self, outcome: Outcome) -> bool:
        if outcome.failure is None or outcome.failure.signature != self._signature:
            return False
        return self._hang is None or _is_same_hang(self._hang, _blame_for_hang(outcome))


def _blame_for_hang(outcome: Outcome) -> Blame | None:
    is_hang = outcome.failure is not None and outcome.failure.kind == "timeout"
    return outcome.record.blame if outcome.record and is_hang else None


def _is_same_hang(first: Blame, now: Blame | None) -> bool:
    """All hangs of a pass have one signature, so it takes their patterns to tell them apart."""
    if now is None:
        return False
    before, after = (
        [pattern.name for pattern in blame.patterns if not pattern.is_appliers]
        for blame in (first, now)
    )
    if first.repeats:
        return now.repeats and set(before) == set(after)
    # Which other patterns show depends on when the pass was stopped.
    return set(before[:1]) <= set(after)


def compare(file: ReproducerFile, observed: Failure | None) -> Replay:
    is_same = observed and (
        file.failure is None
        or is_same_failure(file.failure, observed)
        or tool_format_1.is_same_bug(file.failure, observed)
    )
    notes = tuple(
        f"recorded with {name} {one_line(file.versions[name])}, replayed with {here}"
        for name, here in current_versions().items()
        if file.versions.get(name, here) != here
    )
    return Replay(
        verdict="succeeds" if observed is None else "same" if is_same else "different",
        recorded=file.failure,
        observed=observed,
        notes=notes,
        _pipeline=file.pipeline,
    )


_LEAST_STEPS_PER_CALL = 20_000
_MOST_INPUTS = 40
_MOST_SIMPLER_INPUTS = 2000


class ChangedResult(SameFailure):
    """It keeps the function and the input that showed the miscompile last, and tries them first."""

    stand_ins = ("arguments", "constants")

    def __init__(self, file: ReproducerFile) -> None:
        self._lead = lead_of(file.failure)

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        assert isinstance(backend, XdslBackend)
        comparer = ResultComparer(pipeline, self._lead and self._lead._replace(only_function=True))
        record = backend.execute(
            module, pipeline, verify_each, send, lenient=True, results=comparer
        )
        return Outcome(record, comparer.difference)

    def holds_for_plain_ir(self, outcome: Outcome) -> bool:
        # Without the stored input, a seeded one may show the fault as another kind of change.
        return outcome.failure is not None and outcome.failure.kind == "miscompile"

    def accept(self, outcome: Outcome) -> None:
        difference = outcome.value
        # An edit may well make a loop endless, and each such candidate uses up all of this.
        steps = max(_LEAST_STEPS_PER_CALL, 4 * difference.cost)
        self._lead = Lead(
            difference.function, [difference.input], most_inputs=_MOST_INPUTS, steps_per_call=steps
        )
        self._batch = max(1, min(50, _LEAST_STEPS_PER_CALL // (5 * difference.cost + 5)))

    def simpler(self) -> Iterator[Oracle]:
        assert self._lead is not None
        inputs = islice(
            simpler_inputs(self._lead.inputs[0]), min(_MOST_SIMPLER_INPUTS, 40 * self._batch)
        )
        while batch := list(islice(inputs, self._batch)):
            oracle = copy(self)
            oracle._lead = self._lead._replace(inputs=batch, only_inputs=True)
            yield oracle


class DiffersFrom(Oracle):
    """For bisection: the call that a file records gives another result than on that file's IR."""

    def __init__(self, file: ReproducerFile) -> None:
        self._file = file

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        """Raises `ReproError` if the call cannot be made on `module`."""
        failure, lead = self._file.failure, lead_of(self._file.failure)
        assert failure is not None
        assert lead is not None
        only_that_call = lead._replace(only_function=True, only_inputs=True)
        comparer = ResultComparer(self._file.pipeline, only_that_call)
        comparer.verify(backend.load(self._file), 0)
        try:
            comparer.verify(module, 1)
        except MiscompileError as error:
            return str(error)
        comparer.require_compared(failure)
        return None


def failure_oracle(file: ReproducerFile) -> SameFailure:
    """For reducing the failure that `file` records."""
    return ChangedResult(file) if file.is_miscompile else SameFailure()


class StaysSlow(Oracle):
    is_timed = True

    def __init__(self, seconds: float) -> None:
        self._seconds = self._with_margin = seconds

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        if not self.holds(first := try_input()):
            raise ReproError(
                f"the input is not slower than {self._seconds:g} s: {self.describe(first)}"
            )
        self._with_margin = min(1.3 * self._seconds, (self._seconds + self._took(first)) / 2)
        return first

    def holds(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._seconds

    def holds_safely(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._with_margin

    def describe(self, outcome: Outcome) -> str:
        took = self._took(outcome)
        return f"its passes took {took:.3g} s" if took else super().describe(outcome)

    def _took(self, outcome: Outcome) -> float:
        return outcome.record.total_seconds if outcome.record and not outcome.failure else 0.0
