"""A profile as a trace that Perfetto opens."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from repro.backends.profiler import Profile
from repro.instruments.pattern_times import PatternTimes


def perfetto_trace(measured: Profile, times: Sequence[PatternTimes]) -> str:
    """Chrome's trace events, with the median times laid end to end.

    What ran inside a step was timed in another run, and is scaled to fit.
    """
    inside = {each.step: each for each in times}
    events: list[dict[str, Any]] = []
    now = 0.0
    for step in measured.steps:
        at = {"pid": 1, "tid": 1, "ts": now}
        events.append(
            {**at, "ph": "X", "name": step.name, "dur": step.seconds * 1e6, "args": asdict(step)}
        )
        events.append({**at, "ph": "C", "name": "ops", "args": {"ops": step.ops_before}})
        if (timed := inside.get(step.step)) is not None:
            scale = step.seconds * 1e6 / timed.seconds
            events += [
                {
                    **at,
                    "ph": "X",
                    "cat": "inside",
                    "name": name,
                    "ts": now + start * scale,
                    "dur": seconds * scale,
                }
                for name, start, seconds in sorted(timed.spans, key=lambda span: span.start)
            ]
        now += step.seconds * 1e6
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}) + "\n"
