"""Run reproducers with `mlir-opt`, or any program built on its driver."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.tool_program import Program
from repro.backends.tool_runs import ALLOW_UNREGISTERED, ONE_THREAD, ToolRuns, check_accepted
from repro.backends.trial import Outcome, run_trial
from repro.compat.snapshot import Snapshot
from repro.display import one_line, plural, shell_command, shorten
from repro.errors import ReproError
from repro.failure.model import failed_on_reading
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText
from repro.ir.text.outline import Outline
from repro.long_text import LongText
from repro.pipeline.model import Pipeline
from repro.pipeline.tool_trust import check_generic_print, check_step
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_ir_alone
from repro.reproducer.writing import format_ir
from repro.run.events import RunBegan, RunEnded, ToolBegan
from repro.run.record import Record
from repro.system.child import Send
from repro.system.origins import without_home

_log = logging.getLogger("repro")

_GENERIC = ("--mlir-print-op-generic", "--mlir-print-debuginfo")
_UNVERIFIED = ("--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0")
_LEAST_SECONDS_TO_READ = 60.0
_BYTES_READ_A_SECOND = 1 << 20


class ToolBackend(Backend):
    """`replay` needs only its arguments. The methods for reduction go by the file last loaded."""

    def __init__(self, program: Program, trust: bool) -> None:
        self._program, self._trust = program, trust
        self._text: OpaqueText | Outline = OpaqueText()
        self._flags: Sequence[str] = ()
        self._uses_threads = self._fails_on_reading = False
        self._way: ToolBegan | None = None
        """Of the run that showed the failure. Until that is known, each way is tried."""

    def prepare(self, file: ReproducerFile) -> Pipeline:
        if file.is_miscompile:
            raise ReproError(f"{file.name} records a miscompile, which --tool cannot look for")
        for step in file.pipeline.steps:
            if step.exact:
                raise ReproError(f"'{step.name}' has options that MLIR's syntax cannot spell")
            if not self._trust:
                check_step(step)
        return file.pipeline

    def replay(self, file: ReproducerFile, pipeline: Pipeline, send: Send) -> Record:
        record, printed, _ = self._read(file, send)
        if printed is None and record is not None:
            return record
        runs = ToolRuns(self._program, format_ir(file.ir), _flags_for(file), file.verify_each, send)
        return runs.find_failure(pipeline, may_use_threads=file.uses_threads)

    def load(self, file: ReproducerFile) -> ModuleOp:
        self._flags = _flags_for(file)
        self._uses_threads |= file.uses_threads
        limit = _LEAST_SECONDS_TO_READ + LongText.of(file.ir.source).size / _BYTES_READ_A_SECOND
        if file.failure and file.failure.kind == "timeout" and file.failure.step is None:
            limit = file.timeout if file.timeout and file.tool else limit
        read = run_trial(lambda send: self._read(file, send), limit).checked()
        self._fails_on_reading = read.failure is not None
        printed = self._without_verifying(file, read, limit) if read.failure else read.value
        if printed is None and read.failure is None:
            raise ReproError(f"{self._program.name} reads the IR, but cannot print it")
        if printed is None:
            self._text = Outline(file.ir)
            return self._text.module
        self._text = self._text if isinstance(self._text, OpaqueText) else OpaqueText()
        return self._text.parse(printed)

    def keep_to(self, first: Record, file: ReproducerFile, pipeline: Pipeline) -> Pipeline:
        if first.tool is None:
            return pipeline
        if self._way is None:
            for note in self.notes(file, first):
                _log.warning("%s", note)
        self._way, self._uses_threads = first.tool, first.tool.threads
        self._program.refused |= first.tool.refused
        return first.pipeline

    def notes(self, file: ReproducerFile, record: Record) -> list[str]:
        notes, name = [], self._program.name
        if dropped := file.pipeline.steps[len(record.pipeline) :]:
            notes.append(
                f"{name} does not take '{dropped[0].name}', which comes after the failure; "
                f"left out {plural(len(dropped), 'step')} from there on"
            )
        if record.failure and record.tool and record.tool.threads:
            notes.append("it fails only with threads, so the pass is not known, and it may vary")
        given = list(map(without_home, self._program.words))
        if lacking := [flag for flag in file.tool[1:] if without_home(flag) not in given]:
            notes.append(f"recorded with flags that --tool lacks: {shell_command(lacking)}")
        if file.tool_version and file.tool_version != self._program.version:
            then = f"{os.path.basename(file.tool[0] if file.tool else '')} ({file.tool_version})"
            now = f"{os.path.basename(name)} ({self._program.version or 'of unknown version'})"
            notes.append(f"recorded with {then}, replayed with {now}")
        return list(map(one_line, notes))

    def signed(self, file: ReproducerFile) -> ReproducerFile:
        return replace(
            file,
            tool=list(map(without_home, self._program.words)),
            tool_version=self._program.version,
            uses_threads=file.uses_threads or self._uses_threads,
        )

    def write(self, snapshot: Snapshot) -> IRText:
        ir = self._text.write(snapshot)
        return replace(ir, allow_unregistered=ALLOW_UNREGISTERED in self._flags)

    def write_for_people(self, module: ModuleOp) -> IRText:
        exact = self.write(Snapshot(module))
        if self._fails_on_reading:
            return exact
        custom = self._print(format_ir(exact), (), self._flags)
        return replace(custom, allow_unregistered=exact.allow_unregistered, ops=exact.ops)

    def test_command(self, file: ReproducerFile) -> list[str]:
        program, *own = self._program.words
        flags = [*_flags_for(file), *["--verify-each=0"] * (not file.verify_each)]
        flags = [flag for flag in flags if flag not in self._program.refused]
        pipeline = f"--pass-pipeline={file.pipeline}"
        return [os.path.basename(program), *map(without_home, own), "%s", pipeline, *flags]

    def verifies(self, module: ModuleOp) -> bool:
        runs = self._runs(module, True, lambda event: None)
        return not self._fails_on_reading and runs.read(Pipeline(())).failure is None

    def run(self, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        runs = self._runs(module, verify_each, send)
        if self._fails_on_reading:
            return runs.read(pipeline)
        if self._way is None:
            return runs.find_failure(pipeline, may_use_threads=self._uses_threads)
        return runs.run(pipeline, self._way)

    def output_of(self, module: ModuleOp, pipeline: Pipeline, send: Send) -> IRText | None:
        if self._fails_on_reading:
            return None
        text, flags = format_ir(self.write(Snapshot(module))), [f"--pass-pipeline={pipeline}"]
        send(RunBegan(pipeline, True))
        try:
            return self._print(text, [*flags, *_GENERIC], self._flags)
        except ReproError:
            return None

    def text_of_bytecode(self, data: bytes) -> str:
        def work(_: Send) -> Outcome:
            return Outcome(value=self._printed(data, _GENERIC, [ALLOW_UNREGISTERED]))

        return str(run_trial(work, _LEAST_SECONDS_TO_READ).checked().value)

    def _runs(self, module: ModuleOp, verify_each: bool, send: Send) -> ToolRuns:
        text = format_ir(self.write(Snapshot(module)))
        return ToolRuns(self._program, text, self._flags, verify_each, send)

    def _read(self, file: ReproducerFile, send: Send) -> Outcome:
        """The IR in generic form, or a record of how the tool failed on reading it, or neither.

        No pass runs on a stranger's IR that has not come through here.
        """
        text, flags = format_ir(file.ir), _flags_for(file)
        send(RunBegan(file.pipeline, file.verify_each))
        send(ToolBegan())
        try:
            printed = self._print(text, _GENERIC, flags)
        except _CannotPrintError as error:
            runs = ToolRuns(self._program, text, flags, file.verify_each, send)
            is_expected = file.failure is not None and failed_on_reading(file.failure)
            if (record := runs.read(file.pipeline, errors_count=is_expected)).failure:
                return Outcome(record)
            if not self._trust:
                raise ReproError(f"{error}\nWithout --trust, it must be printed first.") from None
            return Outcome()
        send(RunEnded())
        if not self._trust:
            check_generic_print(printed.skeleton)
        return Outcome(value=printed)

    def _without_verifying(
        self, file: ReproducerFile, read: Outcome, limit: float
    ) -> IRText | None:
        """The generic form of IR that the tool fails on reading, if that fails in the same way."""

        def print_it(send: Send) -> Outcome:
            send(RunBegan(file.pipeline, file.verify_each))
            flags = (*_GENERIC, *_UNVERIFIED)
            return Outcome(value=self._print(format_ir(file.ir), flags, self._flags))

        if (printed := run_trial(print_it, limit).value) is None:
            return None
        again = run_trial(lambda send: self._read(replace(file, ir=printed), send), limit).failure
        return (
            printed
            if again and read.failure and again.signature == read.failure.signature
            else None
        )

    def _print(self, text: str, flags: Sequence[str], optional: Sequence[str]) -> IRText:
        return parse_ir_alone(self._printed(text, flags, optional), self._program.name)

    def _printed(self, ir: str | bytes, flags: Sequence[str], optional: Sequence[str]) -> str:
        call = self._program.call(ir, flags, (*optional, ONE_THREAD), for_output=True)
        if call.returncode:
            check_accepted(self._program, call)
            said = shorten(call.said.text(), lines=4) or call.said.death(call.returncode)
            raise _CannotPrintError(f"{self._program.name} cannot print the IR:\n{said}")
        return call.output


class _CannotPrintError(ReproError):
    pass


def _flags_for(file: ReproducerFile) -> list[str]:
    """Only a file that was made with a tool tells whether that allowed unregistered ops."""
    return [ALLOW_UNREGISTERED] * (file.ir.allow_unregistered or not file.tool)
