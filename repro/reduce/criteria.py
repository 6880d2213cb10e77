"""The criteria of a reduction: each says whether a candidate is still the bug."""

import logging
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, islice

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Attempt
from repro.backends.backend import EditableIR
from repro.backends.case import Case
from repro.backends.replay import compare
from repro.backends.watcher import deadline, report
from repro.display import labelled, shorten
from repro.errors import ReproError
from repro.interpreter.data import Difference, Lead, simpler_inputs
from repro.ir.symbols import walk
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reduce.checks import ShellCommand, UsersFunction, function_check
from repro.reduce.reductions.attributes import drop_attributes
from repro.reduce.reductions.ops import delete_ops, outline_ops, unwrap_ops
from repro.reduce.reductions.schedule import ReductionFunction
from repro.reduce.reductions.values import drop_values
from repro.reduce.surgery import is_stand_in
from repro.reproducer.failure.model import Failure, cause_of
from repro.reproducer.failure.signature import for_any_build
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text
from repro.run.blame import Blame
from repro.run.record import Record
from repro.run.results import ResultComparer, lead_of

Verdict = Record | str | None
"""The record of a candidate's run, or a test's objection to it, or None if it was not run."""
Tried = Attempt[Verdict]
Schedule = Sequence[tuple[str, ReductionFunction]]

MANY_RUNS = 20
"""What holds three times in four gets through that many runs once in 300 times."""

_TESTING = "the test had ended"
_RUNS_TO_LEARN = 10
_MOST_SITES = 3
_LEAST_STEPS_PER_CALL = 20_000
_MOST_INPUTS = 40
_MOST_SIMPLER_INPUTS = 2000


class Criterion:
    """`run` and `replay` are called in a child. The other methods judge what came back."""

    is_timed = False
    """Two children at once would disturb each other."""
    repeats = 0
    """How many more times a candidate must hold before the search takes it."""
    confirmations = 0
    """How many more times the result must hold, to show that it does not by chance."""
    is_confirmed_alone = False
    """Whether to repeat a case only one run at a time, as runs are likely to disturb each other."""
    can_be_pickled = True
    warning_for_empty_module: str | None = None
    """What to tell the user if it holds even with no IR."""
    _complaint = ""
    """Begins the error for an input on which it does not hold."""

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        """On IR that is being reduced."""
        return ir.run(pipeline, must_verify=must_verify)

    def replay(self, case: Case) -> Verdict:
        """On a file, from its text."""
        return case.replay_here()

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        """Before a reduction: try the input and return that, or raise to say why it won't do."""
        if not self.holds(first := try_input()):
            raise ReproError(self._complaint + self.describe(first))
        return first

    def holds(self, tried: Tried) -> bool:
        raise NotImplementedError

    def widen(self, odd: Tried, try_input: Callable[[], Tried]) -> bool:
        """Accept `odd`, a run of the input that failed in another way, if the input only varies.

        Returns whether it did so.
        """
        return False

    def holds_safely(self, tried: Tried) -> bool:
        """With enough to spare that it will hold again."""
        return self.holds(tried)

    def holds_for_plain_ir(self, tried: Tried) -> bool:
        """For a test with a RUN line, which has lost all that the trailer held."""
        return self.holds(tried)

    def accept(self, tried: Tried) -> None:
        """Called for each candidate that becomes the best so far."""

    def simpler(self) -> Iterator["Criterion"]:
        """Criteria that look for the same fault with a simpler input to the program."""
        return iter(())

    def arrange(self, schedule: Schedule) -> Schedule:
        """The reductions that are worth their tries, in the order that needs the fewest."""
        return schedule

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        """What to put in place of a deleted value, in the order to try: see `fill_stand_ins`."""
        return ("casts",)

    def describe(self, tried: Tried) -> str:
        if tried.problem is not None:
            return str(tried.problem)
        if isinstance(tried.value, str):
            return f"it ended with {tried.value}"
        return f"it failed with {cause_of(tried.failure)}" if tried.failure else "it succeeded"


class SameFailure(Criterion):
    """The pipeline still fails as it does on the input, in any of the ways that it does there."""

    _seen: tuple[Failure, ...] = ()
    """The input's failures, one for each signature."""
    _hang: Blame | None = None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        first = earliest = try_input()
        if self.holds(first):  # Only after a restart, when the failure is known already.
            return first
        replay = compare(file, first.failure)
        # The pass may word its error in several ways, of which the file records one.
        for _ in range(_RUNS_TO_LEARN):
            if replay.verdict != "different" or not _may_be_variants(file.failure, first.failure):
                break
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
        if not self._seen:
            self._seen, self.confirmations = (first.failure,), _confirmations_for(first.failure)
        self._hang = _blame_for_hang(first)
        if earliest is not first:
            self.widen(earliest, try_input)
        return first

    def widen(self, odd: Tried, try_input: Callable[[], Tried]) -> bool:
        seen = {failure.signature: failure for failure in self._seen}
        for tried in chain([odd], (try_input() for _ in range(_RUNS_TO_LEARN))):
            if tried.failure is None or not _may_be_variants(self._seen[0], tried.failure):
                return False
            seen.setdefault(tried.failure.signature, tried.failure)
        # If most runs bring a new message, then there is no set of them to hold on to.
        if len(set(map(for_any_build, seen))) > _RUNS_TO_LEARN // 2:
            return False
        self._seen, self.confirmations = tuple(seen.values()), MANY_RUNS
        causes = dict.fromkeys(shorten(cause_of(failure), lines=4) for failure in self._seen)
        logging.getLogger("repro").warning(
            "the input always fails, but %s varies from run to run. All these count:\n%s",
            "its message" if len(causes) > 1 else "the place in the code",
            labelled(("cause", cause) for cause in causes),
        )
        return True

    def holds(self, tried: Tried) -> bool:
        # Memory that is corrupt can make a program crash anywhere, so many sites count as any.
        key = for_any_build if len(self._seen) > _MOST_SITES else str
        known = [key(failure.signature) for failure in self._seen]
        if tried.failure is None or key(tried.failure.signature) not in known:
            return False
        return self._hang is None or _is_same_hang(self._hang, _blame_for_hang(tried))


def _may_be_variants(one: Failure | None, other: Failure | None) -> bool:
    if one is None or other is None or {one.kind, other.kind} & {"timeout", "miscompile"}:
        return False
    return one.pass_name == other.pass_name


def _confirmations_for(failure: Failure) -> int:
    """Native code can come to crash by chance as the IR shrinks, which an error seldom does."""
    if failure.kind in ("timeout", "miscompile"):
        # A hang is checked with the full time limit, and a comparison runs the program itself.
        return 0
    is_native = failure.type.startswith("SIG") or "@" in failure.signature
    return MANY_RUNS // 2 if is_native else 2


def _blame_for_hang(tried: Tried) -> Blame | None:
    is_hang = tried.failure is not None and tried.failure.kind == "timeout"
    return tried.record.blame if tried.record and is_hang else None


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


class ChangedResult(SameFailure):
    """The passes still change what a function does.

    It keeps the function and the input that showed that last, and tries them first.
    """

    def __init__(self, file: ReproducerFile) -> None:
        self._lead = lead_of(file.failure)

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        comparer = ResultComparer(pipeline, self._lead and self._lead._replace(only_function=True))
        record = ir.run(pipeline, must_verify=must_verify, results=comparer)
        report(comparer.difference)
        return record

    def holds_for_plain_ir(self, tried: Tried) -> bool:
        # Without the stored input, a seeded one may show the fault as another kind of change.
        return tried.failure is not None and tried.failure.kind == "miscompile"

    def accept(self, tried: Tried) -> None:
        [difference] = tried.reported(Difference)
        # An edit may well make a loop endless, and each such candidate uses up all of this.
        steps = max(_LEAST_STEPS_PER_CALL, 4 * difference.cost)
        self._lead = Lead(
            difference.function, [difference.input], most_inputs=_MOST_INPUTS, steps_per_call=steps
        )
        self._batch = max(1, min(50, _LEAST_STEPS_PER_CALL // (5 * difference.cost + 5)))

    def simpler(self) -> Iterator[Criterion]:
        assert self._lead is not None
        inputs = islice(
            simpler_inputs(self._lead.inputs[0]), min(_MOST_SIMPLER_INPUTS, 40 * self._batch)
        )
        while batch := list(islice(inputs, self._batch)):
            criterion = copy(self)
            criterion._lead = self._lead._replace(inputs=batch, only_inputs=True)
            yield criterion

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        return ("arguments", "constants")


class ChangedOutput(SameFailure):
    """The passes still change what a native `main` prints. Its backend keeps it defined."""

    def arrange(self, schedule: Schedule) -> Schedule:
        # Outlining deletes `main`. An op that can be run is invalid without one of its operands or
        # a required property, and the tool fills in again each property that has a default.
        skipped = (outline_ops, drop_values, drop_attributes)
        arranged = [each for each in schedule if each[1] not in (*skipped, unwrap_ops)]
        # Deleting tries each level of a nest of loops in turn, mostly in vain. So once whole
        # functions and whole nests have gone, the nests that stay are made shallow first.
        at = [reduction for _, reduction in arranged].index(delete_ops)
        arranged[at : at + 1] = [
            ("deleting ops", partial(delete_ops, stop=2)),
            ("unwrapping regions", unwrap_ops),
            ("deleting ops", partial(delete_ops, start=2)),
        ]
        return arranged

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        return ("constants",)


def failure_criterion(file: ReproducerFile) -> SameFailure:
    """For reducing the failure that `file` records."""
    if file.is_miscompile and file.tool:
        return ChangedOutput()
    return ChangedResult(file) if file.is_miscompile else SameFailure()


class StaysSlow(Criterion):
    """The passes still succeed, and still take longer than `--slower-than`."""

    is_timed = is_confirmed_alone = True
    repeats = 1  # One slow run may be due to a busy machine.

    def __init__(self, seconds: float) -> None:
        self._seconds = self._with_margin = seconds
        self._complaint = f"the input is not slower than {seconds:g} s: "

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        first = super().calibrate(file, try_input)
        self._with_margin = min(1.3 * self._seconds, (self._seconds + _took(first)) / 2)
        return first

    def holds(self, tried: Tried) -> bool:
        return _took(tried) > self._seconds

    def holds_safely(self, tried: Tried) -> bool:
        return _took(tried) > self._with_margin

    def describe(self, tried: Tried) -> str:
        took = _took(tried)
        return f"its passes took {took:.3g} s" if took else super().describe(tried)


def _took(tried: Tried) -> float:
    return tried.record.total_seconds if tried.record and not tried.failure else 0.0


class UsersTest(Criterion):
    """The user's `--test` accepts the candidate. No pass is run, unless the test runs it."""

    confirmations = MANY_RUNS
    is_confirmed_alone = True
    warning_for_empty_module = (
        "the test also holds for an empty module, so that is what the IR will shrink to. "
        "It should fail on a candidate that it cannot run or that lacks what it looks for"
    )

    def holds(self, tried: Tried) -> bool:
        return tried.record is not None

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        # The test may be running the IR, but only if that has functions, and no casts already.
        ops = list(walk(module))
        may_run = any(op.name == "func.func" for op in ops) and not any(map(is_stand_in, ops))
        return ("constants", "casts") if may_run else ("casts",)


class PassesCommand(UsersTest):
    """The command exits with 0 on the candidate, written as a reproducer."""

    _complaint = "the test must exit with 0 on the input, but "

    def __init__(self, command: str) -> None:
        self._command, self._needs_custom_form = ShellCommand(command), False

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        if must_verify and not ir.verifies():
            return None
        text = ir.write_for_people() if self._needs_custom_form else ir.write()
        return self._test(text, ir.file, pipeline)

    def replay(self, case: Case) -> Verdict:
        return self._test(case.file.ir, case.file, case.pipeline)

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        if self.holds(first := try_input()):
            return first
        # The test may look for text that generic form does not have.
        self._needs_custom_form = True
        return super().calibrate(file, try_input)

    def _test(self, text: IRText, file: ReproducerFile, pipeline: Pipeline) -> Verdict:
        record = Record(pipeline.without_passes(), file.verify_each)
        with deadline(_TESTING):
            return self._command.objection_to(file_text(record.reproducer(text))) or record


class PassesFunction(UsersTest):
    """The function returns true for the candidate, which it is free to change."""

    can_be_pickled = False
    _complaint = "the test must return true for the input, but "

    def __init__(self, function: UsersFunction) -> None:
        self._check = function_check(function)

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        if must_verify and not ir.verifies():
            return None
        with deadline(_TESTING):
            return self._check(ir) or Record(pipeline.without_passes(), ir.file.verify_each)

    def replay(self, case: Case) -> Verdict:
        return self.run(case.load_here(), case.pipeline, must_verify=False)
