"""What a comparison takes and gives, as plain data that outlives the IR.

Inputs can be shown, stored as JSON and made simpler. Nothing here needs xDSL's interpreter.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from repro.display import plural
from repro.interpreter.values import Poison

_SHOWN_ELEMENTS = 8
_SHOWN_NAMES = 3
_SHOWN_REASONS = 8


class Datum(NamedTuple):
    """One argument or result: a scalar or an array, with its type as text."""

    type: str
    shape: tuple[int, ...] | None
    """None for a scalar."""
    elements: tuple[Any, ...]
    """Numbers or poison, in row-major order. A scalar has one."""
    layout: tuple[int, ...] | None = None
    """A memref's offset and then its strides, if they are not the densest that its type allows."""

    def number_text(self, at: int) -> str:
        number = self.elements[at]
        if isinstance(number, Poison):
            return f"poison ({number.cause})"
        if self.type == "i1" or self.type.endswith(("xi1>", "<i1>")):
            return "true" if number else "false"
        return repr(number)

    def text(self) -> str:
        if self.shape is None:
            return self.number_text(0)
        shown = [self.number_text(at) for at in range(min(len(self.elements), _SHOWN_ELEMENTS))]
        if len(self.elements) > _SHOWN_ELEMENTS:
            if len(set(map(repr, self.elements))) == 1:
                return f"[{shown[0]}, ... all {len(self.elements)} alike]"
            shown.append(f"... {len(self.elements)} in all")
        return f"[{', '.join(shown)}]"


Input = tuple[Datum, ...]
"""The arguments of one call."""


def input_text(input: Input) -> str:
    return f"({', '.join(map(_argument_text, input))})"


def _argument_text(datum: Datum) -> str:
    text = f"{datum.text()} : {datum.type}"
    if datum.layout is None:
        return text
    return f"{text} at offset {datum.layout[0]} with strides {list(datum.layout[1:])}"


def input_to_json(input: Input) -> str:
    items = [datum._asdict() for datum in input]
    for item in items:
        if item["layout"] is None:
            del item["layout"]
    return json.dumps(items, separators=(",", ":"))


def input_from_json(text: str) -> Input:
    """Raises `ValueError` for anything that `input_to_json` could not have written."""
    try:
        return tuple(_datum(**item) for item in json.loads(text))
    except (TypeError, RecursionError) as error:
        raise ValueError("it is not a list of arguments") from error


def _datum(
    type: str, shape: Sequence[int] | None, elements: Sequence[Any], layout: Sequence[int] = ()
) -> Datum:
    if not (
        isinstance(type, str)
        and all(isinstance(size, int) and size >= 0 for size in (*(shape or ()), *layout))
        and all(isinstance(number, int | float) for number in elements)
    ):
        raise ValueError("an argument is not made of numbers")
    return Datum(
        type, None if shape is None else tuple(shape), tuple(elements), tuple(layout) or None
    )


def simpler_inputs(input: Input) -> Iterator[Input]:
    """Simpler versions of `input`, the biggest simplifications first.

    Each changes the numbers or the layout of one argument, or shrinks the dynamic sizes of all.
    """
    sizes = [size for datum in input for size in datum.shape or ()]
    for size in (1, 2, 3):
        if size < max(sizes, default=0):
            resized = tuple(_resized(datum, size) for datum in input)
            if [datum.shape for datum in resized] != [datum.shape for datum in input]:
                yield resized
    for at, datum in enumerate(input):
        if datum.layout is not None:
            yield (*input[:at], datum._replace(layout=None), *input[at + 1 :])
    for simplify in (_zeroed, _with_smaller_numbers):
        for at, datum in enumerate(input):
            for elements in simplify(datum):
                yield (*input[:at], datum._replace(elements=elements), *input[at + 1 :])


def _resized(datum: Datum, most: int) -> Datum:
    if datum.shape is None:
        return datum
    stated = re.findall(r"((?<!\d)\d++|\?)x", datum.type)
    pairs = zip(stated, datum.shape, strict=False)
    shape = tuple(min(size, most) if text == "?" else size for text, size in pairs)
    return datum._replace(shape=shape, elements=datum.elements[: math.prod(shape)])


def _zeroed(datum: Datum) -> Iterator[tuple[Any, ...]]:
    """The elements with all that are not zero set to zero, then each half of those, and so on."""
    places = [at for at, number in enumerate(datum.elements) if _rank(number) > _rank(0)]
    size = len(places)
    while size:
        for start in range(0, len(places), size):
            elements = list(datum.elements)
            for at in places[start : start + size]:
                elements[at] = type(elements[at])(0)
            yield tuple(elements)
        size //= 2


def _with_smaller_numbers(datum: Datum) -> Iterator[tuple[Any, ...]]:
    elements = datum.elements
    if len(elements) > 1 and any(_rank(number) > _rank(1) for number in elements):
        yield tuple(type(number)(1) if _rank(number) > _rank(1) else number for number in elements)
    for at, number in enumerate(elements):
        for smaller in _smaller_numbers(number, datum.type):
            yield (*elements[:at], smaller, *elements[at + 1 :])


def _smaller_numbers(number: Any, type_text: str) -> list[Any]:
    candidates: list[Any] = [sign * size for size in range(1, 5) for sign in (1, -1)]
    if math.isfinite(number):
        whole, sign = int(abs(number)), int(math.copysign(1, number))
        powers = range(0, whole.bit_length(), max(1, whole.bit_length() // 32))
        candidates += [whole, sign * whole, *(sign << power for power in powers)]
        if isinstance(number, int):
            candidates += [sign * (whole - (whole >> power)) for power in powers[1:]]
    if isinstance(number, float):
        candidates = list(map(float, candidates))
    # An `i1` has nothing between 0 and true: 1 and -1 are the same value.
    if re.search(r"(^|[x<])i1\b", type_text):
        return []
    return sorted(
        {each for each in candidates if _rank(0) < _rank(each) < _rank(number)}, key=_rank
    )


def _rank(number: Any) -> tuple[int, Any, bool]:
    """Whole numbers before fractions, and those before infinities and NaN; then by size."""
    if not math.isfinite(number):
        return 2, 0, False
    return int(number != int(number)), abs(number), math.copysign(1, number) < 0


class Difference(NamedTuple):
    """An input on which a function's result changed, with the old and new results as text."""

    function: str
    """As in `@f`, or `@inner::@f`."""
    input: Input
    before: str
    after: str
    effect: str
    """`WrongResult`, `Undefined` or `Endless`."""
    cost: int
    """The interpreter's steps for the call before the change."""
    since: int = 0
    """The first stage that may be to blame. Any from there until the last could not be run."""
    origins: tuple[str, ...] = ()
    """What to `--load` for the project's own interpreter functions that the call needs."""


class Lead(NamedTuple):
    """A function to compare before the others, and inputs to try before the seeded ones."""

    function: str
    inputs: Sequence[Input]
    only_function: bool = False
    """Leave the other functions out, provided that this one is there."""
    only_inputs: bool = False
    most_inputs: int | None = None
    steps_per_call: int | None = None


@dataclass
class Coverage:
    """How much of a module a comparison covered, and why it did not cover the rest."""

    compared: list[str] = field(default_factory=list)
    """The functions that were compared across every change to them, or that never changed."""
    unchanged: int = 0
    inputs: int = 0
    dropped: int = 0
    partly: dict[str, str] = field(default_factory=dict)
    """The functions that were compared across only some changes, and why."""
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not self.compared and not self.partly

    def __str__(self) -> str:
        total = len(self.compared) + len(self.partly) + len(self.skipped)
        if not total:
            return "no results were compared: the module defines no function"
        share = f"{len(self.compared)} of {plural(total, 'function')}"
        line = f"compared the results of {share}"
        if self.is_empty:
            line = f"no results were compared: {share}"
        elif not self.inputs:
            line = f"no results needed comparing: {share} did not change"
        if self.partly:
            line += f", and {len(self.partly)} more in part"
        if self.inputs:
            line += f", on {plural(self.inputs, 'input')}"
        notes = []
        if self.dropped and self.inputs:
            notes.append(f"{self.dropped} more dropped")
        if self.unchanged and self.inputs:
            notes.append(f"{plural(self.unchanged, 'function')} did not change")
        if notes:
            line += f" ({'; '.join(notes)})"
        return "\n".join([line, *_reasons("in part", self.partly), *_reasons("not", self.skipped)])


def _reasons(title: str, reasons: dict[str, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(name)
    lines = []
    for reason, names in groups.items():
        more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
        lines.append(f"  {title} {', '.join(names[:_SHOWN_NAMES])}{more}: {reason}")
    if len(lines) > _SHOWN_REASONS + 1:
        lines[_SHOWN_REASONS:] = [f"  and {len(lines) - _SHOWN_REASONS} more reasons"]
    return lines
