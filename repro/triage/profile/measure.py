"""Measure where a reproducer's pipeline spends its time."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from types import CodeType
from typing import TypeVar

from repro.backends.attempt import Outcome, check_parse_time, default_timeout, run_trial
from repro.backends.xdsl.backend import PATIENCE_WITH_A_LOOP, XdslBackend
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.symbols import count_ops
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import HARD_KINDS, Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_reproducer
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.run.rewrites.loops import LoopWatch
from repro.run.rewrites.pattern_times import PatternTimer, PatternTimes
from repro.run.rewrites.tracker import Tracker
from repro.system.child import Send
from repro.system.origins import package_path

T = TypeVar("T")

_HOTTEST = 10
# The profiler slows Python down about this much at worst.
_PROFILER_SLOWDOWN = 10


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
class HotFunction:
    function: str
    calls: int
    own_seconds: float
    total_seconds: float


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
class Profile:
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

    def to_json(self) -> str:
        return json.dumps({"profile_version": 1, **asdict(self)}, indent=2)


def profile_of(
    file: ReproducerFile,
    pipeline: Pipeline,
    repeats: int,
    times: Sequence[float],
    op_counts: Sequence[int],
    failure: Failure | None,
) -> Profile:
    """`op_counts` are of the input, and then of the output of each step that finished."""
    steps = tuple(
        StepProfile(
            step=index,
            name=pipeline.steps[index].anchored(),
            seconds=seconds,
            share=seconds / (sum(times) or 1),
            ops_before=op_counts[index],
            ops_after=_item(op_counts, index + 1),
            recorded_seconds=_item(file.step_seconds, index),
        )
        for index, seconds in enumerate(times)
    )
    return Profile(
        pipeline=str(pipeline),
        repeats=repeats,
        seconds=sum(times),
        steps=steps,
        slowest_step=times.index(max(times)),
        hottest=(),
        failure=failure,
    )


class _CountOps(PassInstrumentation):
    def __init__(self) -> None:
        self.counts: list[int] = []

    def after_pass(self, event: PassEvent) -> None:
        self.counts.append(count_ops(event.module))


class Profiler:
    """Each run is a child forked from the same loaded module."""

    def __init__(self, file: ReproducerFile, backend: XdslBackend, timeout: float | None) -> None:
        file.warn_of_gaps()
        self._file, self._backend = file, backend
        self._timeout = timeout or default_timeout(file)
        self._pipeline = backend.prepare(file)
        check_parse_time(partial(backend.load, file), timeout)
        self._module = backend.load(file)

    def measure(self, repeats: int) -> Profile:
        import statistics

        # The first run also warms up, by importing what the passes import.
        first = self._run(len(self._pipeline), self._count_ops)
        if first.record is None or not first.record.seconds:
            why = failure_message(first.record) if first.record and first.failure else "it is empty"
            raise ReproError(f"the pipeline ran no step: {why}")
        reached = len(first.record.seconds)
        # A step that died or hung is not run again.
        died = first.value is None
        again = reached - died
        counts = [
            count_ops(self._module),
            *(self._run(again, self._count_ops) if died else first).value,
        ]
        runs = [self._run(again, self._time).record for _ in range(repeats)]
        times = [
            statistics.median([r.seconds[i] for r in runs if r and i < len(r.seconds)] or [once])
            for i, once in enumerate(first.record.seconds)
        ]
        return profile_of(self._file, self._pipeline, repeats, times, counts, first.failure)

    def time_patterns(self, measured: Profile) -> list[PatternTimes]:
        def work(pipeline: Pipeline, send: Send) -> Outcome:
            listeners = [PatternTimer(send), LoopWatch(send, PATIENCE_WITH_A_LOOP)]
            tracker = Tracker(listeners, each_pattern=True)
            self._backend.execute(self._module, pipeline, False, send, tracker=tracker)
            return Outcome()

        hangs = measured.failure is not None and measured.failure.kind == "timeout"
        messages: list[object] = []
        self._run(len(measured.steps), work, 1 if hangs else _PROFILER_SLOWDOWN, messages.append)
        return [times for times in messages if isinstance(times, PatternTimes)]

    def hottest(self, measured: Profile) -> tuple[HotFunction, ...]:
        import cProfile

        index, failure = measured.slowest_step, measured.failure
        if failure is not None and failure.step == index and failure.kind in HARD_KINDS:
            return ()

        def work(before: Pipeline, send: Send) -> Outcome:
            self._time(before, send)
            with cProfile.Profile() as profiler:
                self._time(self._pipeline.with_steps(self._pipeline.steps[index]), send)
            entries = sorted(profiler.getstats(), key=lambda entry: -entry.inlinetime)
            functions = [
                HotFunction(
                    function=_function_name(entry.code),
                    calls=entry.callcount,
                    own_seconds=entry.inlinetime,
                    total_seconds=entry.totaltime,
                )
                for entry in entries
            ]
            return Outcome(value=[f for f in functions if "(repro/" not in f.function][:_HOTTEST])

        return tuple(self._run(index, work, _PROFILER_SLOWDOWN).value or ())

    def reproducer(self, index: int) -> str:
        if not 0 <= index < len(self._pipeline):
            raise ReproError(f"there is no such step: the pipeline has {len(self._pipeline)}")

        def work(before: Pipeline, send: Send) -> Outcome:
            return Outcome(
                self._time(before, send).record, self._backend.write(Snapshot(self._module))
            )

        outcome = self._run(index, work)
        if outcome.record is not None and outcome.failure is not None:
            raise ReproError(f"that step is never reached: {failure_message(outcome.record)}")
        seconds = self._file.step_seconds[: index + 1]
        record = Record(self._pipeline, self._file.verify_each, step=index, seconds=seconds)
        return format_reproducer(record.reproducer(outcome.value, local=True))

    def _run(
        self,
        steps: int,
        work: Callable[[Pipeline, Send], Outcome],
        patience: int = 1,
        on_message: Send = lambda message: None,
    ) -> Outcome:
        pipeline = self._pipeline.with_steps(*self._pipeline.steps[:steps])
        return run_trial(
            partial(work, pipeline), self._timeout * patience, on_message=on_message
        ).checked()

    def _time(self, pipeline: Pipeline, send: Send) -> Outcome:
        return Outcome(self._backend.execute(self._module, pipeline, False, send))

    def _count_ops(self, pipeline: Pipeline, send: Send) -> Outcome:
        counter, verify_each = _CountOps(), self._file.verify_each
        tracker = Tracker([LoopWatch(send, PATIENCE_WITH_A_LOOP)])
        record = self._backend.execute(
            self._module, pipeline, verify_each, send, hooks=[counter], tracker=tracker
        )
        return Outcome(record, counter.counts)


def slowest_first(times: Sequence[PatternTimes]) -> tuple[PatternProfile, ...]:
    rows = [
        PatternProfile(step=step.step, pattern=pattern.name, source=pattern.source, **asdict(tally))
        for step in times
        for pattern, tally in step.tallies.items()
    ]
    return tuple(sorted(rows, key=lambda row: -row.seconds))


def _item(items: Sequence[T], index: int) -> T | None:
    return items[index] if index < len(items) else None


def _function_name(code: CodeType | str) -> str:
    if isinstance(code, str):
        return code
    return f"{code.co_qualname} ({package_path(code.co_filename)}:{code.co_firstlineno})"


def compared(ours: Profile, theirs: list[tuple[str, float]]) -> Profile:
    """Pair the nth run of a pass with its nth run on the other side, whatever its options."""
    unpaired: dict[str, list[float]] = {}
    for name, seconds in theirs:
        unpaired.setdefault(name.partition("{")[0].rstrip(")"), []).append(seconds)

    def paired(step: StepProfile) -> StepProfile:
        times = unpaired.get(step.name.partition("{")[0].rstrip(")"))
        return replace(step, against_seconds=times.pop(0)) if times else step

    total = sum(seconds for _, seconds in theirs)
    return replace(ours, steps=tuple(map(paired, ours.steps)), against_seconds=total)
