"""What a failed run tells the user: its message, and the exception that carries it."""

from pathlib import Path

from repro.display import labelled, one_line, printable, shorten
from repro.reproducer.failure.model import Diagnosis, Failure, cause_of, headline
from repro.run.events import Saved
from repro.run.record import Record


def failure_message(record: Record, *extra_rows: tuple[str, str]) -> str:
    runs = record.with_inner_runs()
    cause = runs[-1].diagnosis
    assert cause is not None
    rows = [("within it", _headline(run)) for run in runs[1:]]
    if (miscompile := cause.failure.miscompile) is None:
        rows.append(("cause", shorten(cause_of(cause.failure), lines=4)))
    else:
        rows += miscompile.rows()
    rows += [(label, text) for label, text in (("op", cause.op), ("source", cause.place)) if text]
    rows += record.blame.rows() if record.blame else []
    rows += [row for run in runs for saved in run.saved for row in _saved_rows(saved)]
    return f"{printable(_headline(record))}\n{labelled([*rows, *extra_rows])}"


def _headline(record: Record) -> str:
    assert record.diagnosis is not None
    text, target = headline(record.diagnosis.failure, record.pipeline), record.diagnosis.target
    return one_line(f"{text} on {target}" if target else text)


def _saved_rows(saved: Saved) -> list[tuple[str, str]]:
    if saved.problem is not None:
        return [("reproducer", f"could not write {saved.name}: {saved.problem}")]
    rows = [("reproducer", one_line(saved.name))]
    rows += [("not stored", phrase) for phrase in saved.missing]
    return [*rows, ("replay", saved.replay)] if saved.replay else rows


class PipelineFailure(Exception):
    """A pass failed, or the IR did not verify. `__cause__` is the error that was raised."""

    def __init__(self, record: Record, note: str | None = None) -> None:
        super().__init__(record, note)
        self._record, self._note = record, note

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
