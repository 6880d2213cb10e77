"""Arguments and results as plain data, which outlives the IR and can be stored and shown."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from repro.execution.stops import Poison

_SHOWN_ELEMENTS = 8


class Datum(NamedTuple):
    type: str
    shape: tuple[int, ...] | None
    """None for a scalar."""
    elements: tuple[Any, ...]
    """Numbers or poison, in row-major order. A scalar has one."""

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
    return f"({', '.join(f'{datum.text()} : {datum.type}' for datum in input)})"


def input_to_json(input: Input) -> str:
    return json.dumps([datum._asdict() for datum in input], separators=(",", ":"))


def input_from_json(text: str) -> Input:
    """Raises `ValueError` for anything that `input_to_json` could not have written."""
    try:
        return tuple(_datum(**item) for item in json.loads(text))
    except (TypeError, RecursionError) as error:
        raise ValueError("it is not a list of arguments") from error


def _datum(type: str, shape: Sequence[int] | None, elements: Sequence[Any]) -> Datum:
    if not (
        isinstance(type, str)
        and all(isinstance(size, int) and size >= 0 for size in shape or ())
        and all(isinstance(number, int | float) for number in elements)
    ):
        raise ValueError("an argument is not made of numbers")
    return Datum(type, None if shape is None else tuple(shape), tuple(elements))
