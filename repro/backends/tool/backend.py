"""Run reproducers with `mlir-opt`, or any program built on its driver."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, run_trial
from repro.backends.backend import Backend
from repro.backends.tool.program import UNVERIFIED, Program
from repro.backends.tool.runs import (
    ALLOW_UNREGISTERED,
    GENERIC,
    ONE_THREAD,
    CannotPrintError,
    ToolRuns,
    printed,
    printed_text,
)
from repro.compat.snapshot import Snapshot
from repro.display import one_line, plural, shell_command
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText, Outline
from repro.pipeline.model import Pipeline
from repro.pipeline.tool_trust import check_generic_print
from repro.reproducer.failure.model import failed_on_reading
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir
from repro.run.events import RunBegan, RunEnded, ToolBegan
from repro.run.record import Record
from repro.system.child import Send
from repro.system.long_text import LongText
from repro.system.origins import without_home

_log = logging.getLogger("repro")

_LEAST_SECONDS_TO_READ = 60.0
_BYTES_READ_A_SECOND = 1 << 20


class ToolBackend(Backend):
    """`replay` needs only its arguments. The methods for reduction go by the file last loaded."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._text: OpaqueText | Outline = OpaqueText()
        self._flags: Sequence[str] = ()
        self._uses_threads = self._fails_on_reading = False
        self._way: ToolBegan | None = None
        """Of the run that showed the failure. Until that is known, each way is tried."""

    def prepare(self, file: ReproducerFile) -> Pipeline:
        if file.is_miscompile:
            raise ReproError(f"{file.name} records a miscompile, which --tool cannot look for")
        self.program.pipeline_flag(file.pipeline)  # Refuses it now, before anything has run.
        return file.pipeline

    def replay(self, file: ReproducerFile, pipeline: Pipeline, send: Send) -> Record:
        record, generic, _ = self.read(file, send)
        if generic is None and record is not None:
            return record
        runs = ToolRuns(self.program, format_ir(file.ir), flags_for(file), file.verify_each, send)
        return runs.find_failure(pipeline, may_use_threads=file.uses_threads)

    def load(self, file: ReproducerFile) -> ModuleOp:
        self._flags = flags_for(file)
        self._uses_threads |= file.uses_threads
        limit = _LEAST_SECONDS_TO_READ + LongText.of(file.ir.source).size / _BYTES_READ_A_SECOND
        if file.failure and file.failure.kind == "timeout" and file.failure.step is None:
            limit = file.timeout if file.timeout and file.tool else limit
        read = run_trial(lambda send: self.read(file, send), limit).checked()
        self._fails_on_reading = read.failure is not None
        generic = self._without_verifying(file, read, limit) if read.failure else read.value
        if generic is None and read.failure is None:
            raise ReproError(f"{self.program.name} reads the IR, but cannot print it")
        if generic is None:
            self._text = Outline(file.ir)
            return self._text.module
        self._text = self._text if isinstance(self._text, OpaqueText) else OpaqueText()
        return self._text.parse(generic)

    def keep_to(self, first: Record, file: ReproducerFile, pipeline: Pipeline) -> Pipeline:
        if first.tool is None:
            return pipeline
        if self._way is None:
            for note in self.notes(file, first):
                _log.warning("%s", note)
        self._way, self._uses_threads = first.tool, first.tool.threads
        self.program.refused |= first.tool.refused
        return first.pipeline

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
        if file.tool_version and file.tool_version != self.program.version:
            then = f"{os.path.basename(file.tool[0] if file.tool else '')} ({file.tool_version})"
            now = f"{os.path.basename(name)} ({self.program.version or 'of unknown version'})"
            notes.append(f"recorded with {then}, replayed with {now}")
        return list(map(one_line, notes))

    def signed(self, file: ReproducerFile) -> ReproducerFile:
        return replace(
            file,
            tool=list(map(without_home, self.program.words)),
            tool_version=self.program.version,
            uses_threads=file.uses_threads or self._uses_threads,
        )

    def write(self, snapshot: Snapshot) -> IRText:
        ir = self._text.write(snapshot)
        return replace(ir, allow_unregistered=ALLOW_UNREGISTERED in self._flags)

    def write_for_people(self, module: ModuleOp) -> IRText:
        exact = self.write(Snapshot(module))
        if self._fails_on_reading:
            return exact
        custom = printed(self.program, format_ir(exact), (), self._flags)
        return replace(custom, allow_unregistered=exact.allow_unregistered, ops=exact.ops)

    def test_command(self, file: ReproducerFile) -> list[str]:
        program, *own = self.program.words
        flags = [*flags_for(file), *["--verify-each=0"] * (not file.verify_each)]
        flags = [flag for flag in flags if flag not in self.program.refused]
        pipeline = self.program.pipeline_flag(file.pipeline)
        return [os.path.basename(program), *map(without_home, own), "%s", pipeline, *flags]

    def verifies(self, module: ModuleOp) -> bool:
        text, flags = format_ir(self.write(Snapshot(module))), (*self._flags, ONE_THREAD)
        return (
            not self._fails_on_reading and not self.program.call(text, None, (), flags).returncode
        )

    def run(self, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        text = format_ir(self.write(Snapshot(module)))
        runs = ToolRuns(self.program, text, self._flags, verify_each, send)
        if self._fails_on_reading:
            return runs.read(pipeline)
        if self._way is None:
            return runs.find_failure(pipeline, may_use_threads=self._uses_threads)
        return runs.run(pipeline, self._way)

    def output_of(self, module: ModuleOp, pipeline: Pipeline, send: Send) -> IRText | None:
        if self._fails_on_reading:
            return None
        text = format_ir(self.write(Snapshot(module)))
        send(RunBegan(pipeline, True))
        try:
            return printed(self.program, text, GENERIC, self._flags, pipeline)
        except ReproError:
            return None

    def text_of_bytecode(self, data: bytes) -> str:
        def work(_: Send) -> Outcome:
            return Outcome(value=printed_text(self.program, data, GENERIC, [ALLOW_UNREGISTERED]))

        return str(run_trial(work, _LEAST_SECONDS_TO_READ).checked().value)

    def read(self, file: ReproducerFile, send: Send) -> Outcome:
        """The IR in generic form, or a record of how the tool failed on reading it, or neither.

        No pass runs on a stranger's IR that has not come through here.
        """
        text, flags = format_ir(file.ir), flags_for(file)
        send(RunBegan(file.pipeline, file.verify_each))
        send(ToolBegan())
        try:
            generic = printed(self.program, text, GENERIC, flags)
        except CannotPrintError as error:
            runs = ToolRuns(self.program, text, flags, file.verify_each, send)
            is_expected = file.failure is not None and failed_on_reading(file.failure)
            if (record := runs.read(file.pipeline, errors_count=is_expected)).failure:
                return Outcome(record)
            if not self.program.trust:
                raise ReproError(f"{error}\nWithout --trust, it must be printed first.") from None
            return Outcome()
        send(RunEnded())
        if not self.program.trust:
            check_generic_print(generic.skeleton)
        return Outcome(value=generic)

    def _without_verifying(
        self, file: ReproducerFile, read: Outcome, limit: float
    ) -> IRText | None:
        """The generic form of IR that the tool fails on reading, if that fails in the same way."""

        def print_it(send: Send) -> Outcome:
            send(RunBegan(file.pipeline, file.verify_each))
            flags = (*GENERIC, *UNVERIFIED)
            return Outcome(value=printed(self.program, format_ir(file.ir), flags, self._flags))

        if (generic := run_trial(print_it, limit).value) is None:
            return None
        again = run_trial(lambda send: self.read(replace(file, ir=generic), send), limit).failure
        return (
            generic
            if again and read.failure and again.signature == read.failure.signature
            else None
        )


def flags_for(file: ReproducerFile) -> list[str]:
    """Only a file that was made with a tool tells whether that allowed unregistered ops."""
    return [ALLOW_UNREGISTERED] * (file.ir.allow_unregistered or not file.tool)
