"""The criteria of a reduction: each says whether a candidate is still the bug."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Attempt
from repro.backends.backend import EditableIR
from repro.backends.case import Case
from repro.backends.replay import compare
from repro.backends.watcher import deadline, report
from repro.errors import ReproError
from repro.interpreter.data import Difference, Lead, simpler_inputs
from repro.ir.symbols import walk
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reduce.checks import ShellCommand, UsersFunction, function_check
from repro.reduce.surgery import is_stand_in
from repro.reproducer.failure.model import cause_of
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text
from repro.run.blame import Blame
from repro.run.record import Record
from repro.run.results import ResultComparer, lead_of

Verdict = Record | str | None
"""The record of a candidate's run, or a test's objection to it, or None if it was not run."""
Tried = Attempt[Verdict]

_LEAST_STEPS_PER_CALL = 20_000
_MOST_INPUTS = 40
_MOST_SIMPLER_INPUTS = 2000


class Criterion:
    """`run` and `replay` are called in a child. The other methods judge what came back."""

    is_timed = False
    """Two children at once would disturb each other."""
    can_be_pickled = True
    warning_for_empty_module: str | None = None
    """What to tell the user if it holds even with no IR."""

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        """On IR that is being reduced."""
        return ir.run(pipeline, must_verify=must_verify)

    def replay(self, case: Case) -> Verdict:
        """On a file, from its text."""
        return case.replay_here()

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        """Before a reduction: try the input and return that, or raise to say why it won't do."""
        raise NotImplementedError

    def holds(self, tried: Tried) -> bool:
        raise NotImplementedError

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

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        """What to put in place of a deleted value, in the order to try: see `runnable.py`."""
        return ("casts",)

    def describe(self, tried: Tried) -> str:
        if tried.problem is not None:
            return str(tried.problem)
        if isinstance(tried.value, str):
            return f"it ended with {tried.value}"
        return f"it failed with {cause_of(tried.failure)}" if tried.failure else "it succeeded"


class SameFailure(Criterion):
    """The pipeline still fails as it does on the input."""

    _signature = ""
    _hang: Blame | None = None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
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

    def holds(self, tried: Tried) -> bool:
        if tried.failure is None or tried.failure.signature != self._signature:
            return False
        return self._hang is None or _is_same_hang(self._hang, _blame_for_hang(tried))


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

    def stand_ins(self, module: ModuleOp) -> Sequence[str]:
        return ("constants",)


def failure_criterion(file: ReproducerFile) -> SameFailure:
    """For reducing the failure that `file` records."""
    if file.is_miscompile and file.tool:
        return ChangedOutput()
    return ChangedResult(file) if file.is_miscompile else SameFailure()


class StaysSlow(Criterion):
    """The passes still succeed, and still take longer than `--slower-than`."""

    is_timed = True

    def __init__(self, seconds: float) -> None:
        self._seconds = self._with_margin = seconds

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        if not self.holds(first := try_input()):
            raise ReproError(
                f"the input is not slower than {self._seconds:g} s: {self.describe(first)}"
            )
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

    def _ask(
        self, test: Callable[[Record], str | None], file: ReproducerFile, pipeline: Pipeline
    ) -> Verdict:
        record = Record(pipeline.without_passes(), file.verify_each)
        with deadline("the test had ended"):
            return test(record) or record


class PassesCommand(UsersTest):
    """The command exits with 0 on the candidate, written as a reproducer."""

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
        if not self.holds(first := try_input()):
            # The test may look for text that generic form does not have.
            self._needs_custom_form = True
            first = try_input()
        if not self.holds(first):
            raise ReproError(f"the test must exit with 0 on the input, but {self.describe(first)}")
        return first

    def _test(self, text: IRText, file: ReproducerFile, pipeline: Pipeline) -> Verdict:
        def test(record: Record) -> str | None:
            return self._command.objection_to(file_text(record.reproducer(text)))

        return self._ask(test, file, pipeline)


class PassesFunction(UsersTest):
    """The function returns true for the candidate, which it is free to change."""

    can_be_pickled = False

    def __init__(self, function: UsersFunction) -> None:
        self._check = function_check(function)

    def run(self, ir: EditableIR, pipeline: Pipeline, must_verify: bool) -> Verdict:
        if must_verify and not ir.verifies():
            return None
        return self._ask(lambda _: self._check(ir), ir.file, pipeline)

    def replay(self, case: Case) -> Verdict:
        return self.run(case.load_here(), case.pipeline, must_verify=False)

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Tried]) -> Tried:
        if not self.holds(first := try_input()):
            raise ReproError(f"the test must return true for the input, but {self.describe(first)}")
        return first
