"""A trace as text."""

from collections.abc import Iterator

from repro.backends.tracer import Change, Trace, TracedStep
from repro.display import one_line, plural


def trace_text(trace: Trace) -> str:
    lines = [line for step in trace.steps for line in _step_lines(step)]
    if trace.message is not None:
        lines += [""] * bool(lines) + [trace.message]
    return "".join(f"{line}\n" for line in lines) or "the pipeline is empty\n"


def _step_lines(step: TracedStep) -> Iterator[str]:
    facts = [_ms(step.seconds)]
    if step.ops_after is None:
        facts.append("failed")
    elif step.changed:
        facts.append(f"{step.ops_before:,} to {plural(step.ops_after, 'op')}")
    else:
        facts.append("no change")
    facts += [plural(step.rewrites, "rewrite")] * bool(step.rewrites)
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
