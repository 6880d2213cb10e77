"""Say where a replay first differs from its recording, or return None if it does not."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from repro.decisions.tensors import TensorSpec, Value, elements


def spec_difference(recorded: Sequence[TensorSpec], now: Sequence[TensorSpec]) -> str | None:
    for old, new in zip_longest(recorded, now):
        if old != new:
            return f"the recording has {_describe(old)} where this run has {_describe(new)}"
    return None


def value_difference(recorded: Mapping[str, Value], now: Mapping[str, Value]) -> str | None:
    """Only the features of `now` are compared: a recording also holds what was decided."""
    for name, value in now.items():
        if value == recorded[name]:
            continue
        pairs = zip(elements(recorded[name]), elements(value), strict=True)
        for index, (old, new) in enumerate(pairs):
            both_nan = old != old and new != new
            if old != new and not both_nan:
                place = f"[{index}]" if isinstance(value, tuple) else ""
                return f"feature {name!r}{place} was {old} and is now {new}"
    return None


def _describe(spec: TensorSpec | None) -> str:
    return "no more features" if spec is None else f"'{spec}'"
