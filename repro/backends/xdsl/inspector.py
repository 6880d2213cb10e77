"""Look inside xDSL's passes: for the rewrite that is at fault, and for where the time goes."""

import math
from collections.abc import Callable
from functools import partial
from types import CodeType
from typing import Any

from xdsl.context import Context

from repro.backends.attempt import attempt
from repro.backends.backend import Backend, Check, EditableIR, HotFunction, Inspector
from repro.backends.watcher import deadline, report
from repro.backends.xdsl import blame
from repro.backends.xdsl.step_probe import StepProbe
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.sites import is_in_library
from repro.reproducer.model import ReproducerFile
from repro.run.blame import Blame
from repro.run.inner_passes import InnerPassReporter, KeptIR
from repro.run.rewrites.loops import PATIENCE_WITH_A_LOOP, LoopWatch
from repro.run.rewrites.pattern_times import PatternTimer, PatternTimes
from repro.run.rewrites.tracker import SLOWDOWN
from repro.system.origins import package_path

_HOTTEST = 10


class XdslInspector(Inspector):
    """Runs steps again under listeners, or under Python's profiler."""

    sees_inner_passes = True

    def __init__(self, backend: Backend[Any], ctx: Context) -> None:
        self._backend, self._ctx = backend, ctx

    def report_inner_passes(self, pipeline: Pipeline, kept: KeptIR) -> None:
        off_the_clock = partial(deadline, "the IR of an inner pass had been written", math.inf)
        InnerPassReporter(self._ctx, pipeline, kept, report, off_the_clock)

    def blame_invalid_ir(
        self, file: ReproducerFile, pipeline: Pipeline, timeout: float
    ) -> Blame | None:
        return self._study(file, pipeline, timeout, blame.blame_invalid_ir)

    def find_rewrite(
        self, file: ReproducerFile, pipeline: Pipeline, check: Check, timeout: float | None
    ) -> Blame | None:
        return self._study(file, pipeline, timeout, partial(blame.find_rewrite, check=check))

    def time_patterns(
        self, ir: EditableIR, pipeline: Pipeline, timeout: float
    ) -> list[PatternTimes]:
        def run() -> None:
            listeners = [PatternTimer(), LoopWatch(PATIENCE_WITH_A_LOOP)]
            list(self._backend.stages(ir, pipeline, False, listeners))

        return attempt(run, timeout).checked().reported(PatternTimes)

    def hottest(self, ir: EditableIR, pipeline: Pipeline, timeout: float) -> list[HotFunction]:
        import cProfile

        def profile_last_step() -> list[HotFunction]:
            stages = self._backend.stages(ir, pipeline, False)
            for _ in pipeline.steps[:-1]:
                next(stages)
            with cProfile.Profile() as profiler:
                next(stages)
            entries = [entry for entry in profiler.getstats() if not _is_ours(entry.code)]
            # A built-in function has no file. It is left out if only our own code calls it.
            called = {callee.code for entry in entries for callee in entry.calls or ()}
            return [
                HotFunction(
                    function=_function_name(entry.code),
                    calls=entry.callcount,
                    own_seconds=entry.inlinetime,
                    total_seconds=entry.totaltime,
                )
                for entry in sorted(entries, key=lambda entry: -entry.inlinetime)
                if not isinstance(entry.code, str) or entry.code in called
            ][:_HOTTEST]

        return attempt(profile_last_step, timeout).checked().value or []

    def _study(
        self,
        file: ReproducerFile,
        pipeline: Pipeline,
        timeout: float | None,
        study: Callable[[StepProbe], Blame | None],
    ) -> Blame | None:
        """Call `study` in a child that has run all steps but the last. None if that goes wrong."""
        backend = self._backend

        def run_and_study() -> Blame | None:
            skip_diagnostic_dumps()
            ir, before = backend.open(file), pipeline.with_steps(*pipeline.steps[:-1])
            if any(stage.failure for stage in backend.stages(ir, before, False)):
                return None
            alone = pipeline.with_steps(pipeline.steps[-1])
            return study(StepProbe(backend, ir, alone, timeout and SLOWDOWN * timeout))

        return attempt(run_and_study).value


def _is_ours(code: CodeType | str) -> bool:
    return not isinstance(code, str) and is_in_library(code.co_filename)


def _function_name(code: CodeType | str) -> str:
    if isinstance(code, str):
        return code
    return f"{code.co_qualname} ({package_path(code.co_filename)}:{code.co_firstlineno})"
