"""Run reproducers with `mlir-opt`, or any program built on its driver."""

import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import attempt
from repro.backends.backend import Backend, EditableIR, FrozenIR, Stage, first_change
from repro.backends.tool.native import NativeRunner, PrintedResults
from repro.backends.tool.probe import ToolProbe
from repro.backends.tool.program import Program
from repro.backends.tool.runs import (
    ALLOW_UNREGISTERED,
    GENERIC,
    ONE_THREAD,
    CannotPrintError,
    ToolRuns,
    flags_for,
    print_with,
    tool_run,
)
from repro.backends.watcher import PARSING, deadline
from repro.compat.snapshot import Snapshot
from repro.display import one_line, plural, shell_command
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText, Outline
from repro.pipeline.model import Pipeline
from repro.pipeline.tool_trust import check_generic_print
from repro.reproducer.failure.model import Diagnosis, failed_on_reading
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir
from repro.run.bindings.tool_name import package_of
from repro.run.events import Failed, PassEnded, ToolBegan, ToolPassBegan
from repro.run.record import Record
from repro.run.results import ResultComparer
from repro.run.rewrites.tracker import Listener
from repro.system.long_text import LongText
from repro.system.origins import without_home

_LEAST_SECONDS_TO_READ = 60.0
_BYTES_READ_A_SECOND = 1 << 20
_GENERIC_OP = re.compile(r'^ *+(?:%[^=\n]++= )?"[^"\n]++"\(', re.MULTILINE)


class ToolBackend(Backend["ToolIR"]):
    """Hands the IR to the tool as text, in a new process for each run."""

    runs_in_new_processes = True
    probed_kinds = ("timeout", "tool")

    def __init__(self, program: Program, runner: str | None = None) -> None:
        """`runner` is the user's shell command that runs the IR on its standard input."""
        self.program, self.runner = program, runner

    def text_of_bytecode(self, data: bytes, name: str) -> str:
        def print_it() -> str:
            with deadline(PARSING):
                return print_with(self.program, data, None, GENERIC, [ALLOW_UNREGISTERED]).output

        return str(attempt(print_it, _LEAST_SECONDS_TO_READ).checked().value)

    def prepare(self, file: ReproducerFile) -> Pipeline:
        if file.is_miscompile and not file.tool:
            raise ReproError(f"{file.name} records a miscompile by xDSL's passes; leave out --tool")
        self.program.pipeline_flag(file.pipeline)  # Refuses it now, before anything has run.
        return file.pipeline

    def open(self, file: ReproducerFile) -> "ToolIR":
        limit = _LEAST_SECONDS_TO_READ + LongText.of(file.ir.source).size / _BYTES_READ_A_SECOND
        if file.failure and file.failure.kind == "timeout" and file.failure.step is None:
            limit = file.timeout if file.timeout and file.tool else limit
        read = attempt(lambda: self._read(file), limit).checked()
        if isinstance(read.value, IRText):
            return ToolIR(self, file, read.value)
        if read.record is None:
            raise ReproError(f"{self.program.name} reads the IR, but cannot print it")
        return ToolIR(self, file, self._unverified(file, read.record, limit), read.record)

    def replay(
        self, file: ReproducerFile, pipeline: Pipeline, parse_seconds: float, *listeners: Listener
    ) -> Record:
        if isinstance(read := self._read(file), Record):
            return read
        if file.is_miscompile:
            results = self.results(file, pipeline, None)
            return self.compare_results(ToolIR(self, file, read), pipeline, results)
        runs = self.runs(file, file.ir, file.verify_each)
        return runs.find_failure(pipeline, may_use_threads=file.uses_threads)

    def stages(
        self,
        ir: "ToolIR",
        pipeline: Pipeline,
        verify_each: bool,
        listeners: Sequence[Listener] = (),
    ) -> Iterator[Stage]:
        """One call for each step, on the printed output of the last."""
        if ir.failed_reading is not None:
            yield Stage(ir.failed_reading, ir.freeze(), changed=False)
            return
        earlier: list[PassEnded] = []
        for index, step in enumerate(pipeline.steps):
            before, alone = ir.freeze(), pipeline.with_steps(step)
            began = (ToolBegan(), *earlier, ToolPassBegan(index, step.name))
            try:
                with tool_run(pipeline, verify_each, *began) as events:
                    after, seconds = self.runs(ir.file, before(), verify_each).printed(alone)
            except CannotPrintError as error:
                # Only a replay of the step tells the failure as other commands record it.
                local = replace(ir.file, ir=before(), pipeline=alone, failure=None)
                failed = self.replay(local, alone, _LEAST_SECONDS_TO_READ)
                if failed.failure is None:
                    raise ReproError(f"after step {index + 1}, {error}") from None
                diagnosis = Diagnosis(replace(failed.failure, step=index))
                events += [PassEnded(failed.total_seconds), Failed(diagnosis)]
                yield Stage(Record.of(events), before, changed=True)
                return
            earlier.append(PassEnded(seconds))
            changed, ir.generic = after != ir.generic, after
            yield Stage(Record.of([*events, earlier[-1]]), before, changed)

    def results(
        self, file: ReproducerFile, pipeline: Pipeline, timeout: float | None
    ) -> PrintedResults:
        return PrintedResults(NativeRunner(self.program, self.runner, timeout), pipeline)

    def compare_results(self, ir: "ToolIR", pipeline: Pipeline, results: PrintedResults) -> Record:
        """Run the steps on `ir`. Raises `ReproError` if a change could have been missed."""
        stages = self.stages(ir, pipeline, ir.file.verify_each)
        if results.knows_every_stage():  # Then the only step has just been run, and verified.
            ran = Record(pipeline, ir.file.verify_each, step=0, seconds=[0.0], tool=ToolBegan())
            stages = iter([Stage(ran, ir.freeze(), changed=True)])
        try:
            if stage := first_change(ir, stages, pipeline, results.compare):
                return stage.record
            if gap := results.gap(0) or results.gap(len(pipeline)):
                raise ReproError(f"cannot tell if @main is still miscompiled: {gap}")
        except ReproError as error:
            if self.runner or not ir.file.runner:
                raise
            flag = shell_command([f"--runner={ir.file.runner}"])
            raise ReproError(f"{error}\nIt was recorded with {flag}") from None
        return Record(pipeline, ir.file.verify_each)

    def probe(self, ir: "ToolIR", step: Pipeline, timeout: float | None) -> ToolProbe:
        return ToolProbe(self.program, ir, step, timeout or math.inf)

    def notes(self, file: ReproducerFile, record: Record) -> list[str]:
        notes, name = [], self.program.name
        if dropped := file.pipeline.steps[len(record.pipeline) :]:
            notes.append(
                f"{name} does not take '{dropped[0].name}', which comes after the failure; "
                f"left out {plural(len(dropped), 'step')} from there on"
            )
        if record.failure and record.tool and record.tool.threads:
            notes.append("it fails only with threads, so the pass is not known, and it may vary")
        given = list(map(without_home, self.program.words))
        if lacking := [flag for flag in file.tool[1:] if without_home(flag) not in given]:
            notes.append(f"recorded with flags that --tool lacks: {shell_command(lacking)}")
        if file.runner and file.runner != without_home(self.runner or ""):
            notes.append(f"recorded with {shell_command([f'--runner={file.runner}'])}")
        if file.tool_version and file.tool_version != self.program.version:
            then = f"{os.path.basename(file.tool[0] if file.tool else '')} ({file.tool_version})"
            now = f"{os.path.basename(name)} ({self.program.version or 'of unknown version'})"
            notes.append(f"recorded with {then}, replayed with {now}")
        return list(map(one_line, notes))

    def test_command(self, file: ReproducerFile) -> list[str]:
        program, *own = self.program.words
        flags = flags_for(file) if file.verify_each else [*flags_for(file), "--verify-each=0"]
        flags = [flag for flag in flags if flag not in self.program.refused]
        pipeline = self.program.pipeline_flag(file.pipeline)
        package = package_of(program)
        start = ["repro", f"python:{package}"] if package else [os.path.basename(program)]
        return [*start, *map(without_home, own), "%s", pipeline, *flags]

    def test_writer(self, file: ReproducerFile, timeout: float) -> Callable[[str], str]:
        """The test of a miscompile runs the pass's output, and expects what its input prints."""
        write = super().test_writer(self._without_needless_flag(file, timeout), timeout)
        if not file.is_miscompile:
            return write
        runner = NativeRunner(self.program, self.runner, timeout)
        lines = attempt(lambda: runner.lit_lines(file.ir), timeout).checked().value or []
        return lambda ir: write(ir).replace("\n", " \\\n" + "\n".join(lines) + "\n", 1)

    def signed(self, file: ReproducerFile) -> ReproducerFile:
        """`file`, with the tool, the version and the runner that ran it."""
        words = list(map(without_home, self.program.words))
        runner = self.runner and without_home(self.runner)
        return replace(file, tool=words, tool_version=self.program.version, runner=runner)

    def runs(self, file: ReproducerFile, text: IRText, verify_each: bool) -> ToolRuns:
        return ToolRuns(self.program, text, flags_for(file), verify_each)

    def _without_needless_flag(self, file: ReproducerFile, timeout: float) -> ReproducerFile:
        """`file` allowing no unregistered dialect, if it then ends in the same way."""
        if not flags_for(file):
            return file
        strict = self.signed(replace(file, ir=replace(file.ir, allow_unregistered=False)))
        tried = attempt(lambda: self.replay(strict, strict.pipeline, timeout), timeout)
        then, now = (failure and failure.signature for failure in (file.failure, tried.failure))
        return strict if tried.problem is None and then == now else file

    def _read(self, file: ReproducerFile) -> IRText | Record | None:
        """The IR in generic form, or how the tool failed on reading it. None if it cannot print.

        No pass runs on a stranger's IR that has not come through here.
        """
        try:
            with tool_run(file.pipeline, file.verify_each):
                generic, _ = self.runs(file, file.ir, verify_each=True).printed()
        except CannotPrintError as error:
            runs = self.runs(file, file.ir, file.verify_each)
            is_expected = file.failure is not None and failed_on_reading(file.failure)
            if (record := runs.read(file.pipeline, errors_count=is_expected)).failure:
                return record
            if not self.program.trust:
                raise ReproError(f"{error}\nWithout --trust, it must be printed first.") from None
            return None
        if not self.program.trust:
            check_generic_print(generic.skeleton)
        return generic

    def _unverified(self, file: ReproducerFile, failed: Record, limit: float) -> IRText | None:
        """The generic form of IR that the tool fails on reading, if that fails in the same way."""

        def print_it() -> IRText:
            with tool_run(file.pipeline, file.verify_each):
                return self.runs(file, file.ir, verify_each=False).printed()[0]

        if (generic := attempt(print_it, limit).value) is None:
            return None
        again = attempt(lambda: self._read(replace(file, ir=generic)), limit).failure
        is_same = again and failed.failure and again.signature == failed.failure.signature
        return generic if is_same else None


class ToolIR(EditableIR):
    """The tool's generic print of the IR. It is parsed only if a reduction asks for `module`."""

    def __init__(
        self,
        backend: ToolBackend,
        file: ReproducerFile,
        generic: IRText | None,
        failed_reading: Record | None = None,
    ) -> None:
        """With no `generic`, the tool cannot even parse the IR, and only its lines are edited."""
        self._backend, self.file = backend, file
        self.generic, self.failed_reading = generic, failed_reading
        self._writer: OpaqueText | Outline | None = None
        self._first: Record | None = None
        """The run that showed the failure. Until there is one, each way of running is tried."""
        self._cpu_seconds: int | None = None
        """For a miscompile: how long the `main` of a candidate may run."""

    @functools.cached_property
    def module(self) -> ModuleOp:  # type: ignore[override]
        self._writer = Outline(self.file.ir) if self.generic is None else OpaqueText(self.generic)
        return self._writer.module

    def freeze(self) -> FrozenIR:
        allows = bool(flags_for(self.file))
        if (writer := self._writer) is None:
            text = self.generic or self.file.ir
            return lambda: replace(text, allow_unregistered=allows)
        snapshot = Snapshot(self.module)
        return lambda: replace(writer.write(snapshot), allow_unregistered=allows)

    def write_for_people(self) -> IRText:
        exact = self.write()
        if self.failed_reading:
            return exact
        custom, _ = self._backend.runs(self.file, exact, self.file.verify_each).printed(flags=())
        return replace(custom, allow_unregistered=exact.allow_unregistered, ops=exact.ops)

    def count_ops(self) -> int:
        return len(_GENERIC_OP.findall(self.write().skeleton))

    def verifies(self) -> bool:
        if self.failed_reading:
            return False
        flags = (*flags_for(self.file), ONE_THREAD)
        return not self._backend.program.call(format_ir(self.write()), None, (), flags).returncode

    def is_shown_valid_by(self, record: Record) -> bool:
        """A tool runs no pass on IR that does not verify."""
        return record.tool_seconds is not None or record.tool_pass is not None

    def run(
        self, pipeline: Pipeline, *, must_verify: bool, results: ResultComparer | None = None
    ) -> Record | None:
        backend, text, first = self._backend, self.write(), self._first
        if self.file.is_miscompile:
            printed = backend.results(self.file, pipeline, None)
            effect, seconds = first and first.failure and first.failure.type, self._cpu_seconds
            if must_verify and effect and seconds and not printed.may_show(effect, text, seconds):
                return None
            return backend.compare_results(ToolIR(backend, self.file, text), pipeline, printed)
        runs = backend.runs(self.file, text, self.file.verify_each)
        if self.failed_reading:
            return runs.read(pipeline)
        if first is None or first.tool is None:
            return runs.find_failure(pipeline, may_use_threads=self.file.uses_threads)
        record = runs.run(pipeline, first.tool)
        if not must_verify or record.failure is None or self.is_shown_valid_by(record):
            return record
        # The tool failed outside any pass, perhaps on invalid IR. If the input failed in a pass,
        # this is another failure anyway, which saves the call that would verify the IR.
        return record if not self.is_shown_valid_by(first) and self.verifies() else None

    def output_of(self, pipeline: Pipeline) -> IRText | None:
        if self.failed_reading:
            return None
        with tool_run(pipeline, True):
            return self._backend.runs(self.file, self.write(), True).printed(pipeline)[0]

    def reopened(self, text: IRText) -> "ToolIR":
        other = self._backend.open(replace(self.file, ir=text))
        other._first, other._cpu_seconds = self._first, self._cpu_seconds
        other.module  # noqa: B018, so that text which cannot be edited is refused here.
        return other

    def keep_running_as(self, first: Record, pipeline: Pipeline) -> Pipeline:
        if first.tool is None:
            return pipeline
        self._first = first
        self._backend.program.refused |= first.tool.refused
        if self.file.is_miscompile:
            runner = NativeRunner(self._backend.program, self._backend.runner, None)
            timed = attempt(lambda: runner.run_first(runner.lower(self.write())))
            self._cpu_seconds = timed.value[1] if timed.value else None
        return first.pipeline

    def reproducer(self, record: Record, text: IRText, *, local: bool = False) -> ReproducerFile:
        way = self._first and self._first.tool
        uses_threads = way.threads if way else self.file.uses_threads
        file = replace(record.reproducer(text, local=local), uses_threads=uses_threads)
        return self._backend.signed(file)
