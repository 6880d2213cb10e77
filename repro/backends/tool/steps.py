"""Run a pipeline with a tool one step at a time, each on the printed output of the last."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from repro.backends.attempt import Outcome, default_timeout, run_trial
from repro.backends.tool.backend import ToolBackend, flags_for
from repro.backends.tool.program import UNVERIFIED
from repro.backends.tool.runs import GENERIC, CannotPrintError, ToolRuns, printed
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir, format_reproducer
from repro.run.events import RunBegan, ToolBegan, ToolPassBegan
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.child import Send
from repro.triage.profile.measure import Profile, profile_of

_GENERIC_OP = re.compile(r'^ *+(?:%[^=\n]++= )?"[^"\n]++"\(', re.MULTILINE)


class ToolStep(NamedTuple):
    number: int
    """Its index in the pipeline."""
    before: IRText
    after: IRText | None
    failed: Record | None
    """If there is no `after`: the run of the step alone, but for its place in the pipeline."""


class ToolSteps:
    def __init__(self, file: ReproducerFile, backend: ToolBackend, timeout: float | None) -> None:
        self._file, self._backend = file, backend
        self._timeout = timeout or default_timeout(file)
        self._pipeline = backend.prepare(file)
        read = run_trial(lambda send: backend.read(file, send), self._timeout).checked()
        if read.value is None:
            why = failure_message(read.record) if read.record else "the tool cannot print the IR"
            raise ReproError(f"the pipeline ran no step: {why}")
        self.input: IRText = read.value

    def __iter__(self) -> Iterator[ToolStep]:
        """It ends with the first step that fails."""
        before = self.input
        for index in range(len(self._pipeline)):
            yield (step := self._run(index, before))
            if step.after is None:
                return
            before = step.after

    def for_people(self, ir: IRText, send: Send) -> str:
        """In custom form. This belongs in a child."""
        send(RunBegan(self._pipeline, self._file.verify_each))
        return format_ir(self._print(ir))

    def local(self, index: int, before: IRText) -> ReproducerFile:
        file = self._file
        record = Record(self._pipeline, file.verify_each, step=index)
        before = replace(before, allow_unregistered=bool(flags_for(file)))
        local = replace(record.reproducer(before, local=True), uses_threads=file.uses_threads)
        return self._backend.signed(local)

    def reproducer(self, index: int) -> str:
        if not 0 <= index < len(self._pipeline):
            raise ReproError(f"there is no such step: the pipeline has {len(self._pipeline)}")
        for step in self:
            if step.number == index:
                return format_reproducer(self.local(index, step.before))
        assert step.failed is not None
        raise ReproError(f"that step is never reached: {failure_message(step.failed)}")

    def measure(self, repeats: int) -> Profile:
        times, counts, failure = [], [_count_ops(self.input)], None
        for step in self:
            times.append(self._seconds(step, repeats))
            counts += [] if step.after is None else [_count_ops(step.after)]
            failure = step.failed.failure if step.failed else None
        if not times:
            raise ReproError("the pipeline ran no step: it is empty")
        return profile_of(self._file, self._pipeline, repeats, times, counts, failure)

    def _seconds(self, step: ToolStep, repeats: int) -> float:
        """By the tool's own clock, which a crash or a hang leaves unread."""
        if step.failed is not None:
            return step.failed.total_seconds
        alone = self._pipeline.with_steps(self._pipeline.steps[step.number])

        def work(send: Send) -> Outcome:
            text, flags = format_ir(step.before), flags_for(self._file)
            runs = ToolRuns(self._backend.program, text, flags, False, send)
            return Outcome(
                value=[runs.run(alone, ToolBegan()).total_seconds for _ in range(repeats)]
            )

        times: list[float] = run_trial(work, self._timeout).checked().value or [self._timeout]
        return statistics.median(times)

    def _run(self, index: int, before: IRText) -> ToolStep:
        local = self.local(index, before)

        def work(send: Send) -> Outcome:
            send(RunBegan(local.pipeline, local.verify_each))
            send(ToolBegan())
            send(ToolPassBegan(0, local.pipeline.steps[0].name))
            try:
                return Outcome(value=self._print(before, *GENERIC, pipeline=local.pipeline))
            except CannotPrintError as error:
                if (record := self._backend.replay(local, local.pipeline, send)).failure is None:
                    raise ReproError(f"after step {index + 1}, {error}") from None
                return Outcome(record)

        record, after, _ = run_trial(work, self._timeout).checked()
        if record is not None and record.diagnosis is not None:
            failure = replace(record.diagnosis.failure, step=index)
            diagnosis = record.diagnosis._replace(failure=failure)
            record = replace(record, pipeline=self._pipeline, step=index, diagnosis=diagnosis)
        return ToolStep(index, before, after, record)

    def _print(self, ir: IRText, *flags: str, pipeline: Pipeline | None = None) -> IRText:
        optional = [*flags_for(self._file), *(() if self._file.verify_each else UNVERIFIED)]
        return printed(self._backend.program, format_ir(ir), flags, optional, pipeline)


def _count_ops(generic: IRText) -> int:
    return len(_GENERIC_OP.findall(generic.skeleton))
