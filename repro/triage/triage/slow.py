"""Runs that were kept for being slow: which files those are, and how slow they are now."""

from collections import deque
from typing import NamedTuple

from repro.backends.case import Case
from repro.reduce.criteria import StaysSlow, Tried
from repro.reproducer.model import ReproducerFile
from repro.run.record import Record

_LEAST_SECONDS_OF_AN_OLD_FILE = 0.5


class Timing(NamedTuple):
    """How long a slow file takes, in its slowest pass and in all its passes."""

    pass_name: str
    seconds: float
    recorded_seconds: float | None
    total_seconds: float
    limit: float
    """The file is still slow if `total_seconds` is above this."""


def slow_limit(file: ReproducerFile) -> float | None:
    """The seconds above which the file's passes are still slow. None if it is no slow run."""
    then = sum(file.step_seconds)
    if file.failure is not None or not file.pipeline.steps:
        return None
    if file.slower_than is not None:
        # Passes that barely exceeded `slower_than` may fall below it by chance. It also counts
        # verification, so the passes alone may never have exceeded it.
        return then / 2 if 0 < then < 1.25 * file.slower_than else file.slower_than
    # Before format 3, a file does not say whether `slower_than` or `always` kept it.
    if file.format_version in (1, 2) and then >= _LEAST_SECONDS_OF_AN_OLD_FILE:
        return then / 2
    return None


def time_passes(case: Case, limit: float) -> Timing | None:
    """None if the pipeline fails. Unlike a replay, this watches no pattern, which costs time."""
    tried = case.attempt(lambda: deque(case.stages(case.load_here()), maxlen=1)[0].record)
    if (record := tried.record) is None or record.failure is not None:
        return None
    step, then = _slowest_step(record), case.file.step_seconds
    return Timing(
        pass_name=record.pipeline.steps[step].name,
        seconds=record.seconds[step],
        recorded_seconds=then[step] if len(then) == len(record.seconds) else None,
        total_seconds=sum(record.seconds),
        limit=limit,
    )


class SamePassStaysSlow(StaysSlow):
    """The passes still take longer than the limit, and the slowest is still the same pass."""

    def __init__(self, timing: Timing) -> None:
        super().__init__(timing.limit)
        self._pass_name = timing.pass_name

    def holds_safely(self, tried: Tried) -> bool:
        if tried.record is None or not super().holds_safely(tried):
            return False
        return tried.record.pipeline.steps[_slowest_step(tried.record)].name == self._pass_name


def _slowest_step(record: Record) -> int:
    return max(range(len(record.seconds)), key=record.seconds.__getitem__, default=0)
