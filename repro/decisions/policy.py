"""What a policy is, and what can go wrong with a decision, its log or its replay.

A pass author's policy is a plain callable. Ours are `RichPolicy` objects.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest

from repro.decisions.tensors import TensorSpec, Value, elements
from repro.display import one_line
from repro.errors import ReproError

Policy = Callable[[Mapping[str, Value]], Value]
PolicyFactory = Callable[[Sequence[TensorSpec], TensorSpec], Policy]
"""Makes a policy from the specs of the inputs and of the decision."""


class PolicyError(ReproError):
    """A policy did not start, raised, or gave advice that cannot be followed."""


class DivergenceError(ReproError):
    """A replay was asked something other than what was recorded."""


class TruncatedLogError(ReproError):
    """A log stops in the middle of a record. Everything before that has been read."""


def spec_difference(recorded: Sequence[TensorSpec], now: Sequence[TensorSpec]) -> str | None:
    """A phrase for the first spec that differs, or None if none does."""
    for old, new in zip_longest(recorded, now):
        if old != new:
            return f"the recording has {_describe(old)} where this run has {_describe(new)}"
    return None


def value_difference(recorded: Mapping[str, Value], now: Mapping[str, Value]) -> str | None:
    """A phrase for the first feature of `now` that differs, or None. `recorded` may hold more."""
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


def model_option() -> str | None:
    """Declare a pass option that only the pass's policy factory uses, such as a model's path.

    A replay never calls the factory, so a stored pipeline may set this option without `--trust`.
    """
    # Imported here, so that a trainer that only reads logs does not load xDSL's parser.
    from repro.pipeline.options import MODEL_OPTION

    return dataclasses.field(default=None, metadata={MODEL_OPTION: True})


class RichPolicy(ABC):
    """A policy that may give extra outputs for the log, and hold something to be closed."""

    outputs: tuple[TensorSpec, ...] = ()
    """The extra outputs, under the names that the log is to use."""

    @abstractmethod
    def advise(self, inputs: Mapping[str, Value]) -> tuple[Value, Sequence[Value]]:
        """The advice, and a value for each of `outputs`."""

    def __call__(self, inputs: Mapping[str, Value]) -> Value:
        return self.advise(inputs)[0]

    def close(self) -> None:  # noqa: B027 - most policies hold nothing
        pass


class _PlainPolicy(RichPolicy):
    def __init__(self, function: Policy) -> None:
        self._function = function

    def advise(self, inputs: Mapping[str, Value]) -> tuple[Value, Sequence[Value]]:
        return self._function(inputs), ()


def enrich(policy: Policy) -> RichPolicy:
    return policy if isinstance(policy, RichPolicy) else _PlainPolicy(policy)


def mask_allows(mask: Value, index: int) -> bool:
    choices = elements(mask)
    return 0 <= index < len(choices) and bool(choices[index])


def check_mask(mask: Value, decision: TensorSpec, advice: int, site: str) -> None:
    if not mask_allows(mask, advice):
        allowed = [index for index, flag in enumerate(elements(mask)) if flag]
        raise PolicyError(
            f"the policy chose {advice} for {decision.name!r}{at_site(site)}, "
            f"but the mask allows only {allowed}"
        )


def at_site(site: str) -> str:
    return f" ({one_line(site)})" if site else ""
