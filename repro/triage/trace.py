"""`repro trace`: each step of a pipeline and each rewrite, as values, as text and as a page."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from repro.backends.case import Case, Setup
from repro.backends.replay import compare
from repro.display import ShownAsMessage, one_line, plural, printable
from repro.errors import ReproError
from repro.reproducer.failure.model import Failure, headline
from repro.run.blame import Blame
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.system.origins import without_home
from repro.triage.bisect import find_miscompile
from repro.triage.tracer import Change, TracedStep, Tracer

_ONLY_FOR_THE_PAGE = ("splices", "input")
_DATA_MARK = '"the trace goes here"'


@dataclass(frozen=True, kw_only=True, repr=False)
class Trace(ShownAsMessage):
    pipeline: str
    steps: tuple[TracedStep, ...]
    """These end at a step that fails, but go on after one that only changes a result."""
    failure: Failure | None
    blame: Blame | None
    message: str | None
    """What a command would say of the failure."""
    _notes: tuple[str, ...] = ()
    """That the recorded failure did not happen, or that a step failed after a miscompile."""
    input: tuple[str, ...] = field(repr=False)
    """The lines that the first step's `splices` apply to."""
    _steps_with_diffs: tuple[TracedStep, ...] = ()
    """For the page, which has diffs even if `steps` were asked for without."""

    def to_json(self) -> str:
        def public(fields: list[tuple[str, Any]]) -> dict[str, Any]:
            return {
                k: v for k, v in fields if not k.startswith("_") and k not in _ONLY_FOR_THE_PAGE
            }

        data = asdict(replace(self, _steps_with_diffs=()), dict_factory=public)
        if self.blame is not None:
            patterns = self.blame.patterns
            data["blame"]["patterns"] = [{"name": p.name, "source": p.source} for p in patterns]
        return json.dumps({"trace_version": 1, **data}, indent=2)

    def __str__(self) -> str:
        lines = [line for step in self.steps for line in _step_lines(step)]
        for paragraph in filter(None, (self.message, *map(printable, self._notes))):
            lines += ["", paragraph] if lines else [paragraph]
        return "\n".join(lines) or "the pipeline is empty"

    def _repr_html_(self) -> str:
        """The page, for a notebook. The frame keeps its script from the notebook and the kernel."""
        page = escape(_page(self, "trace"))
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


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
        write_output(_page(result, Path(case.file.name).name), html)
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


def _step_lines(step: TracedStep) -> Iterator[str]:
    facts = [_ms(step.seconds)]
    if step.ops_after is None:
        facts.append("failed")
    elif step.changed:
        facts.append(f"{step.ops_before:,} to {plural(step.ops_after, 'op')}")
    else:
        facts.append("no change")
    if step.rewrites:
        facts.append(plural(step.rewrites, "rewrite"))
    yield one_line(f"step {step.step + 1}, {step.name}: {', '.join(facts)}")
    width = len(str(max((change.number or 0 for change in step.changes), default=0)))
    for change in step.changes:
        margin = "  " * (1 + len(change.within))
        yield one_line(f"{margin}{_heading(change, width)}")
        yield from (f"{margin}    {line}" for line in (change.diff or "").splitlines())
    if step.unlisted:
        yield f"  and {plural(sum(step.unlisted.values()), 'more rewrite')}:"
        yield from (one_line(f"    {count:,} by {name}") for name, count in step.unlisted.items())


def _heading(change: Change, width: int) -> str:
    notes = [_ms(change.seconds)] if change.seconds is not None else []
    notes += filter(None, [change.source])
    title = f"{change.title} ({', '.join(notes)})" if notes else change.title
    return f"pass {title}" if change.kind == "pass" else f"{change.number or '-':>{width}} {title}"


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.001 else 1}f} ms"


def _page(trace: Trace, title: str) -> str:
    """`trace.html`, with the data put into it."""
    data = {
        "title": one_line(title),
        "message": trace.message and without_home(trace.message),
        "failedStep": trace.failure and trace.failure.step,
        "notes": [without_home(printable(note)) for note in trace._notes],
        "input": trace.input,
        "steps": [
            {
                "name": one_line(step.name),
                "seconds": step.seconds,
                "opsBefore": step.ops_before,
                "opsAfter": step.ops_after,
                "changed": step.changed,
                "rewrites": step.rewrites,
                "unlisted": step.unlisted,
                "splices": None if step.diff is None else step.splices,
                "changes": list(map(_change, step.changes)),
            }
            for step in trace._steps_with_diffs
        ],
    }
    # Without a "<", nothing in the data can end its script element or open a comment.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = files(__package__).joinpath("trace.html").read_text(encoding="utf-8")
    return template.replace(_DATA_MARK, text)


def _change(change: Change) -> dict[str, Any]:
    fields = {
        "kind": change.kind,
        "title": one_line(change.title),
        "depth": len(change.within),
        "number": change.number,
        "source": change.source,
        "seconds": change.seconds and round(change.seconds, 6),
        "blamed": change._blamed or None,
        "line": change._line,
        "splices": None if change.diff is None else change.splices,
    }
    return {name: value for name, value in fields.items() if value is not None}
