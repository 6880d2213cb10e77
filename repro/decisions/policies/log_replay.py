"""The policy that answers from a training log, for as long as it is asked the same questions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from repro.decisions.policy import DivergenceError, Policy, spec_difference, value_difference
from repro.decisions.tensors import TensorSpec, Value
from repro.decisions.training_log.reader import LogReader, read_log
from repro.errors import ReproError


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
