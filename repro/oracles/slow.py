"""The oracle for `--slower-than`: the passes still take too long."""

from collections.abc import Callable

from repro.backends.trial import Outcome
from repro.errors import ReproError
from repro.oracles.oracle import Oracle
from repro.reproducer.model import ReproducerFile


class StaysSlow(Oracle):
    is_timed = True

    def __init__(self, seconds: float) -> None:
        self._seconds = self._with_margin = seconds

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        if not self.holds(first := try_input()):
            raise ReproError(
                f"the input is not slower than {self._seconds:g} s: {self.describe(first)}"
            )
        self._with_margin = min(1.3 * self._seconds, (self._seconds + self._took(first)) / 2)
        return first

    def holds(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._seconds

    def holds_safely(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._with_margin

    def describe(self, outcome: Outcome) -> str:
        took = self._took(outcome)
        return f"its passes took {took:.3g} s" if took else super().describe(outcome)

    def _took(self, outcome: Outcome) -> float:
        return outcome.record.total_seconds if outcome.record and not outcome.failure else 0.0
