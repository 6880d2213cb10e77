"""`repro profile`: where a reproducer's pipeline spends its time."""

import cProfile
import io
import json
import re
import shutil
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from types import CodeType
from typing import Any

from repro.backends.backend import EditableIR
from repro.backends.case import Case, Setup, StageSummary, parse_source
from repro.backends.inner_passes import InnerPass, InnerPassLog, inner_passes_of
from repro.display import ShownAsMessage, one_line, shorten
from repro.errors import ReproError
from repro.reproducer.failure.model import HARD_KINDS, Failure, cause_of
from repro.reproducer.failure.sites import is_in_library
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_source
from repro.reproducer.writing import format_reproducer
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.run.rewrites.loops import LoopWatch
from repro.run.rewrites.pattern_times import PatternTimer, PatternTimes
from repro.run.rewrites.tracker import SLOWDOWN
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.system.origins import package_path

_WIDTH_IN_A_PIPE = 1000
_MOST_PATTERNS = 10
_MOST_FUNCTIONS = 10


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


@dataclass(frozen=True, kw_only=True)
class HotFunction:
    function: str
    calls: int
    own_seconds: float
    total_seconds: float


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


def profile(
    path: PathLike,
    *,
    repeats: int = 3,
    against: PathLike | None = None,
    trace: PathLike | None = None,
    step: int | None = None,
    output: PathLike | None = None,
    tool: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Profile:
    """`against` is another reproducer, or a saved `to_json`. `trace` is written for Perfetto.

    `output` receives the local reproducer of `step`, an index from 0, or of the slowest step.
    """
    if repeats < 1:
        raise ReproError("repeats must be at least 1")
    if step is not None and output is None:
        raise ReproError("a step was chosen, but no file to write its reproducer to")
    for source, written in product(filter(None, (path, against)), filter(None, (trace, output))):
        refuse_to_overwrite(source, written)
    case = Case.open(path, Setup.of(tool, load, trust, driver), timeout)
    theirs = None if against is None else _times_in(against, case, repeats)
    ir = case.load()
    result, times = _time_steps(case, ir, repeats), []
    if case.backend.has_python_passes:
        times = _time_patterns(case, ir, result)
        result = replace(result, hottest=_hottest(case, ir, result), patterns=_slowest_first(times))
    if trace is not None:
        write_output(_perfetto_trace(result, times), trace)
    if output is not None:
        local = _local_reproducer(case, ir, result.slowest_step if step is None else step)
        write_output(format_reproducer(local), output)
    return result if theirs is None else _compared(result, theirs)


def _times_in(path: PathLike, case: Case, repeats: int) -> list[tuple[str, float]]:
    """Each step's name and seconds: from a saved profile, or measured on `case`'s backend."""
    content, name = source = read_source(path)
    if isinstance(content, bytes) or not re.match(r'\s*\{\s*"', content.skeleton):
        file = parse_source(source, case.backend)
        file.warn_of_gaps()
        other = case.with_file(file)
        return [(s.name, s.seconds) for s in _time_steps(other, other.load(), repeats).steps]
    try:
        return [(str(s["name"]), float(s["seconds"])) for s in json.loads(str(content))["steps"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReproError(f"{name} is not what `repro profile --json` writes") from None


def _time_steps(case: Case, ir: EditableIR, repeats: int) -> Profile:
    # The first run also warms up, by importing what the passes import.
    first = case.survey(ir, LoopWatch())
    record = first.record
    if record is None or not record.seconds:
        why = failure_message(record) if record and record.failure else "it is empty"
        raise ReproError(f"the pipeline ran no step: {why}")
    ops: list[Any] = [ir.count_ops(), *(each.ops for each in first.reported(StageSummary)), None]
    # A step that died or hung is not run again.
    has_died = first.value is None
    again = case.first_steps(len(record.seconds) - has_died)
    inner_log = InnerPassLog(case.pipeline, "none")
    followed = [again.survey(ir, inner_log, verify=False) for _ in range(repeats)]
    runs = [each.record for each in followed]
    times = [
        statistics.median([r.seconds[i] for r in runs if r and i < len(r.seconds)] or [once])
        for i, once in enumerate(record.seconds)
    ]
    recorded = dict(enumerate(case.file.step_seconds))
    steps = tuple(
        StepProfile(
            step=index,
            name=case.pipeline.steps[index].anchored(),
            seconds=seconds,
            share=seconds / (sum(times) or 1),
            ops_before=ops[index],
            ops_after=ops[index + 1],
            recorded_seconds=recorded.get(index),
        )
        for index, seconds in enumerate(times)
    )
    return Profile(
        pipeline=str(case.pipeline),
        repeats=repeats,
        seconds=sum(times),
        steps=steps,
        slowest_step=times.index(max(times)),
        hottest=(),
        failure=record.failure,
        inner_passes=_inner_times([inner_passes_of(each) for each in followed]),
    )


def _time_patterns(case: Case, ir: EditableIR, measured: Profile) -> list[PatternTimes]:
    hangs = measured.failure is not None and measured.failure.kind == "timeout"
    timed = case.first_steps(len(measured.steps)).survey(
        ir, PatternTimer(), LoopWatch(), verify=False, patience=1 if hangs else SLOWDOWN
    )
    return timed.reported(PatternTimes)


def _hottest(case: Case, ir: EditableIR, measured: Profile) -> tuple[HotFunction, ...]:
    """The functions in which the slowest step spends its time, the hottest first."""
    index, failure = measured.slowest_step, measured.failure
    if failure is not None and failure.step == index and failure.kind in HARD_KINDS:
        return ()

    def profile_step() -> tuple[HotFunction, ...]:
        stages = case.stages(ir, verify=False)
        for _ in range(index):
            next(stages)
        with cProfile.Profile() as profiler:
            next(stages)
        entries = [entry for entry in profiler.getstats() if not _is_ours(entry.code)]
        # A built-in function has no file. It is left out if only our own code calls it.
        called = {callee.code for entry in entries for callee in entry.calls or ()}
        return tuple(
            HotFunction(
                function=_function_name(entry.code),
                calls=entry.callcount,
                own_seconds=entry.inlinetime,
                total_seconds=entry.totaltime,
            )
            for entry in sorted(entries, key=lambda entry: -entry.inlinetime)
            if not isinstance(entry.code, str) or entry.code in called
        )[:_MOST_FUNCTIONS]

    return case.attempt(profile_step, SLOWDOWN).value or ()


def _is_ours(code: CodeType | str) -> bool:
    return not isinstance(code, str) and is_in_library(code.co_filename)


def _function_name(code: CodeType | str) -> str:
    if isinstance(code, str):
        return code
    return f"{code.co_qualname} ({package_path(code.co_filename)}:{code.co_firstlineno})"


def _local_reproducer(case: Case, ir: EditableIR, index: int) -> ReproducerFile:
    if not 0 <= index < len(case.pipeline):
        raise ReproError(f"there is no such step: the pipeline has {len(case.pipeline)}")

    def run_earlier_steps() -> ReproducerFile | Record:
        for stage in case.first_steps(index).stages(ir, verify=False):
            if stage.failure is not None:
                return stage.record
        seconds = case.file.step_seconds[: index + 1]
        pipeline = case.pipeline.without_passes()
        record = Record(pipeline, case.file.verify_each, step=index, seconds=seconds)
        return ir.reproducer(record, ir.write(), local=True)

    made = case.attempt(run_earlier_steps)
    if isinstance(made.value, ReproducerFile):
        return made.value
    assert made.record is not None
    raise ReproError(f"that step is never reached: {failure_message(made.record)}")


def _inner_times(runs: Sequence[Sequence[InnerPass]]) -> tuple[InnerPassProfile, ...]:
    """One row for all the calls that a step makes by the same way."""
    times: dict[tuple[int, tuple[str, ...]], list[list[float]]] = {}
    for index, calls in enumerate(runs):
        for call in sorted(calls, key=lambda call: call.number):
            by_run = times.setdefault((call.step, call.way), [[] for _ in runs])
            by_run[index].append(call.seconds or 0.0)
    place = {key: index for index, key in enumerate(times)}
    rows = [
        InnerPassProfile(
            step=step, way=way, calls=len(by_run[0]), seconds=statistics.median(map(sum, by_run))
        )
        for (step, way), by_run in times.items()
    ]
    rows.sort(key=lambda row: [place[row.step, row.way[: n + 1]] for n in range(len(row.way))])
    return tuple(rows)


def _slowest_first(times: Sequence[PatternTimes]) -> tuple[PatternProfile, ...]:
    rows = [
        PatternProfile(step=step.step, pattern=pattern.name, source=pattern.source, **asdict(tally))
        for step in times
        for pattern, tally in step.tallies.items()
    ]
    return tuple(sorted(rows, key=lambda row: -row.seconds))


def _compared(ours: Profile, theirs: list[tuple[str, float]]) -> Profile:
    """Pair the nth run of a pass with its nth run on the other side, whatever its options."""
    unpaired: dict[str, list[float]] = {}
    for name, seconds in theirs:
        unpaired.setdefault(name.partition("{")[0].rstrip(")"), []).append(seconds)

    def paired(step: StepProfile) -> StepProfile:
        times = unpaired.get(step.name.partition("{")[0].rstrip(")"))
        return replace(step, against_seconds=times.pop(0)) if times else step

    total = sum(seconds for _, seconds in theirs)
    return replace(ours, steps=tuple(map(paired, ours.steps)), against_seconds=total)


def _lines(profile: Profile) -> Iterator[str]:
    compares = profile.against_seconds is not None

    def against(seconds: float, theirs: float | None) -> list[str]:
        ratio = f"{seconds / theirs:.2f}x" if theirs else "-"
        return [_ms(theirs), ratio] if compares else []

    rows = []
    for step in profile.steps:
        times = [_ms(step.seconds), f"{step.share:.0%}"]
        ops = [f"{step.ops_before:,}", "-" if step.ops_after is None else f"{step.ops_after:,}"]
        others = [_ms(step.recorded_seconds), *against(step.seconds, step.against_seconds)]
        rows.append([str(step.step + 1), step.name, *times, *ops, *others])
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
        cause = one_line(shorten(cause_of(profile.failure), lines=1))
        yield f"\nThe last step shown fails: {cause}"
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


def _perfetto_trace(measured: Profile, times: Sequence[PatternTimes]) -> str:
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
            for name, start, seconds in sorted(timed.spans, key=lambda span: span.start):
                when = {"ts": now + start * scale, "dur": seconds * scale}
                events.append({**at, "ph": "X", "cat": "inside", "name": name, **when})
        now += step.seconds * 1e6
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}) + "\n"
