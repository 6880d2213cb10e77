"""What a policy is, how its decisions are checked, and the policy that replays a log.

A pass author's policy is a plain callable. One that needs more is a `RichPolicy`.
"""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from repro.decisions.tensors import TensorSpec, Value, elements
from repro.decisions.training_log import LogReader, read_log
from repro.display import one_line
from repro.errors import ReproError
from repro.pipeline.options import MODEL_OPTION

Policy = Callable[[Mapping[str, Value]], Value]
PolicyFactory = Callable[[Sequence[TensorSpec], TensorSpec], Policy]
"""Makes a policy from the specs of the inputs and of the decision."""


class PolicyError(ReproError):
    """A policy did not start, raised, or gave advice that cannot be followed."""


class DivergenceError(ReproError):
    """A replay was asked something other than what was recorded."""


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
    return dataclasses.field(default=None, metadata={MODEL_OPTION: True})


@dataclasses.dataclass(frozen=True)
class RichPolicy:
    """A policy that may give extra outputs for the log, and hold something to be closed."""

    advise: Callable[[Mapping[str, Value]], tuple[Value, Sequence[Value]]]
    """Gives the advice, and a value for each of `outputs`."""
    outputs: tuple[TensorSpec, ...] = ()
    """The extra outputs, under the names that the log is to use."""
    close: Callable[[], None] = lambda: None

    def __call__(self, inputs: Mapping[str, Value]) -> Value:
        return self.advise(inputs)[0]


def enrich(policy: Policy) -> RichPolicy:
    if isinstance(policy, RichPolicy):
        return policy
    return RichPolicy(lambda inputs: (policy(inputs), ()))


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


class LogReplay:
    """A policy factory for one run: the advisors that share it take the log's decisions in turn."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._action = f"it would open the decision log {os.fspath(path)!r}"
        self._observations = read_log(path)
        self._taken = 0

    def __call__(self, inputs: Sequence[TensorSpec], decision: TensorSpec) -> Policy:
        logged = logged_features(self._path)
        # The log also lists a model's extra outputs, which this run need not have.
        names = {spec.name for spec in inputs}
        recorded = [spec for spec in logged[:-1] if spec.name in names]
        difference = spec_difference([*recorded, *logged[-1:]], [*inputs, decision])
        if logged and difference:
            raise DivergenceError(f"{self._path} was made with other features: {difference}")
        return lambda values: self._take(values, decision)

    def _take(self, inputs: Mapping[str, Value], decision: TensorSpec) -> Value:
        observation = next(self._observations, None)
        if observation is None:
            raise DivergenceError(
                f"{self._path} holds {self._taken} decision(s), and this run asks for more"
            )
        if difference := value_difference(observation.features, inputs):
            context = f" (in {observation.context!r})" if observation.context else ""
            raise DivergenceError(
                f"the replay of {self._path} diverged at decision {self._taken}{context}: "
                f"{difference}"
            )
        self._taken += 1
        return observation.features[decision.name]


def check_used_up(replay: LogReplay) -> None:
    """Raise if the run has ended with decisions left in the log."""
    if next(replay._observations, None) is not None:
        raise DivergenceError(
            f"this run asked for {replay._taken} decision(s), and {replay._path} holds more"
        )


def logged_features(path: Path) -> tuple[TensorSpec, ...]:
    """The features of a training log, the last of which is the decision."""
    with path.open("rb") as stream:
        reader = LogReader(stream, str(path))
    if reader.advice is not None:
        raise ReproError(
            f"{path} is a raw capture of a compiler's questions, with none of the answers; "
            "make a log with `repro decisions record`"
        )
    return reader.features
