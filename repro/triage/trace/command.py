"""`repro trace`: each step of a reproducer's pipeline, and each rewrite."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from repro.backends.case import Case, Setup
from repro.errors import ReproError
from repro.run.blame import Blame
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.triage.bisect import find_miscompile
from repro.triage.trace.text import trace_page
from repro.triage.trace.tracer import Trace, Tracer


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
    lines, steps = tracer.steps(with_diffs=diff or html is not None)
    record = tracer.record
    if case.file.is_miscompile:
        with contextlib.suppress(ReproError):  # No result changes any more.
            record = find_miscompile(case).record
    blame = case.blame(record)
    result = Trace(
        pipeline=str(tracer.record.pipeline),
        steps=steps,
        failure=record.failure,
        blame=blame,
        message=_message(record, blame),
        input=lines,
    )
    if html is not None:
        write_output(trace_page(result, Path(case.file.name).name), html)
    return result


def _message(record: Record, blame: Blame | None) -> str | None:
    if (diagnosis := record.diagnosis) is None:
        return None
    if blame is not None and blame.patterns and diagnosis.failure.kind == "verify":
        diagnosis = diagnosis._replace(place=None)  # That is only the pass's `apply`.
    # The diff is among the step's changes.
    blame = blame and replace(blame, diff="")
    return failure_message(replace(record, diagnosis=diagnosis, blame=blame))
