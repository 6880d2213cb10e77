"""The message for a run that failed."""

from repro.display import labelled, one_line, printable, shorten
from repro.failure.model import cause_of, headline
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
