"""Run reproducers with xDSL's passes."""

import contextlib
import importlib.metadata
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro.backends.backend import Backend
from repro.backends.relay import Relay
from repro.compat.contexts import current_blobs
from repro.compat.driver import attribute_checks_skipped
from repro.compat.parsers.file_parser import FileParser
from repro.compat.passes import PipelineTextError
from repro.compat.patches.shortcuts import blocks_counted_once
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError, UntrustedError
from repro.ir.text.loader import load_ir
from repro.ir.text.model import IRText
from repro.ir.text.readable import custom_form, meaning
from repro.ir.text.writer import write_ir
from repro.pipeline.binding import as_pipeline, bind
from repro.pipeline.model import EMITTER, Pipeline
from repro.pipeline.project.driver import Driver, load_driver, project_of
from repro.reproducer.advice import (
    naming_all_flags,
    refuse_without_tool,
    require_targets,
    warn_of_another_driver,
)
from repro.reproducer.failure.model import HARD_KINDS, Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir
from repro.run.hooks import PassInstrumentation
from repro.run.record import Record
from repro.run.recording import Instrument
from repro.run.results import ResultVerifier
from repro.run.rewrites.loops import LoopWatch, RaiseWatch
from repro.run.rewrites.tracker import Tracker
from repro.run.runner import Runner, Settings
from repro.system.child import Send, fork_lock
from repro.system.origins import portable_path

PATIENCE_WITH_A_LOOP = 0.5
"""Seconds for which IR must repeat to count as a hang, in case a global counter ends the loop."""

_DIALECT_PREFIX = re.compile(r"\b([a-z]\w*)\.[a-z]")


class XdslBackend(Backend):
    runs_in_place = True

    def __init__(self, driver: str | None, load: Iterable[str], trust: bool) -> None:
        self._trust = trust
        with fork_lock:
            self.driver = load_driver(driver)
            self.driver.load(load)
        self.ctx, self._passes = self.driver.ctx, self.driver.passes
        self.reductions = [
            reduction
            for module in self.driver.modules
            for reduction in getattr(module, "REPRO_REDUCTIONS", ())
        ]
        self._skips_attribute_checks = False
        """As the file that was loaded last says."""

    def prepare(self, file: ReproducerFile) -> Pipeline:
        refuse_without_tool(file)
        if file.is_miscompile:
            from repro.run.results import load_interpreter

            with fork_lock:
                load_interpreter()
        with fork_lock, naming_all_flags(file, self.driver):
            # Import the dialects once here, and not in each child. The child reports any fault.
            for name in set(_DIALECT_PREFIX.findall(file.ir.skeleton)):
                with contextlib.suppress(Exception):
                    self.ctx.get_optional_dialect(name)
            pipeline = self.bind(file.pipeline)
            require_targets(file, pipeline, self.driver)
        warn_of_another_driver(file, self.driver)
        return pipeline

    def bind(self, pipeline: Pipeline) -> Pipeline:
        return bind(pipeline, self._passes, trust=self._trust)

    def replay(self, file: ReproducerFile, pipeline: Pipeline, send: Send) -> Record:
        if file.failure is not None and file.is_miscompile:
            return self._replay_miscompile(file, file.failure, pipeline, send)
        tracker = Tracker([LoopWatch(send, PATIENCE_WITH_A_LOOP), RaiseWatch()])
        return self.execute(self.load(file), pipeline, file.verify_each, send, tracker=tracker)

    def _replay_miscompile(
        self, file: ReproducerFile, failure: Failure, pipeline: Pipeline, send: Send
    ) -> Record:
        from repro.run.results import ResultComparer, lead_of

        # Plain IR is to be a test, whose RUN line has no room for the stored input.
        results = ResultComparer(pipeline, None if file.is_plain_ir else lead_of(failure))
        record = self.execute(self.load(file), pipeline, file.verify_each, send, results=results)
        if record.failure is None:
            results.require_compared(failure)
        return record

    def load(self, file: ReproducerFile) -> ModuleOp:
        self._skips_attribute_checks = file.ir.project.skips_attribute_checks
        with self._as_recorded(), naming_all_flags(file, self.driver):
            if file.is_plain_ir:
                return FileParser(self.ctx, format_ir(file.ir), file.name).parse_module()
            return file.load(self.ctx)

    def write(self, snapshot: Snapshot) -> IRText:
        with self._as_recorded():
            ir = write_ir(snapshot, current_blobs(self.ctx))
            ir.project = project_of(self.ctx)
        ir.allow_unregistered |= self.ctx.allow_unregistered
        return ir

    def write_for_people(self, module: ModuleOp) -> IRText:
        return custom_form(module, self.write(Snapshot(module)))

    def survives_custom_form(self, module: ModuleOp) -> bool:
        try:
            text = custom_form(module, IRText("", current_blobs(self.ctx)))
            with self._as_recorded():
                return meaning(load_ir(self.ctx, text, "")) == meaning(module)
        except Exception:
            return False

    def test_command(self, file: ReproducerFile) -> list[str]:
        # A lone step that raises meets no verifier but the input's.
        is_lone = [step.anchor for step in file.pipeline.steps] == [()]
        if is_lone and not (file.verify_each or file.ir.project.skips_attribute_checks):
            raises = file.failure is not None and file.failure.kind in ("exception", *HARD_KINDS)
            file = replace(file, verify_each=raises and self.verifies(self.load(file)))
        return test_command(file, self.bind(file.pipeline), self.driver)

    def _as_recorded(self) -> contextlib.AbstractContextManager[None]:
        return attribute_checks_skipped(self._skips_attribute_checks)

    def verifies(self, module: ModuleOp) -> bool:
        try:
            with blocks_counted_once():
                module.verify()
        except Exception:
            return False
        return True

    def run(self, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        # A candidate needs no patience, as the result is confirmed by a replay.
        tracker = Tracker([LoopWatch(send, patience=0)])
        return self.execute(module, pipeline, verify_each, send, lenient=True, tracker=tracker)

    def output_of(self, module: ModuleOp, pipeline: Pipeline, send: Send) -> IRText | None:
        failed = self.run(module, pipeline, False, send).diagnosis
        return None if failed else self.write(Snapshot(module))

    def execute(
        self,
        module: ModuleOp,
        pipeline: Pipeline,
        verify_each: bool,
        send: Send,
        *,
        lenient: bool = False,
        hooks: Sequence[PassInstrumentation] = (),
        tracker: Tracker | None = None,
        results: ResultVerifier | None = None,
    ) -> Record:
        settings = Settings(
            self.bind(pipeline), verify_each, self._trust, lenient_decisions=lenient
        )
        instruments: list[Instrument] = [tracker, Relay(send)] if tracker else [Relay(send)]
        runner = Runner(settings, self.ctx, module, hooks, instruments, results)
        try:
            with self._as_recorded():
                runner.run()
        except UntrustedError:
            raise
        except BaseException:
            if (record := runner.record()) is None or record.failure is None:
                raise
        return cast(Record, runner.record())


def test_command(file: ReproducerFile, bound: Pipeline, driver: Driver) -> list[str]:
    flags = ["--allow-unregistered-dialect"] * file.ir.allow_unregistered
    flags += ["--disable-verify"] * (not file.verify_each)
    if bound.steps and (last := bound.steps[-1]).name == EMITTER:
        flags += ["-t", vars(last.pass_)["target"]]
        bound = bound.with_steps(*bound.steps[:-1])
    program = _own_tool(driver) if driver.opt_main else None if file.load_flags() else ["xdsl-opt"]
    if file.is_miscompile:
        program, flags = None, [*flags, "--verify-results"]
    with contextlib.suppress(Exception, PipelineTextError):
        text = ",".join(str(step.pass_) for step in bound.steps)
        parsed = as_pipeline(PassPipeline.parse_spec(driver.passes, text))
        if program and parsed == bound and not (driver.opt_main and driver.loaded):
            return [*program, "%s", *["-p", text] * bool(text), *flags]
    if any(step.exact for step in bound.steps):
        raise ReproError("no RUN line can spell this pipeline's options; leave out --as-test")
    return ["repro-opt", "%s", *["-p", str(bound)] * bool(bound.steps), *file.load_flags(), *flags]


def _own_tool(driver: Driver) -> list[str] | None:
    """The installed script in the driver's module, or else that module if it can be run."""
    assert driver.home is not None
    if driver.requires_flags:
        return None
    modules = (driver.home.__name__, type(driver.opt_main).__module__)
    for script in importlib.metadata.entry_points(group="console_scripts"):
        if script.module in modules:
            return [script.name]
    file = driver.home.__file__
    if file is None or ".run()" not in Path(file).read_text(errors="replace"):
        return None
    if driver.home.__package__:
        return ["python", "-m", driver.home.__name__]
    return ["python", portable_path(file)]
