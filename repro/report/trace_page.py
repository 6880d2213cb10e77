"""A trace as one HTML page. `trace.html` is the page, and reads the data that is put into it."""

import json
from importlib.resources import files
from typing import Any

from repro.backends.tracer import Change, Trace
from repro.display import one_line
from repro.system.origins import without_home

_DATA_MARK = '"the trace goes here"'


def trace_page(trace: Trace, title: str) -> str:
    """`trace` must have its diffs."""
    blamed = trace.blame.rewrites if trace.blame else None
    data = {
        "title": one_line(title),
        "message": trace.message and without_home(trace.message),
        "failedStep": trace.failure and trace.failure.step,
        "blamed": blamed,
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
            for step in trace.steps
        ],
    }
    # Without a "<", nothing in the data can end its script element or open a comment.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = files("repro.report").joinpath("trace.html").read_text(encoding="utf-8")
    return template.replace(_DATA_MARK, text)


def _change(change: Change) -> dict[str, Any]:
    fields = {
        "kind": change.kind,
        "title": one_line(change.title),
        "depth": len(change.within),
        "number": change.number,
        "source": change.source,
        "seconds": change.seconds and round(change.seconds, 6),
        "splices": None if change.diff is None else change.splices,
    }
    return {name: value for name, value in fields.items() if value is not None}
