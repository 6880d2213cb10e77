"""What a policy is: a function from named inputs to advice, made by a factory from their specs.

A pass author's policy is a plain callable. Ours are `RichPolicy` objects, which can also give extra
outputs for the log and hold something that must be closed.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from repro.decisions.errors import PolicyError
from repro.decisions.tensors import TensorSpec, Value, elements
from repro.display import one_line
from repro.pipeline.fields import MODEL_OPTION

Policy = Callable[[Mapping[str, Value]], Value]
PolicyFactory = Callable[[Sequence[TensorSpec], TensorSpec], Policy]
"""Takes the specs of the inputs and of the decision."""


def model_option() -> str | None:
    """Declare a pass option that only the pass's policy factory uses, such as a model's path.

    A replay never calls the factory, so a stored pipeline may set this option without `--trust`.
    """
    return dataclasses.field(default=None, metadata={MODEL_OPTION: True})


class RichPolicy(ABC):
    outputs: tuple[TensorSpec, ...] = ()
    """What it gives besides the advice, under the names that the log is to use."""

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
