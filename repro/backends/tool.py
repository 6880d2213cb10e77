"""Run reproducers with `mlir-opt`, or any program built on its driver."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome, run_trial
from repro.compat.snapshot import Snapshot
from repro.display import shorten
from repro.errors import ReproError
from repro.failure.tool import diagnose_tool, stated_cause
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText
from repro.pipeline.model import Pipeline
from repro.pipeline.tool_trust import check_generic_print, check_step
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_ir_alone
from repro.reproducer.writing import format_ir
from repro.run.events import Event, Failed, RunBegan, RunEnded, ToolTimed
from repro.run.record import Record
from repro.system.child import Send
from repro.system.death import Death

_GENERIC = ("--mlir-print-op-generic", "--mlir-print-debuginfo")
_DUMP_HEADER = re.compile(r"^// -----// IR Dump Before .* \(([\w-]+)\)", re.MULTILINE)
_TIMING_RULE = f"==={'-' * 73}==="
_TIMING_ROW = re.compile(r"^ *([\d.]+) \( *[\d.]+%\)  (\S.*)", re.MULTILINE)
_NOT_PASSES = ("Parser", "Output", "Rest", "Total")
_BAD_PIPELINE = re.compile(
    r"^.*(does not refer to a registered pass|failed to add `|no such option"
    r"|(unable|trying) to schedule (a )?pass"
    r"|Unknown command line argument|can't run '.*' pass manager).*",
    re.MULTILINE,
)


class ToolBackend(Backend):
    def __init__(self, tool: str, trust: bool) -> None:
        if (found := shutil.which(tool)) is None:
            raise ReproError(f"cannot run '{tool}': no such program")
        self._tool, self._name, self._trust = os.path.abspath(found), tool, trust
        self._text = OpaqueText()

    def prepare(self, file: ReproducerFile) -> Pipeline:
        for step in file.pipeline.steps:
            if step.exact:
                raise ReproError(f"'{step.name}' has options that MLIR's syntax cannot spell")
            if not self._trust:
                check_step(step)
        return file.pipeline

    def replay(self, file: ReproducerFile, pipeline: Pipeline, send: Send) -> Record:
        if not self._trust:
            self._print_checked(file.ir)
        record = self._run_text(file.ir, pipeline, file.verify_each, send)
        if record.failure is not None and self._trust:
            self._print(file.ir)
        return record

    def load(self, file: ReproducerFile) -> ModuleOp:
        printed = run_trial(lambda _: Outcome(value=self._print_checked(file.ir)), 60)
        return self._text.parse(printed.checked().value)

    def write(self, snapshot: Snapshot) -> IRText:
        return self._text.write(snapshot)

    def write_for_people(self, module: ModuleOp) -> IRText:
        exact = self.write(Snapshot(module))
        return replace(self._print(exact), allow_unregistered=True, ops=exact.ops)

    def test_command(self, file: ReproducerFile) -> list[str]:
        flags = ["--allow-unregistered-dialect", *["--verify-each=0"] * (not file.verify_each)]
        return [os.path.basename(self._tool), "%s", f"--pass-pipeline={file.pipeline}", *flags]

    def verifies(self, module: ModuleOp) -> bool:
        return self._call(self.write(Snapshot(module))).returncode == 0

    def run(self, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        return self._run_text(self.write(Snapshot(module)), pipeline, verify_each, send)

    def output_of(self, module: ModuleOp, pipeline: Pipeline, send: Send) -> IRText | None:
        result = self._call(self.write(Snapshot(module)), f"--pass-pipeline={pipeline}", *_GENERIC)
        return None if result.returncode else parse_ir_alone(result.stdout, self._name)

    def _run_text(self, ir: IRText, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        send(began := RunBegan(pipeline, verify_each))
        flags = (f"--pass-pipeline={pipeline}", f"--verify-each={int(verify_each)}")
        result = self._call(ir, *flags, "--mlir-timing")
        send(RunEnded())
        said, _, timing = result.stderr.partition(_TIMING_RULE)
        rows = _TIMING_ROW.findall(timing)
        times = [float(took) for took, name in rows if name not in _NOT_PASSES]
        events: list[Event] = [began, *[ToolTimed(sum(times))] * bool(times)]
        if result.returncode:
            if bad := _BAD_PIPELINE.search(said):
                raise ReproError(f"{self._name} does not take the pipeline: {bad[0].strip()}")
            cause = stated_cause(said)
            # With no message, only the pass tells one failure from another.
            dumps = "" if cause else self._call(ir, *flags, "--mlir-print-ir-before-all").stderr
            running = [None, *_DUMP_HEADER.findall(dumps)][-1]
            events.append(Failed(diagnose_tool(Death.of(result.returncode), said, running)))
        return Record.of(events)

    def _print_checked(self, ir: IRText) -> IRText:
        """In generic form. No pass runs on a stranger's IR that has not come through here."""
        printed = self._print(ir, *_GENERIC)
        if not self._trust:
            check_generic_print(printed.text)
        return printed

    def _print(self, ir: IRText, *flags: str) -> IRText:
        result = self._call(ir, *flags)
        if result.returncode:
            raise ReproError(f"{self._name} cannot read the IR:\n{shorten(result.stderr, lines=4)}")
        return parse_ir_alone(result.stdout, self._name)

    def _call(self, ir: IRText, *flags: str) -> subprocess.CompletedProcess[str]:
        # One thread, so that the first error is always the same one.
        command = [self._tool, "--allow-unregistered-dialect", "--mlir-disable-threading", *flags]
        return subprocess.run(
            command,
            input=format_ir(ir),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
        )
