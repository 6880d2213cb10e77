"""The exception that a failed run raises."""

from collections.abc import Sequence
from pathlib import Path

from repro.failure.model import Diagnosis, Failure
from repro.run.events import Event
from repro.run.message import failure_message
from repro.run.record import Record


class PipelineFailure(Exception):
    """A pass failed, or the IR did not verify. `__cause__` is the error that was raised."""

    def __init__(self, events: Sequence[Event], note: str | None = None) -> None:
        super().__init__(events, note)
        self._events, self._record, self._note = tuple(events), Record.of(events), note

    @property
    def _diagnosis(self) -> Diagnosis:
        assert self._record.diagnosis is not None
        return self._record.diagnosis

    @property
    def failure(self) -> Failure:
        return self._diagnosis.failure

    @property
    def pass_name(self) -> str | None:
        """None if it was the input that did not verify."""
        return self.failure.pass_name

    @property
    def step(self) -> int | None:
        """The index of the step in the pipeline, from 0."""
        return self.failure.step

    @property
    def symbol(self) -> str | None:
        """Under an anchor, the name of the op that the pass ran on."""
        return self._diagnosis.symbol

    @property
    def reproducer(self) -> Path | None:
        """The first file that was written for this failure."""
        runs = self._record.with_inner_runs()
        return next((saved.path for run in runs for saved in run.saved if saved.path), None)

    def __str__(self) -> str:
        message = failure_message(self._record)
        return f"{message}\n{self._note}" if self._note else message

    def __repr__(self) -> str:
        return f"PipelineFailure({self.failure.signature!r})"
