"""Find the first step after which an oracle finds a fault in the IR."""

from dataclasses import dataclass, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from repro.backends.trial import Outcome, default_timeout, parse_limit, run_trial
from repro.backends.watcher import ParseLimit
from repro.backends.xdsl import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.failure.model import Failure
from repro.ir.text.model import IRText
from repro.oracles.oracle import Oracle
from repro.reduce.rewrite_search import find_rewrite
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_reproducer
from repro.run.blame import Blame
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.run.message import failure_message
from repro.system.child import Send
from repro.system.outputs import PathLike, write_output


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
