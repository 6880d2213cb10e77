"""Run reproducers with xDSL's passes."""

import contextlib
import importlib.metadata
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro.backends.backend import Backend, Check, EditableIR, FrozenIR, Results, Stage
from repro.backends.watcher import PARSING, Relay, deadline, report
from repro.backends.xdsl.blame import StepProbe
from repro.compat.contexts import current_blobs
from repro.compat.driver import attribute_checks_skipped
from repro.compat.parsers import parse_as_xdsl_opt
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
from repro.pipeline.project.driver import Driver, load_driver
from repro.pipeline.project.running import project_of
from repro.reproducer.advice import needed_flags
from repro.reproducer.failure.model import HARD_KINDS
from repro.reproducer.missing_flags import (
    naming_all_flags,
    refuse_without_tool,
    require_targets,
    warn_of_another_driver,
)
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir
from repro.run.record import Record
from repro.run.recording import Instrument
from repro.run.results import MiscompileError, ResultComparer, lead_of, load_interpreter
from repro.run.rewrites.loops import LoopWatch, RaiseWatch
from repro.run.rewrites.tracker import Listener, Tracker
from repro.run.runner import Runner, Settings
from repro.system.child import fork_lock
from repro.system.origins import portable_path

# With `\b` in front, `re` would try each digit of a long array, and not skip to the letters.
_DIALECT_PREFIX = re.compile(r"([a-z](?<!\w.)\w*)\.[a-z]")


class XdslBackend(Backend["XdslIR"]):
    """Runs passes in this Python, in the context of the user's driver or else of xDSL's own."""

    has_python_passes = True
    probed_kinds = ("verify",)

    def __init__(self, driver: Driver, trust: bool) -> None:
        self.driver, self.trust = driver, trust
        self.reductions = [
            reduction
            for module in driver.modules
            for reduction in getattr(module, "REPRO_REDUCTIONS", ())
        ]

    @staticmethod
    def start(driver: str | None, load: Iterable[str], trust: bool) -> "XdslBackend":
        """Import the user's code, as `--driver` and `--load` name it."""
        with fork_lock:
            started = load_driver(driver)
            started.load(load)
        return XdslBackend(started, trust)

    def prepare(self, file: ReproducerFile) -> Pipeline:
        refuse_without_tool(file)
        # Import here, once, what each child would otherwise import. The child reports any fault.
        with fork_lock:
            if file.is_miscompile:
                load_interpreter()
            for name in set(_DIALECT_PREFIX.findall(file.ir.skeleton)):
                with contextlib.suppress(Exception):
                    self.driver.ctx.get_optional_dialect(name)
            return self.build_passes(file)

    def build_passes(self, file: ReproducerFile) -> Pipeline:
        self.driver.add_imported_dialects(file.imported_anyway)
        with naming_all_flags(file, self.driver):
            pipeline = self.bind(file.pipeline)
            require_targets(file, pipeline, self.driver)
        warn_of_another_driver(file, self.driver)
        return pipeline

    def bind(self, pipeline: Pipeline) -> Pipeline:
        return bind(pipeline, self.driver.passes, trust=self.trust)

    def open(self, file: ReproducerFile) -> "XdslIR":
        return XdslIR(self, file)

    def replay(
        self, file: ReproducerFile, pipeline: Pipeline, parse_seconds: float, *listeners: Listener
    ) -> Record:
        with deadline(PARSING, parse_seconds):
            ir = self.open(file)
        if not file.is_miscompile:
            watches = [*listeners, LoopWatch(), RaiseWatch()]
            return ir.advance(ir.runner(pipeline, file.verify_each, watches))
        # Plain IR is to be a test, whose RUN line has no room for the stored input.
        results = ResultComparer(pipeline, None if file.is_plain_ir else lead_of(file.failure))
        record = ir.advance(ir.runner(pipeline, file.verify_each, listeners, results))
        if record.failure is None and file.failure is not None:
            results.require_compared(file.failure)
        return record

    def stages(
        self,
        ir: "XdslIR",
        pipeline: Pipeline,
        verify_each: bool,
        listeners: Sequence[Listener] = (),
    ) -> Iterator[Stage]:
        runner = ir.runner(pipeline, verify_each, listeners)
        record, after = ir.advance(runner, until=0), Snapshot(ir.module)
        if record.failure is not None:
            yield Stage(record, partial(ir.text_of, after), changed=False)
            return
        for index in range(len(pipeline)):
            before, record = after, ir.advance(runner, until=index + 1)
            if record.failure is not None:
                yield Stage(record, partial(ir.text_of, before), changed=True)
                return
            after = Snapshot(ir.module)
            yield Stage(record, partial(ir.text_of, before), changed=not after.same_as(before))

    def results(self, file: ReproducerFile, pipeline: Pipeline, timeout: float) -> Results:
        return _InterpretedResults(file, pipeline)

    def probe(self, ir: "XdslIR", step: Pipeline, timeout: float | None) -> StepProbe:
        return StepProbe(self, ir, step, timeout)

    def test_command(self, file: ReproducerFile) -> list[str]:
        # Plain IR does not say where its dialects are, so the test must load each of them.
        file = replace(file, imported_anyway=[])
        # A lone step that raises meets no verifier but the input's.
        is_lone = [step.anchor for step in file.pipeline.steps] == [()]
        if is_lone and not (file.verify_each or file.ir.project.skips_attribute_checks):
            raises = file.failure is not None and file.failure.kind in ("exception", *HARD_KINDS)
            file = replace(file, verify_each=raises and self.open(file).verifies())
        return _test_command(file, self.bind(file.pipeline), self.driver)


class XdslIR(EditableIR):
    """A parsed module, on which the passes run directly."""

    def __init__(self, backend: XdslBackend, file: ReproducerFile) -> None:
        self._backend, self._ctx, self.file = backend, backend.driver.ctx, file
        with self._as_recorded(), naming_all_flags(file, backend.driver):
            if file.is_plain_ir:
                self.module = parse_as_xdsl_opt(self._ctx, format_ir(file.ir), file.name)
            else:
                self.module = file.load(self._ctx)

    def freeze(self) -> FrozenIR:
        return partial(self.text_of, Snapshot(self.module))

    def text_of(self, snapshot: Snapshot) -> IRText:
        with self._as_recorded():
            text = write_ir(snapshot, current_blobs(self._ctx))
            text.project = project_of(self._ctx)
        text.allow_unregistered |= self._ctx.allow_unregistered
        return text

    def write_for_people(self) -> IRText:
        return custom_form(self.module, self.write())

    def survives_custom_form(self) -> bool:
        try:
            text = custom_form(self.module, IRText("", current_blobs(self._ctx)))
            with self._as_recorded():
                return meaning(load_ir(self._ctx, text, "")) == meaning(self.module)
        except Exception:
            return False

    def as_objects(self) -> tuple[Context, ModuleOp]:
        return self._ctx, self.module

    def verifies(self) -> bool:
        try:
            with blocks_counted_once():
                self.module.verify()
        except Exception:
            return False
        return True

    def is_shown_valid_by(self, record: Record) -> bool:
        return record.verify_each and record.step is not None

    def run(
        self, pipeline: Pipeline, *, must_verify: bool, results: ResultComparer | None = None
    ) -> Record | None:
        verify_each = self.file.verify_each
        if must_verify and not verify_each and not self.verifies():
            return None
        # A loop needs no patience here, as the result of a reduction is confirmed by a replay.
        listeners = [LoopWatch(patience=0)]
        return self.advance(self.runner(pipeline, verify_each, listeners, results, lenient=True))

    def output_of(self, pipeline: Pipeline) -> IRText | None:
        runner = self.runner(pipeline, False, [LoopWatch(patience=0)], lenient=True)
        return None if self.advance(runner).failure else self.write()

    def reopened(self, text: IRText) -> "XdslIR":
        return XdslIR(self._backend, replace(self.file, ir=text, is_plain_ir=False))

    def runner(
        self,
        pipeline: Pipeline,
        verify_each: bool,
        listeners: Sequence[Listener] = (),
        results: ResultComparer | None = None,
        *,
        lenient: bool = False,
    ) -> Runner:
        """`lenient` is for edited IR, whose questions no longer match the stored decisions."""
        backend = self._backend
        settings = Settings(
            backend.bind(pipeline), verify_each, backend.trust, lenient_decisions=lenient
        )
        trackers: list[Instrument] = [Tracker(listeners, report)] if listeners else []
        return Runner(settings, self._ctx, self.module, (), [*trackers, Relay()], results)

    def advance(self, runner: Runner, until: int | None = None) -> Record:
        """As `Runner.run`, but a failure of the pipeline is in the record, and is not raised."""
        try:
            with self._as_recorded():
                runner.run(until)
        except UntrustedError:
            raise
        except BaseException:
            if (record := runner.record()) is None or record.failure is None:
                raise
        return cast(Record, runner.record())

    def _as_recorded(self) -> contextlib.AbstractContextManager[None]:
        return attribute_checks_skipped(self.file.ir.project.skips_attribute_checks)


class _InterpretedResults(Results):
    """Calls every function that it can, starting with the call that the file records."""

    def __init__(self, file: ReproducerFile, pipeline: Pipeline) -> None:
        self._comparer = ResultComparer(pipeline, lead_of(file.failure))

    def compare(self, ir: EditableIR, steps_done: int) -> None:
        self._comparer.verify(ir.module, steps_done)

    def coverage(self) -> str:
        return str(self._comparer.coverage())

    def check_for(self, local: ReproducerFile) -> Check:
        return partial(_changed_result, local)


def _changed_result(local: ReproducerFile, ir: EditableIR) -> str | None:
    lead = lead_of(local.failure)
    assert local.failure is not None
    assert lead is not None
    comparer = ResultComparer(local.pipeline, lead._replace(only_function=True, only_inputs=True))
    comparer.verify(ir.reopened(local.ir).module, 0)
    try:
        comparer.verify(ir.module, 1)
    except MiscompileError as error:
        return str(error)
    comparer.require_compared(local.failure)
    return None


def _test_command(file: ReproducerFile, bound: Pipeline, driver: Driver) -> list[str]:
    """With the project's own command or `xdsl-opt` wherever that will do, or else `repro-opt`."""
    flags = ["--allow-unregistered-dialect"] if file.ir.allow_unregistered else []
    if not file.verify_each:
        flags.append("--disable-verify")
    if bound.steps and (last := bound.steps[-1]).name == EMITTER:
        flags += ["-t", vars(last.pass_)["target"]]
        bound = bound.with_steps(*bound.steps[:-1])
    program = None if file.load_flags() else ["xdsl-opt"]
    if driver.opt_main:
        program = _own_command(driver)
    if file.is_miscompile:
        program, flags = None, [*flags, "--verify-results"]
    with contextlib.suppress(Exception, PipelineTextError):
        text = ",".join(str(step.pass_) for step in bound.steps)
        parsed = as_pipeline(PassPipeline.parse_spec(driver.passes, text))
        if program and parsed == bound and not (driver.opt_main and driver.loaded):
            return [*program, "%s", *_pipeline_flag(text), *flags]
    if any(step.exact for step in bound.steps):
        raise ReproError("no RUN line can spell this pipeline's options; leave out --as-test")
    anchored = str(bound) if bound.steps else ""
    return ["repro-opt", "%s", *_pipeline_flag(anchored), *needed_flags(file), *flags]


def _pipeline_flag(text: str) -> list[str]:
    return ["-p", text] if text else []


def _own_command(driver: Driver) -> list[str] | None:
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
