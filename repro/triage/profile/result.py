"""A profile: as values, as tables, and as a trace that Perfetto opens."""

import io
import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from repro.backends.backend import HotFunction
from repro.display import ShownAsMessage, one_line, shorten
from repro.reproducer.failure.model import Failure, cause_of
from repro.run.rewrites.pattern_times import PatternTimes

_WIDTH_IN_A_PIPE = 1000
_MOST_PATTERNS = 10


@dataclass(frozen=True, kw_only=True)
class StepProfile:
    step: int
    name: str
    seconds: float
    """The median over the repeats, without verification."""
    share: float
    ops_before: int
    ops_after: int | None
    recorded_seconds: float | None
    against_seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class PatternProfile:
    step: int
    pattern: str
    source: str
    tries: int
    successes: int
    seconds: float
    """In one run, without the patterns and passes that it calls."""


@dataclass(frozen=True, kw_only=True)
class InnerPassProfile:
    step: int
    way: tuple[str, ...]
    """The names of the passes from the one that the step's pass called down to this one."""
    calls: int
    seconds: float
    """The median of all its calls together, with the passes that it calls."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Profile(ShownAsMessage):
    pipeline: str
    repeats: int
    seconds: float
    steps: tuple[StepProfile, ...]
    slowest_step: int
    hottest: tuple[HotFunction, ...]
    failure: Failure | None
    """If the pipeline fails, `steps` end at the failing one."""
    against_seconds: float | None = None
    patterns: tuple[PatternProfile, ...] = ()
    """Of all the steps, slowest first."""
    inner_passes: tuple[InnerPassProfile, ...] = ()
    """Each follows the pass that calls it."""

    def to_json(self) -> str:
        return json.dumps({"profile_version": 1, **asdict(self)}, indent=2)

    def __str__(self) -> str:
        return "\n".join(_lines(self))


def _lines(profile: Profile) -> Iterator[str]:
    compares = profile.against_seconds is not None

    def against(seconds: float, theirs: float | None) -> list[str]:
        ratio = f"{seconds / theirs:.2f}x" if theirs else "-"
        return [_ms(theirs), ratio] if compares else []

    rows = []
    for step in profile.steps:
        rows.append(
            [
                str(step.step + 1),
                step.name,
                _ms(step.seconds),
                f"{step.share:.0%}",
                f"{step.ops_before:,}",
                "-" if step.ops_after is None else f"{step.ops_after:,}",
                _ms(step.recorded_seconds),
                *against(step.seconds, step.against_seconds),
            ]
        )
        for inner in (each for each in profile.inner_passes if each.step == step.step):
            name = f"{'> ' * len(inner.way)}{inner.way[-1]}"
            if inner.calls > 1:
                name += f" ({inner.calls:,} calls)"
            share = inner.seconds / (profile.seconds or 1)
            rows.append(["", name, _ms(inner.seconds), f"{share:.0%}"])
    total = ["", "total", _ms(profile.seconds), "", "", "", ""]
    headers = ["step", "pass", "median ms", "share", "ops before", "ops after", "recorded ms"]
    yield _table(
        [*headers, "against ms", "ratio"] if compares else headers,
        [*rows, [*total, *against(profile.seconds, profile.against_seconds)]],
    )
    if profile.failure is not None:
        yield (
            f"\nThe last step shown fails: {one_line(shorten(cause_of(profile.failure), lines=1))}"
        )
    if profile.patterns:
        yield "\nSlowest patterns, each without those that it calls:"
        yield _table(
            ["ms", "tries", "successes", "step", "pattern", "source"],
            [
                [
                    _ms(row.seconds),
                    f"{row.tries:,}",
                    f"{row.successes:,}",
                    str(row.step + 1),
                    row.pattern,
                    row.source,
                ]
                for row in profile.patterns[:_MOST_PATTERNS]
            ],
        )
    if profile.hottest:
        slowest = profile.steps[profile.slowest_step]
        yield f"\nHottest functions of step {slowest.step + 1}, {one_line(slowest.name)}:"
        yield _table(
            ["own ms", "total ms", "calls", "function"],
            [
                [_ms(hot.own_seconds), _ms(hot.total_seconds), f"{hot.calls:,}", hot.function]
                for hot in profile.hottest
            ],
        )


def _ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:,.1f}"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        is_name = header in ("pass", "function", "pattern", "source")
        table.add_column(header, justify="left" if is_name else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    text = io.StringIO()
    Console(file=text, width=width, force_terminal=False, force_jupyter=False).print(table)
    return text.getvalue().rstrip("\n")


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
