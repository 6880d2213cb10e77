"""The ways in which a tool is run on a pipeline, and which of them shows a failure.

A *watched* run has one thread, and dumps the top of the IR around each pass, which tells us which
pass is running. It also prints next to nothing, and so could hide a crash in the printer or cause
a failure in a pass that prints. So it is believed only if a plain run fails in the same way.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.backends.tool.program import UNVERIFIED, Call, Program
from repro.backends.watcher import report
from repro.display import shorten
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline, Step
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.reproducer.failure.tool_output import Transcript, last_pass_line
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_ir_alone
from repro.reproducer.writing import format_ir
from repro.run.events import (
    Event,
    Failed,
    RunBegan,
    RunEnded,
    ToolBegan,
    ToolPassBegan,
    ToolTimed,
)
from repro.run.record import Record

ONE_THREAD = "--mlir-disable-threading"
ALLOW_UNREGISTERED = "--allow-unregistered-dialect"
GENERIC = ("--mlir-print-op-generic", "--mlir-print-debuginfo")

_TIMING = "--mlir-timing"
_PRINT_LITTLE = ("--mlir-print-skip-regions", "--mlir-print-op-generic")
_WATCH = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", *_PRINT_LITTLE)
_REFUSED_PASS = re.compile(
    r"'([^'\n]++)' does not refer to a registered pass|failed to add `([^`]+)`"
)


class CannotPrintError(ReproError):
    pass


class PipelineRefusedError(ReproError):
    def __init__(self, message: str, pass_name: str | None = None) -> None:
        super().__init__(message)
        self.pass_name = pass_name


@contextlib.contextmanager
def tool_run(pipeline: Pipeline, verify_each: bool, *more: Event) -> Iterator[list[Event]]:
    """Around a call of a tool, so that the watcher times it and can record a hang in it.

    `more` are the events after `RunBegan`, from `ToolBegan` on. Yields them all.
    """
    events = [RunBegan(pipeline, verify_each), *(more or [ToolBegan()])]
    for event in events:
        report(event)
    try:
        yield events
    finally:
        report(RunEnded())


class ToolRuns:
    """Runs on one text, in a child. `flags` are optional ones for every run."""

    def __init__(
        self, program: Program, ir: IRText, flags: Sequence[str], verify_each: bool
    ) -> None:
        self._program, self._ir, self._flags = program, format_ir(ir), flags
        self._verify_each = verify_each

    def find_failure(self, pipeline: Pipeline, *, may_use_threads: bool) -> Record:
        """Run in each way until one fails. The record tells that way, for `run`."""
        try:
            watched, watched_call = self._run(pipeline, ToolBegan(watched=True))
        except PipelineRefusedError as refusal:
            return self._without_refused_passes(pipeline, refusal, may_use_threads)
        plain, call = self._run(pipeline, ToolBegan(), ran_before=watched.step is not None)
        last_pass = watched_call.said.last_begun
        if watched.failure and call.said.bears_out(watched.failure, call.returncode):
            return _with_traceback(watched, call.said, last_pass)
        if plain.failure:
            return _with_traceback(plain, call.said, last_pass)
        if may_use_threads and (threaded := self.run(pipeline, ToolBegan(threads=True))).failure:
            return threaded
        return plain

    def run(self, pipeline: Pipeline, way: ToolBegan) -> Record:
        record, call = self._run(pipeline, way)
        return _with_traceback(record, call.said, call.said.last_begun)

    def read(self, pipeline: Pipeline, *, errors_count: bool = True) -> Record:
        """Only parse and verify, as a run of `pipeline` would first do. No pass runs.

        A crash is a failure. An error in the IR raises `ReproError`, unless `errors_count`.
        """
        optional = (*self._flags, ONE_THREAD, *_PRINT_LITTLE)
        with tool_run(pipeline, self._verify_each) as events:
            call = self._program.call(self._ir, None, (), optional)
        if call.returncode:
            check_accepted(self._program, call)
            is_error = errors_count and call.said.cause(call.returncode)
            if not (is_error or call.said.is_crash(call.returncode)):
                raise ReproError(f"{self._program.name} cannot read the IR:\n{_complaint(call)}")
            events.append(Failed(Diagnosis(call.said.failure(call.returncode, on_reading=True))))
        return Record.of(events)

    def printed(
        self, pipeline: Pipeline | None = None, flags: Sequence[str] = GENERIC
    ) -> tuple[IRText, float]:
        """The IR after `pipeline`, and the seconds that its passes took by the tool's own clock."""
        optional = [*self._flags, _TIMING] if pipeline else list(self._flags)
        if not self._verify_each:
            optional += UNVERIFIED
        call = print_with(self._program, self._ir, pipeline, flags, optional)
        return parse_ir_alone(call.output, self._program.name), call.said.seconds or 0.0

    def _run(
        self, pipeline: Pipeline, way: ToolBegan, *, ran_before: bool = False
    ) -> tuple[Record, Call]:
        steps = _StepFinder(pipeline.steps)
        began: list[ToolPassBegan] = []

        def follow(said: Transcript) -> None:
            news = [ToolPassBegan(steps.find(name, op), name) for name, op in said.begun]
            said.begun.clear()
            if news and news[-1] not in began[-1:]:
                report(news[-1])
            began.extend(news)

        flags = [] if self._verify_each else ["--verify-each=0"]
        optional = list(self._flags)
        if not way.threads:
            optional += [ONE_THREAD, *(_WATCH if way.watched else [_TIMING])]
        with tool_run(pipeline, self._verify_each, way) as events:
            call = self._program.call(self._ir, pipeline, flags, optional, on_progress=follow)
        events[1] = replace(way, refused=frozenset(self._program.refused))
        events += began[-1:]
        if call.said.seconds is not None:
            events.append(ToolTimed(call.said.seconds))
        if call.returncode:
            failure = call.said.failure(call.returncode)
            if failure.pass_name is None and not ran_before:
                check_accepted(self._program, call)
            step = next((e.step for e in began[::-1] if e.name == failure.pass_name), None)
            events.append(Failed(Diagnosis(replace(failure, step=step))))
        return Record.of(events), call

    def _without_refused_passes(
        self, pipeline: Pipeline, refusal: PipelineRefusedError, may_use_threads: bool
    ) -> Record:
        """A pass that the tool lacks does not matter if an earlier one fails."""
        name = refusal.pass_name
        at = next((i for i, s in enumerate(pipeline.steps) if name and _is_named(s, name)), 0)
        if at == 0:
            raise ReproError(str(refusal))
        earlier = pipeline.with_steps(*pipeline.steps[:at])
        record = self.find_failure(earlier, may_use_threads=may_use_threads)
        if record.failure is None:
            raise ReproError(f"{refusal}\nThe passes before that one succeed.")
        return record


def flags_for(file: ReproducerFile) -> list[str]:
    """Only a file that was made with a tool tells whether that allowed unregistered ops."""
    return [ALLOW_UNREGISTERED] if file.ir.allow_unregistered or not file.tool else []


def print_with(
    program: Program,
    ir: str | bytes,
    pipeline: Pipeline | None,
    flags: Sequence[str],
    optional: Sequence[str],
) -> Call:
    """A call for its output. Raises `CannotPrintError` if it fails."""
    call = program.call(ir, pipeline, flags, (*optional, ONE_THREAD), for_output=True)
    if call.returncode:
        check_accepted(program, call)
        raise CannotPrintError(f"{program.name} cannot print the IR:\n{_complaint(call)}")
    return call


def _complaint(call: Call) -> str:
    return shorten(call.said.text(), lines=4) or str(call.said.death(call.returncode))


def check_accepted(program: Program, call: Call) -> None:
    """A tool that refuses its command line has not reproduced anything."""
    if call.returncode > 0 and (refusals := call.said.refusals):
        found = _REFUSED_PASS.search("\n".join(refusals))
        is_usage = found is None and re.search(r"argument|flag|option\W", refusals[0])
        what = "its command line" if is_usage else "the pipeline"
        raise PipelineRefusedError(
            f"{program.name} does not take {what}: {refusals[0].strip()[:500]}",
            found and (found[1] or found[2]),
        )


def _is_named(step: Step, name: str) -> bool:
    # MLIR cuts the name of a pass that was never registered at its first bracket or comma.
    return step.name == name or (name.startswith("unknown<") and step.name.startswith(name))


def _with_traceback(record: Record, said: Transcript, last_pass: str | None) -> Record:
    failure: Failure | None = record.failure
    if failure is None:
        return record
    lines = [said.text()]
    if last_pass not in (None, failure.pass_name) and not failure.message:
        lines.append(last_pass_line(last_pass))
    return replace(
        record, diagnosis=Diagnosis(replace(failure, traceback="\n".join(lines).strip()))
    )


class _StepFinder:
    """Follows the passes that begin through the steps. Nested steps are run once for each op."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._at: int = -1
        self._is_known = True
        """False while in a step that names a whole pipeline, whose passes have other names."""

    def find(self, name: str, op: str | None) -> int:
        steps, first = self._steps, max(self._at, 0)
        while (
            first and steps[first].anchor and steps[first - 1].anchor[:1] == steps[first].anchor[:1]
        ):
            first -= 1
        following = range(self._at + 1, len(steps))
        order: list[int] = [*following[:1], *range(first, self._at + 1), *following[1:]]
        for index in order:
            anchor = (steps[index].anchor or ("builtin.module",))[-1]
            if steps[index].name == name and (op is None or anchor in (op, "any")):
                self._at, self._is_known = index, True
                return index
        self._at = min(self._at + int(self._is_known), len(steps) - 1)
        self._is_known = False
        return self._at
