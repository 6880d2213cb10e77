"""A profile as a trace that Perfetto opens."""

import json
from dataclasses import asdict
from typing import Any

from repro.backends.profiler import Profile


def perfetto_trace(measured: Profile) -> str:
    """Chrome's trace events, with the median times laid end to end."""
    events: list[dict[str, Any]] = []
    now = 0.0
    for step in measured.steps:
        at = {"pid": 1, "tid": 1, "ts": now}
        events.append(
            {**at, "ph": "X", "name": step.name, "dur": step.seconds * 1e6, "args": asdict(step)}
        )
        events.append({**at, "ph": "C", "name": "ops", "args": {"ops": step.ops_before}})
        now += step.seconds * 1e6
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}) + "\n"
