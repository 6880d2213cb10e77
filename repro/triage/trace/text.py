"""A trace: as values, as text, and as one HTML page: `trace.html` with the data put into it."""

import html
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files
from typing import Any

from repro.display import ShownAsMessage, one_line, plural, printable
from repro.reproducer.failure.model import Failure
from repro.run.blame import Blame
from repro.system.origins import without_home
from repro.triage.trace.tracer import Change, TracedStep

_ONLY_FOR_THE_PAGE = ("splices", "input")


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
        return trace_text(self).removesuffix("\n")

    def _repr_html_(self) -> str:
        """The page, for a notebook. The frame keeps its script from the notebook and the kernel."""
        page = html.escape(trace_page(self, "trace"))
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def trace_text(trace: Trace) -> str:
    lines = [line for step in trace.steps for line in _step_lines(step)]
    for paragraph in filter(None, (trace.message, *map(printable, trace._notes))):
        lines += ["", paragraph] if lines else [paragraph]
    return "".join(f"{line}\n" for line in lines) or "the pipeline is empty\n"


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


_DATA_MARK = '"the trace goes here"'


def trace_page(trace: Trace, title: str) -> str:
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
