"""Follow a module's functions from stage to stage, and find the first whose results change."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from repro.compat.snapshot import Snapshot
from repro.interpreter.behaviour import Behaviour, contrast, observe, steps_to_pass, summary
from repro.interpreter.data import Coverage, Difference, Input, Lead
from repro.interpreter.executable import Executable, call_types, executables, least_steps
from repro.interpreter.inputs import constants_in, fits, inputs_like, is_small, seeded_inputs
from repro.interpreter.values import OutOfSteps, Stop, Undefined
from repro.ir.symbols import symbol_name

MAX_INPUTS = 100
MIN_INPUTS = 3
STEPS_PER_FUNCTION = 30_000
"""Once `MIN_INPUTS` are kept, more are added until they take this many steps together."""
STEPS_PER_CALL = 1_000_000

_MAX_DRAWS = 3 * MAX_INPUTS
_SLOWDOWN_ALLOWED = 100
_NOT_PUBLIC = (StringAttr("private"), StringAttr("nested"))


class Baseline:
    """The inputs chosen for a function, and what its last good version did on each."""

    def __init__(self, name: str, steps_per_call: int | None) -> None:
        self._name, self._limit = name, steps_per_call or STEPS_PER_CALL
        self.cases: list[tuple[Input, Behaviour]] = []
        self.dropped: Counter[str] = Counter()
        """How many inputs were dropped for each reason."""

    def choose(self, executable: Executable, function: Operation, inputs: Iterable[Input]) -> None:
        """Try `inputs`, and keep the useful ones until there are enough or the budget is spent."""
        if least_steps(executable, function) > self._limit:
            raise OutOfSteps("its loops pass the step budget")
        tried: set[str] = set()
        spent = wasted = longest = 0
        for input in islice(inputs, _MAX_DRAWS):
            # Compare inputs by their text, because 0.0 == -0.0.
            if (key := repr(input)) in tried:
                continue
            tried.add(key)
            # Only the first inputs get the whole budget, so that one slow input cannot use it up.
            is_first = not self.cases and len(tried) <= MIN_INPUTS
            budget = self._limit if is_first else max(STEPS_PER_FUNCTION // 10, 10 * longest)
            seen = observe(executable, function, input, min(budget, self._limit))
            if (reason := seen.why_useless()) is None:
                self.cases.append((input, seen))
                spent += seen.steps * seen.runs
            else:
                self.dropped[reason] += 1
                wasted += max(seen.steps * seen.runs, steps_to_pass(input))
            if not isinstance(seen.stop, OutOfSteps) and (is_first or is_small(input)):
                longest = max(longest, seen.steps)
            is_costly = max(spent, wasted // 4) > STEPS_PER_FUNCTION
            enough = MIN_INPUTS if is_costly else MAX_INPUTS
            if len(self.cases) >= enough or spent + wasted > 1.5 * self._limit:
                return

    def check(self, executable: Executable, function: Operation) -> Difference | str | None:
        """Run a new version of the function, and return the first change in its results.

        A string says why it cannot be compared. None means that it agrees, and is now the baseline.
        """
        kept: list[tuple[Input, Behaviour]] = []
        dropped: Counter[str] = Counter()
        for input, before in self.cases:
            # A pass may turn one op into a loop that is long for large operands, so only a small
            # input can show that a function no longer ends.
            may_be_endless = is_small(input)
            factor = _SLOWDOWN_ALLOWED if may_be_endless else 10
            budget = min(factor * (before.steps + 1000), 10 * STEPS_PER_CALL)
            after = observe(executable, function, input, budget)
            differs = partial(Difference, self._name, input, cost=before.steps)
            is_finished = after.stop is None and not after.is_erratic
            if is_finished and (found := contrast(before, after)) is not None:
                effect = "Undefined" if found.is_poison else "WrongResult"
                return differs(found.before, found.after, effect)
            if after.race is not None and before.race is None:
                return differs(summary(before), f"undefined: {after.race}", "Undefined")
            if after.is_erratic:
                dropped["the result depends on the target"] += 1
            elif isinstance(after.stop, Undefined):
                return differs(summary(before), f"undefined: {after.stop}", "Undefined")
            elif isinstance(after.stop, OutOfSteps) and may_be_endless:
                took = f"{summary(before)}, in {before.steps:,} steps"
                return differs(took, f"does not end in {budget:,} steps", "Endless")
            elif after.stop is not None:
                dropped[str(after.stop)] += 1
            else:
                kept.append((input, after))
        if not kept:
            return dropped.most_common(1)[0][0]
        self.cases = kept
        self.dropped += dropped
        return None


class _Copy:
    """The module as it was at one stage, kept in case a later stage can be compared with it."""

    def __init__(self, module: ModuleOp, stage: int) -> None:
        self._module, self.stage = module.clone(), stage

    @cached_property
    def functions(self) -> dict[str, tuple[Executable, Operation]]:
        return {name: (executable, op) for name, executable, op, _ in _functions(self._module)}


@dataclass
class _History:
    """What the comparison knows of one function, over all stages so far."""

    first_stage: int
    snapshot: Snapshot | None = None
    baselines: dict[Any, tuple[Baseline | _Copy, int]] = field(default_factory=dict)
    """For each signature that it has had: a baseline, and the last stage known to match it.

    Until there is a second version to compare, a copy of the first stands for the baseline.
    """
    current: Any = None
    """The signature whose baseline holds for the function as it is now, if any does."""
    gap: tuple[int, str] | None = None
    """The first stage that no comparison spans, and why."""
    has_changed: bool = False
    was_compared: bool = False
    origins: dict[str, None] = field(default_factory=dict)
    callers: list[str] = field(default_factory=list)
    """For a private function, the public functions through which it is compared."""

    def note_gap(self, stage: int, reason: str) -> None:
        self.current = None
        if self.gap is None or stage < self.gap[0]:
            self.gap = stage, reason


class Comparison:
    """Compares each function's results from one stage of a pipeline to the next.

    Stage 0 is the module as it is given. Call `advance` after each change to it. A function that
    cannot be run at some stage has a gap there, which closes if a later version can be compared.
    """

    def __init__(self, module: ModuleOp, lead: Lead | None = None) -> None:
        self._lead = lead or Lead("", ())
        self._histories: dict[str, _History] = {}
        self._copy: _Copy | None = None
        self._is_narrow = self._lead.only_function and any(
            name == self._lead.function and not callers
            for name, _, _, callers in _functions(module)
        )
        self.advance(module, 0)

    def advance(self, module: ModuleOp, stage: int) -> Difference | None:
        """Compare each function that has changed with the last version of it that could be run."""
        missing, self._copy = set(self._histories), None
        functions = sorted(_functions(module), key=lambda each: each[0] != self._lead.function)
        for name, executable, function, callers in functions:
            if self._is_narrow and name != self._lead.function:
                continue
            missing.discard(name)
            history = self._histories.setdefault(name, _History(stage, callers=callers))
            if history.callers or callers:
                continue
            difference = self._follow(name, history, module, executable, function, stage)
            if difference is not None:
                return difference
        for name in missing:
            self._histories[name].snapshot = None
            self._histories[name].note_gap(stage, "it is gone")
        return None

    def _follow(
        self,
        name: str,
        history: _History,
        module: ModuleOp,
        executable: Executable,
        function: Operation,
        stage: int,
    ) -> Difference | None:
        """Bring one function's history up to `stage`, running it only if it has changed."""
        needed = executable.needs(function)
        old, history.snapshot = history.snapshot, Snapshot(*needed)
        if old is not None and old.same_as(history.snapshot):
            if history.current is not None:
                history.baselines[history.current] = history.baselines[history.current][0], stage
            return None
        history.has_changed |= stage > history.first_stage
        signature = call_types(function)
        is_new_signature = bool(history.baselines) and signature not in history.baselines
        if is_new_signature:
            history.note_gap(stage, "its signature changed")
        if (obstacle := executable.obstacle(function)) is not None:
            history.note_gap(stage, obstacle)
            return None
        history.origins |= dict.fromkeys(executable.origins(function))
        if (baseline := self._baseline(name, history, signature)) is not None:
            last_good = history.baselines[signature][1]
            outcome = baseline.check(executable, function)
            if isinstance(outcome, Difference):
                history.snapshot = None
                return outcome._replace(since=last_good + 1, origins=tuple(history.origins))
            if outcome is not None:
                history.note_gap(stage, outcome)
                return None
            history.was_compared = True
            if history.gap is not None and history.gap[0] > last_good:
                history.gap = None
            history.baselines[signature] = baseline, stage
        else:
            self._copy = self._copy or _Copy(module, stage)
            history.baselines[signature] = self._copy, stage
        history.current = signature
        return None

    def _baseline(self, name: str, history: _History, signature: Any) -> Baseline | None:
        """What an earlier version with this signature did. That is run now, if it has not been."""
        earlier, last_good = history.baselines.get(signature, (None, 0))
        if not isinstance(earlier, _Copy):
            return earlier
        executable, function = earlier.functions[name]
        inputs = self._inputs(name, signature[0], executable.needs(function))
        baseline = Baseline(name, self._lead.steps_per_call)
        try:
            baseline.choose(executable, function, inputs)
        except Stop as stop:
            baseline.dropped[str(stop)] += 1
        if not baseline.cases:
            commonest = "".join(f" ({reason})" for reason, _ in baseline.dropped.most_common(1))
            history.note_gap(earlier.stage, f"no input could be used{commonest}")
            return None
        history.baselines[signature] = baseline, last_good
        return baseline

    def _inputs(self, name: str, types: Sequence[Any], needed: list[Operation]) -> Iterable[Input]:
        lead = self._lead
        if lead.only_inputs:
            return (input for input in lead.inputs if fits(input, types))
        # A reduction may have moved the code into a function of another name.
        is_led = name == lead.function or lead.only_function
        known = chain.from_iterable(inputs_like(input, types) for input in lead.inputs if is_led)
        return islice(chain(known, seeded_inputs(types, constants_in(needed))), lead.most_inputs)

    def gap(self, function: str) -> tuple[int, str] | None:
        """The first stage of `function` that was not compared with the one before, and why."""
        history = self._histories.get(function)
        return (0, "the module does not define it") if history is None else history.gap

    def coverage(self, stage_name: Callable[[int], str]) -> Coverage:
        """How well the functions that stage 0 had were compared."""
        coverage = Coverage()
        for name, history in self._histories.items():
            if history.first_stage > 0:
                continue
            if history.callers:
                callers = map(self._histories.get, history.callers)
                if any(caller is not None and caller.gap is None for caller in callers):
                    coverage.compared.append(name)
                else:
                    coverage.skipped[name] = "it is private, and no caller was fully compared"
                continue
            if history.was_compared:
                baselines = [b for b, _ in history.baselines.values() if isinstance(b, Baseline)]
                coverage.inputs += max(len(baseline.cases) for baseline in baselines)
                coverage.dropped += max(baseline.dropped.total() for baseline in baselines)
            if history.gap is None:
                coverage.compared.append(name)
                coverage.unchanged += 0 if history.has_changed else 1
                continue
            stage, reason = history.gap
            reasons = coverage.partly if history.was_compared else coverage.skipped
            reasons[name] = f"after {stage_name(stage)}, {reason}" if stage else reason
        return coverage


def _functions(module: ModuleOp) -> Iterator[tuple[str, Executable, Operation, list[str]]]:
    """Each function with its name and, if it is private, the public functions that reach it.

    A pass may fit a private function to its callers, so it is only run through them. The same
    goes for one whose visibility is `nested`.
    """
    for prefix, executable in executables(module):
        names = {op: f"{prefix}@{symbol_name(op)}" for op in executable.functions()}
        private = {op for op in names if op.get_attr_or_prop("sym_visibility") in _NOT_PUBLIC}
        callers: dict[Operation, list[str]] = {function: [] for function in names}
        for function, name in names.items():
            if private and function not in private:
                for callee in private.intersection(executable.needs(function)):
                    callers[callee].append(name)
        for function, name in names.items():
            yield name, executable, function, callers[function]
