"""`bisect` with no check: find the step that changes a function's results, and then the rewrite."""

from dataclasses import replace
from pathlib import Path

from repro.backends.trial import Outcome, run_trial
from repro.backends.xdsl import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.instruments.results import ResultComparer, lead_of
from repro.oracles.changed_result import DiffersFrom
from repro.reduce.bisection import Bisection, load_in_time
from repro.reduce.rewrite_search import find_rewrite
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_reproducer
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.run.message import failure_message
from repro.run.record import Record
from repro.system.child import Send
from repro.system.outputs import PathLike, write_output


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
