"""`repro trace`: each step of a reproducer's pipeline, and each rewrite."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from repro.backends.case import Case, Setup
from repro.backends.replay import compare
from repro.display import one_line
from repro.errors import ReproError
from repro.reproducer.failure.model import headline
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.triage.bisect import find_miscompile
from repro.triage.trace.text import Trace, trace_page
from repro.triage.trace.tracer import Tracer


def trace(
    path: PathLike,
    *,
    diff: bool = False,
    html: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Trace:
    """With `diff`, each step and change has its diff. `html` receives a page, and implies `diff`.

    A pipeline that fails or hangs is traced as far as it gets.
    """
    if html is not None:
        refuse_to_overwrite(path, html)
    case = Case.open(path, Setup.of(None, load, trust, driver), timeout)
    tracer = Tracer(case)
    record = replace(tracer.record, blame=case.blame(tracer.record))
    records, notes, why_not = [record], [], ""
    if case.file.is_miscompile:
        try:
            record = find_miscompile(case).record
        except ReproError as error:
            why_not = f"\n{error}" if record.failure is None else ""
        else:
            notes += [f"later, {_message(ended)}" for ended in records if ended.failure]
            records.append(record)
    recorded = case.file.failure
    if recorded is not None and compare(case.file, record.failure).verdict != "same":
        was = one_line(f"{headline(recorded, case.file.pipeline)} ({recorded.signature})")
        notes.insert(0, f"the recorded failure did not happen: {was}{why_not}")
    blames = {each.step: each.blame for each in records if each.blame and each.step is not None}
    lines, steps = tracer.steps(blames)
    result = Trace(
        pipeline=str(tracer.record.pipeline),
        steps=steps if diff or html is not None else tuple(s._without_diffs() for s in steps),
        failure=record.failure,
        blame=record.blame,
        message=_message(record),
        _notes=tuple(notes),
        input=lines,
        _steps_with_diffs=steps,
    )
    if html is not None:
        write_output(trace_page(result, Path(case.file.name).name), html)
    return result


def _message(record: Record) -> str | None:
    blame = record.blame
    if (diagnosis := record.diagnosis) is None:
        return None
    if blame is not None and blame.patterns and diagnosis.failure.kind == "verify":
        diagnosis = diagnosis._replace(place=None)  # That is only the pass's `apply`.
    # The diff is among the step's changes.
    blame = blame and replace(blame, diff="")
    return failure_message(replace(record, diagnosis=diagnosis, blame=blame))
