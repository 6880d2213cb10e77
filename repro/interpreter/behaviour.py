"""What one call of a function does, as far as its caller can tell."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.dialects.builtin import MemRefType, ShapedType
from xdsl.ir import Operation

from repro.interpreter.arrays import allocate, as_array, is_shaped
from repro.interpreter.data import Datum, Input
from repro.interpreter.executable import Executable, call_types
from repro.interpreter.machine import Machine, Noise
from repro.interpreter.values import (
    FLOAT_FORMATS,
    CannotRun,
    Poison,
    Stop,
    Undefined,
    boxer,
    element_type,
    fitter,
    type_text,
    unbox,
)

_NOISES = [Noise(seed, sign) for seed in (0, 1) for sign in (1, -1)]
_SPREADS_ALLOWED = 8
_LAST_PLACES_ALLOWED = 4


class Output(NamedTuple):
    """A result of a call, or the final contents of a memref that was passed to it."""

    label: str
    """How a message names it. Empty for a function's only result."""
    datum: Datum
    epsilon: float
    """The machine epsilon of its floats, or 0 for integers."""


@dataclass
class Behaviour:
    """What one call did: its outputs and what it printed, or the `stop` that ended it early.

    `is_erratic`, `misuse` and `race` are copied from the `Machine`. `runs` counts the reruns under
    noise too.
    """

    steps: int
    stop: Stop | None = None
    outputs: list[Output] = field(default_factory=list)
    """The results, and then the memory that was passed in."""
    printed: str | None = ""
    """None if reruns under `Noise` printed something else."""
    spreads: list[list[float]] | None = None
    """For an inexact run, how far noise moves each element of each output."""
    is_erratic: bool = False
    misuse: str | None = None
    race: str | None = None
    runs: int = 1

    def why_useless(self) -> str | None:
        """Why nothing could be learned by comparing another run with this one."""
        if isinstance(self.stop, Undefined):
            return f"undefined behaviour: {self.stop}"
        if self.stop is not None:
            return str(self.stop)
        if self.misuse is not None:
            return f"undefined behaviour: {self.misuse}"
        for _, datum, _ in self.outputs:
            if datum.elements and all(isinstance(number, Poison) for number in datum.elements):
                return f"undefined behaviour: {datum.elements[0].cause}"
        return "the result depends on the target" if self.is_erratic else None


def observe(executable: Executable, function: Operation, input: Input, steps: int) -> Behaviour:
    """Call `function`, within a budget of `steps`.

    If the IR allows several results, as under fast-math, call it again with other choices, to
    measure how far the results may differ.
    """
    seen = _call(executable, function, input, steps, None)
    if seen.spreads is None or seen.is_erratic:
        return seen
    for noise in _NOISES:
        noisy = _call(executable, function, input, 2 * seen.steps + 1000, noise)
        seen.runs += 1
        if noisy.stop or noisy.is_erratic or _shapes(noisy) != _shapes(seen):
            seen.is_erratic = True
            break
        if noisy.printed != seen.printed:
            seen.printed = None
        for spread, ours, theirs in zip(seen.spreads, seen.outputs, noisy.outputs, strict=True):
            spread[:] = map(max, spread, map(_distance, ours.datum.elements, theirs.datum.elements))
    return seen


def _shapes(seen: Behaviour) -> list[Any]:
    return [output.datum.shape for output in seen.outputs]


def _distance(a: Any, b: Any) -> float:
    if a == b or (a != a and b != b):
        return 0
    if isinstance(a, float) and isinstance(b, float) and math.isfinite(a - b):
        return abs(a - b)
    return math.inf


def _call(
    executable: Executable, function: Operation, input: Input, steps: int, noise: Noise | None
) -> Behaviour:
    machine = None
    try:
        machine = Machine(executable, steps, noise)
        outputs = list(_outputs(machine, function, input))
    except Exception as error:
        stop = error if isinstance(error, Stop) else CannotRun(f"the call raised {error!r:.100}")
        if machine is None:
            return Behaviour(0, stop)
        # Under fast-math, a loop's end or an index may depend on how floats were rounded.
        is_erratic = machine.is_erratic or machine.is_blurred
        spent = steps - machine.steps_left
        return Behaviour(spent, stop.with_traceback(None), is_erratic=is_erratic)
    spreads = [[0.0] * len(o.datum.elements) for o in outputs] if machine.is_inexact else None
    spent, printed = steps - machine.steps_left, machine.printed.getvalue()
    return Behaviour(
        spent, None, outputs, printed, spreads, machine.is_erratic, machine.misuse, machine.race
    )


def steps_to_pass(input: Input) -> int:
    """What it costs to make the arguments of a call, and to read them afterwards."""
    return sum(len(datum.elements) for datum in input) // 4


def _outputs(machine: Machine, function: Operation, input: Input) -> Iterator[Output]:
    argument_types, result_types = call_types(function)
    machine.spend(steps_to_pass(input))
    arguments = tuple(map(_argument, input, argument_types))
    results = machine.call_op(function, arguments)
    machine.spend(sum(value.size for value in results if is_shaped(value)) // 8)
    for number, (value, type) in enumerate(zip(results, result_types, strict=True), 1):
        yield _output(f"result {number}" if len(results) > 1 else "", value, type)
    for number, (value, type) in enumerate(zip(arguments, argument_types, strict=True), 1):
        if isinstance(type, MemRefType):
            yield _output(f"argument {number}", value, type)


def _argument(datum: Datum, type: Any) -> Any:
    if datum.shape is None:
        return boxer(type)(datum.elements[0])
    elements = list(map(fitter(type.element_type), datum.elements))
    return allocate(type, datum.shape, elements, datum.layout)


def _output(label: str, value: Any, type: Any) -> Output:
    if isinstance(value, Poison) or not isinstance(type, ShapedType):
        datum = Datum(type_text(type), None, (unbox(value),))
    else:
        array = as_array(value)
        try:
            datum = Datum(type_text(type), tuple(array.shape), tuple(array.data))
        except Undefined as undefined:
            datum = Datum(type_text(type), None, (Poison(f"the caller {undefined}"),))
    format = FLOAT_FORMATS.get(element_type(type))
    return Output(label, datum, format.epsilon if format else 0)


class Contrast(NamedTuple):
    """The first thing in which two runs differ, as text for each run."""

    before: str
    after: str
    is_poison: bool = False
    """Whether the second run gave poison there."""


def contrast(before: Behaviour, after: Behaviour) -> Contrast | None:
    """How two finished runs differ, or None if they agree."""
    for number, (old, new) in enumerate(zip(before.outputs, after.outputs, strict=True)):
        if old.datum.shape != new.datum.shape:
            is_poison = new.datum.shape is None and isinstance(new.datum.elements[0], Poison)
            return Contrast(_shape_text(old), _shape_text(new), is_poison)
        spreads = [seen.spreads[number] for seen in (before, after) if seen.spreads is not None]
        if not old.epsilon and old.datum.elements == new.datum.elements:
            continue
        for at, pair in enumerate(zip(old.datum.elements, new.datum.elements, strict=True)):
            spread = sum(each[at] for each in spreads) if spreads else None
            if not _agree(pair[0], pair[1], spread, old.epsilon):
                is_poison = isinstance(pair[1], Poison)
                return Contrast(_element_text(old, at), _element_text(new, at), is_poison)
    if before.printed is None or after.printed is None or before.printed == after.printed:
        return None
    pairs = enumerate(zip(before.printed + "\0", after.printed + "\1", strict=False))
    start = max(0, next((at for at, (a, b) in pairs if a != b), 0) - 30)
    return Contrast(_printed_text(before.printed, start), _printed_text(after.printed, start))


def _agree(old: Any, new: Any, spread: float | None, epsilon: float) -> bool:
    """Whether `new` may replace `old`. `spread` is None if both runs were exact."""
    if isinstance(old, Poison) or spread == math.inf:
        return True
    if isinstance(new, Poison):
        return False
    if spread is None or not epsilon:
        return _distance(old, new) == 0 and (old != 0 or str(old) == str(new))
    slack = _LAST_PLACES_ALLOWED * epsilon * abs(old) if math.isfinite(old) else 0
    return bool(_distance(old, new) <= _SPREADS_ALLOWED * spread + slack)


def summary(seen: Behaviour) -> str:
    """A run's results in short, to show beside another run that did not finish."""
    results = [o.datum.text() for o in seen.outputs if not o.label.startswith("argument")]
    return ", ".join(results) or "returns"


def _shape_text(output: Output) -> str:
    shape = output.datum.shape
    text = output.datum.text() if shape is None else f"shape {'x'.join(map(str, shape))}"
    return f"{output.label}: {text}" if output.label else text


def _element_text(output: Output, at: int) -> str:
    place, rest = [], at
    for size in reversed(output.datum.shape or ()):
        rest, index = divmod(rest, size)
        place.append(index)
    label = output.label
    if output.datum.shape is not None:
        label = f"{label or 'result'} at {place[::-1]}"
    number = output.datum.number_text(at)
    return f"{label} is {number}" if label else number


def _printed_text(text: str, start: int) -> str:
    end = start + 60
    return f"prints {'...' if start else ''}{text[start:end]!r}{'...' if len(text) > end else ''}"
