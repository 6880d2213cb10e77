"""`repro bisect`: find the first step, and then the rewrite, after which the IR is bad."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, default_timeout, parse_limit, run_trial
from repro.backends.case import Setup
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.steps import ToolSteps
from repro.backends.watcher import ParseLimit
from repro.backends.xdsl.backend import XdslBackend
from repro.backends.xdsl.blame import find_rewrite
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.reduce.checks import FailsCheck, FunctionFails, UsersFunction
from repro.reduce.criteria import DiffersFrom, Oracle
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer
from repro.reproducer.writing import format_reproducer
from repro.run.blame import Blame
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.run.results import ResultComparer, lead_of
from repro.system.child import Send
from repro.system.files import PathLike, refuse_to_overwrite, write_output


@dataclass(frozen=True, kw_only=True)
class Bisection:
    step: int
    """The index of the step in the pipeline, from 0."""
    pass_name: str
    check_result: str
    """How the check ended after that step."""
    path: Path
    blame: Blame | None = None
    """The rewrite within the step, or what else there made the check fail."""
    failure: Failure | None = None
    """With no check: the miscompile."""


class _FoundError(Exception):
    pass


class _Checker(PassInstrumentation):
    """Checks after every step that changed the IR: a later pass may well hide the damage again."""

    def __init__(self, backend: XdslBackend, oracle: Oracle) -> None:
        self._backend, self._oracle = backend, oracle
        self.found: tuple[IRText, str] | None = None
        """The IR before the step, and the fault."""

    def before_pass(self, event: PassEvent) -> None:
        self._before = Snapshot(event.module)

    def after_pass(self, event: PassEvent) -> None:
        if event.changed and (fault := self._oracle.fault_in(self._backend, event.module)):
            self.found = self._backend.write(self._before), fault
            raise _FoundError


def load_in_time(
    file: ReproducerFile, backend: XdslBackend, timeout: float | None, send: Send
) -> ModuleOp:
    """In a child. Parsing has a time limit even where the run that follows has none."""
    send(parse_limit(timeout, default_timeout(file)))
    module = backend.load(file)
    send(ParseLimit(None))
    return module


def find_step(
    file: ReproducerFile,
    backend: XdslBackend,
    oracle: Oracle,
    output: PathLike,
    timeout: float | None,
) -> Bisection:
    pipeline = backend.prepare(file)

    def work(send: Send) -> Outcome:
        module, checker = load_in_time(file, backend, timeout, send), _Checker(backend, oracle)
        if fault := oracle.fault_in(backend, module):
            raise ReproError(f"the check already fails on the input, before any pass ({fault})")
        record = backend.execute(module, pipeline, file.verify_each, send, hooks=[checker])
        return Outcome(record, checker.found)

    record, found, _ = run_trial(work, timeout or file.timeout).checked()
    assert record is not None
    if found is None and record.failure is None:
        raise ReproError("the check exits with 0 after every step, so there is nothing to find")
    if found is None:
        raise ReproError(f"the check held until {failure_message(record)}")
    before, fault = found
    # The failure in the record is only our own way of stopping the run.
    local = replace(record, diagnosis=None, missing=()).reproducer(before, local=True)
    write_output(format_reproducer(local), output)
    assert record.step is not None
    name = pipeline.steps[record.step].name
    blame = find_rewrite(file, backend, oracle, record.step, timeout or file.timeout)
    return Bisection(
        step=record.step, pass_name=name, check_result=fault, path=Path(output), blame=blame
    )


class _Stages(PassInstrumentation):
    def __init__(self) -> None:
        self.before_step: list[Snapshot] = []

    def before_pass(self, event: PassEvent) -> None:
        self.before_step.append(Snapshot(event.module))


def locate_miscompile(
    file: ReproducerFile, backend: XdslBackend, timeout: float | None
) -> tuple[Record, ReproducerFile]:
    """The run that shows it, with its blame, and the local reproducer of the guilty step."""
    pipeline = backend.prepare(file)
    comparer = ResultComparer(pipeline, lead_of(file.failure))

    def work(send: Send) -> Outcome:
        module, stages = load_in_time(file, backend, timeout, send), _Stages()
        record = backend.execute(
            module, pipeline, file.verify_each, send, hooks=[stages], results=comparer
        )
        if record.failure is None:
            raise ReproError(
                f"no step changes a result; --check finds other faults\n{comparer.coverage()}"
            )
        if record.failure.miscompile is None:
            return Outcome(record)
        before = stages.before_step[-record.failure.miscompile.steps_blamed]
        return Outcome(record, backend.write(before))

    record, before, _ = run_trial(work, timeout or file.timeout).checked()
    assert record is not None
    if before is None:
        raise ReproError(f"no result had changed when {failure_message(record)}")
    local = record.reproducer(before, local=True)
    if record.steps_blamed == 1 and record.failure and (step := record.failure.step) is not None:
        blame = find_rewrite(file, backend, DiffersFrom(local), step, timeout or file.timeout)
        record = replace(record, blame=blame)
    return record, local


def find_miscompile(
    file: ReproducerFile, backend: XdslBackend, output: PathLike, timeout: float | None
) -> Bisection:
    record, local = locate_miscompile(file, backend, timeout)
    write_output(format_reproducer(local), output)
    failure = record.failure
    assert failure is not None
    assert failure.step is not None
    return Bisection(
        step=failure.step,
        pass_name=record.pipeline.steps[failure.step].name,
        check_result=failure.message,
        path=Path(output),
        blame=record.blame,
        failure=failure,
    )


def find_tool_step(
    file: ReproducerFile,
    backend: ToolBackend,
    check: FailsCheck,
    output: PathLike,
    timeout: float | None,
) -> Bisection:
    steps = ToolSteps(file, backend, timeout)

    def fault_in(ir: IRText) -> str | None:
        def work(send: Send) -> Outcome:
            return Outcome(value=check.fault_in_text(steps.for_people(ir, send)))

        outcome = run_trial(work, timeout or file.timeout).checked()
        if outcome.record is not None:
            raise ReproError("the check ran out of time; --timeout allows more")
        fault: str | None = outcome.value
        return fault

    if fault := fault_in(steps.input):
        raise ReproError(f"the check already fails on the input, before any pass ({fault})")
    for index, before, after, failed in steps:
        if after is None:
            assert failed is not None
            raise ReproError(f"the check held until {failure_message(failed)}")
        if after != before and (fault := fault_in(after)):
            write_output(format_reproducer(steps.local(index, before)), output)
            name = file.pipeline.steps[index].name
            return Bisection(step=index, pass_name=name, check_result=fault, path=Path(output))
    raise ReproError("the check exits with 0 after every step, so there is nothing to find")


def bisect(
    path: PathLike,
    output: PathLike,
    *,
    check: str | UsersFunction | None = None,
    tool: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Bisection:
    """Write the local reproducer of the first step after which `check` fails.

    With no `check`, it is the first that changes what a function does.
    Raises `ReproError` if there is no such step.
    """
    refuse_to_overwrite(path, output)
    setup = Setup.of(tool, load, trust, driver)
    file = parse_reproducer(*setup.read_text(path))
    file.warn_of_gaps()
    if (outside := setup.tool_backend()) is not None:
        if not isinstance(check, str):
            raise ReproError("with an outside tool, bisect needs a command to --check the IR with")
        return find_tool_step(file, outside, FailsCheck(check), output, timeout)
    backend = setup.xdsl_backend()
    if check is None:
        return find_miscompile(file, backend, output, timeout)
    oracle = FunctionFails(check) if callable(check) else FailsCheck(check)
    return find_step(file, backend, oracle, output, timeout)
