"""What one function does on a set of inputs, to be checked against each later version of it."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from xdsl.ir import Operation

from repro.execution.data import Input
from repro.execution.inputs import is_small
from repro.execution.observation import Observation, contrast, observe, summary
from repro.execution.program import Program
from repro.execution.stops import OutOfSteps, Stop, Undefined

MAX_INPUTS = 100
MIN_INPUTS = 3
STEPS_PER_FUNCTION = 30_000
"""Once `MIN_INPUTS` are kept, more are added until they take this many steps together."""
STEPS_PER_CALL = 1_000_000

_MAX_DRAWS = 3 * MAX_INPUTS
_SLOWDOWN_ALLOWED = 100


class Change(NamedTuple):
    input: Input
    before: str
    after: str
    effect: str
    cost: int


class Baseline:
    def __init__(
        self,
        program: Program,
        function: Operation,
        inputs: Iterable[Input],
        steps_per_call: int | None = None,
    ) -> None:
        self._limit = steps_per_call or STEPS_PER_CALL
        self.cases: list[tuple[Input, Observation]] = []
        self.dropped: Counter[str] = Counter()
        """How many inputs were dropped for each reason."""
        try:
            self._choose(program, function, inputs)
        except Stop as stop:
            self.dropped[str(stop)] += 1

    def _choose(self, program: Program, function: Operation, inputs: Iterable[Input]) -> None:
        tried: set[str] = set()
        spent = wasted = longest = 0
        for input in islice(inputs, _MAX_DRAWS):
            # By text, because 0.0 == -0.0.
            if (key := repr(input)) in tried:
                continue
            tried.add(key)
            # An input that makes a loop long is not worth many that do not.
            is_first = not self.cases and len(tried) <= MIN_INPUTS
            budget = self._limit if is_first else max(STEPS_PER_FUNCTION // 10, 10 * longest)
            seen = observe(program, function, input, min(budget, self._limit))
            if (reason := seen.why_useless()) is None:
                self.cases.append((input, seen))
                spent += seen.steps * seen.runs
            else:
                self.dropped[reason] += 1
                wasted += seen.steps * seen.runs
            if not isinstance(seen.stop, OutOfSteps) and (is_first or is_small(input)):
                longest = max(longest, seen.steps)
            is_enough = (
                len(self.cases) >= MIN_INPUTS and max(spent, wasted // 4) > STEPS_PER_FUNCTION
            )
            if is_enough or len(self.cases) == MAX_INPUTS or spent + wasted > 1.5 * self._limit:
                return

    def why_empty(self) -> str:
        commonest = [f" ({reason})" for reason, _ in self.dropped.most_common(1)]
        return "".join(["no input could be used", *commonest])

    def check(self, program: Program, function: Operation) -> Change | str | None:
        """The first change that `function` shows; or why it cannot be compared; or None.

        With None, `function` has become the baseline.
        """
        kept: list[tuple[Input, Observation]] = []
        dropped: Counter[str] = Counter()
        for input, before in self.cases:
            # A pass may turn one op into a loop that is long for large operands, so only a small
            # input can show that a function no longer ends.
            may_be_endless = is_small(input)
            factor = _SLOWDOWN_ALLOWED if may_be_endless else 10
            budget = min(factor * (before.steps + 1000), 10 * STEPS_PER_CALL)
            after = observe(program, function, input, budget)
            if after.is_erratic:
                dropped["the result depends on the target"] += 1
            elif isinstance(after.stop, Undefined):
                return Change(
                    input, summary(before), f"undefined: {after.stop}", "Undefined", before.steps
                )
            elif isinstance(after.stop, OutOfSteps) and may_be_endless:
                took = f"{summary(before)}, in {before.steps:,} steps"
                return Change(
                    input, took, f"does not end in {budget:,} steps", "Endless", before.steps
                )
            elif after.stop is not None:
                dropped[str(after.stop)] += 1
            elif (texts := contrast(before, after)) is not None:
                is_poison = "poison (" in texts[1] and not texts[1].startswith("prints")
                effect = "Undefined" if is_poison else "WrongResult"
                return Change(input, *texts, effect, before.steps)
            else:
                kept.append((input, after))
        if not kept:
            return dropped.most_common(1)[0][0]
        self.cases = kept
        self.dropped += dropped
        return None
