"""Measure where a reproducer's pipeline spends its time."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TypeVar

from repro.backends.backend import HotFunction
from repro.backends.case import Case, StageSummary
from repro.backends.inner_passes import follow_stages, inner_passes_of
from repro.errors import ReproError
from repro.reproducer.failure.model import HARD_KINDS
from repro.reproducer.model import ReproducerFile
from repro.run.inner_passes import InnerPass
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.run.rewrites.loops import PATIENCE_WITH_A_LOOP, LoopWatch
from repro.run.rewrites.pattern_times import PatternTimes
from repro.run.rewrites.tracker import SLOWDOWN
from repro.triage.profile.result import InnerPassProfile, PatternProfile, Profile, StepProfile

T = TypeVar("T")


class Profiler:
    """Loads a case's IR once. Each measurement is a child that goes through the stages."""

    def __init__(self, case: Case) -> None:
        self._case, self._ir = case, case.load()

    def measure(self, repeats: int) -> Profile:
        case, ir = self._case, self._ir
        # The first run also warms up, by importing what the passes import.
        first = case.survey(ir, [LoopWatch(PATIENCE_WITH_A_LOOP)])
        record = first.record
        if record is None or not record.seconds:
            why = failure_message(record) if record and record.failure else "it is empty"
            raise ReproError(f"the pipeline ran no step: {why}")
        ops = [ir.count_ops(), *(summary.ops for summary in first.reported(StageSummary))]
        # A step that died or hung is not run again.
        has_died = first.value is None
        again = case.first_steps(len(record.seconds) - has_died)
        followed = [follow_stages(again, lambda: ir, "none") for _ in range(repeats)]
        runs = [each.record for each in followed]
        times = [
            statistics.median([r.seconds[i] for r in runs if r and i < len(r.seconds)] or [once])
            for i, once in enumerate(record.seconds)
        ]
        steps = tuple(
            StepProfile(
                step=index,
                name=case.pipeline.steps[index].anchored(),
                seconds=seconds,
                share=seconds / (sum(times) or 1),
                ops_before=ops[index],
                ops_after=_item(ops, index + 1),
                recorded_seconds=_item(case.file.step_seconds, index),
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

    def time_patterns(self, measured: Profile) -> list[PatternTimes]:
        case = self._case.first_steps(len(measured.steps))
        hangs = measured.failure is not None and measured.failure.kind == "timeout"
        timeout = case.timeout if hangs else SLOWDOWN * case.timeout
        return case.backend.inspector.time_patterns(self._ir, case.pipeline, timeout)

    def hottest(self, measured: Profile) -> tuple[HotFunction, ...]:
        index, failure = measured.slowest_step, measured.failure
        if failure is not None and failure.step == index and failure.kind in HARD_KINDS:
            return ()
        case = self._case.first_steps(index + 1)
        return tuple(
            case.backend.inspector.hottest(self._ir, case.pipeline, SLOWDOWN * case.timeout)
        )

    def local_reproducer(self, index: int) -> ReproducerFile:
        case, ir = self._case, self._ir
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


def slowest_first(times: Sequence[PatternTimes]) -> tuple[PatternProfile, ...]:
    rows = [
        PatternProfile(step=step.step, pattern=pattern.name, source=pattern.source, **asdict(tally))
        for step in times
        for pattern, tally in step.tallies.items()
    ]
    return tuple(sorted(rows, key=lambda row: -row.seconds))


def _item(items: Sequence[T], index: int) -> T | None:
    return items[index] if index < len(items) else None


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
