"""`repro bisect`: find the step that miscompiles."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Setup
from repro.backends.trial import Outcome, run_trial
from repro.backends.xdsl import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.ir.text.readable import for_stock_xdsl
from repro.oracles.command import run_check
from repro.reproducer.reading import read_file
from repro.reproducer.writing import format_ir, format_reproducer
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.system.child import Send
from repro.system.outputs import PathLike, refuse_to_overwrite, write_output


@dataclass(frozen=True, kw_only=True)
class Bisection:
    step: int
    """The index of the step in the pipeline, from 0."""
    pass_name: str
    check_result: str
    """How the check ended after that step."""
    path: Path


class _FoundError(Exception):
    pass


class _Checker(PassInstrumentation):
    """Checks after every step that changed the IR: a later pass may well hide the damage again."""

    def __init__(self, backend: XdslBackend, command: str) -> None:
        self._backend, self._command = backend, command
        self.found: tuple[IRText, str] | None = None

    def check(self, module: ModuleOp) -> str | None:
        return run_check(self._command, _as_xdsl_opt_prints(module, self._backend))

    def before_pass(self, event: PassEvent) -> None:
        self._before = Snapshot(event.module)

    def after_pass(self, event: PassEvent) -> None:
        if event.changed and (result := self.check(event.module)) is not None:
            self.found = self._backend.write(self._before), result
            raise _FoundError


def bisect(
    path: PathLike,
    output: PathLike,
    *,
    check: str,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Bisection:
    """Write the local reproducer of the first step after which the command `check` fails.

    Raises `ReproError` if there is no such step.
    """
    refuse_to_overwrite(path, output)
    file = read_file(path)
    file.warn_of_gaps()
    backend = XdslBackend(Setup.of(None, load, trust).load, trust)
    pipeline = backend.prepare(file)

    def work(send: Send) -> Outcome:
        module, checker = backend.load(file), _Checker(backend, check)
        if (result := checker.check(module)) is not None:
            raise ReproError(f"the check already fails on the input, before any pass ({result})")
        evidence = backend.execute(module, pipeline, file.verify_each, send, hooks=[checker])
        return Outcome(evidence, checker.found)

    evidence, found, _ = run_trial(work, timeout or file.timeout).checked()
    assert evidence is not None
    if found is None and evidence.diagnosis is None:
        raise ReproError("the check exits with 0 after every step, so there is nothing to find")
    if found is None:
        raise ReproError(f"the check held until {evidence.message()}")
    before, result = found
    evidence.diagnosis, evidence.missing = None, []
    write_output(format_reproducer(evidence.reproducer(before, local=True)), output)
    assert evidence.step is not None
    name = pipeline.steps[evidence.step].name
    return Bisection(step=evidence.step, pass_name=name, check_result=result, path=Path(output))


def _as_xdsl_opt_prints(module: ModuleOp, backend: XdslBackend) -> str:
    """Custom form, unless that would hand the check a different program."""
    is_safe = backend.survives_custom_form(module)
    ir = backend.write_for_people(module) if is_safe else backend.write(Snapshot(module))
    return for_stock_xdsl(format_ir(ir))
