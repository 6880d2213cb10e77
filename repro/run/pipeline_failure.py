"""The exception that a failed run raises, and how a failure becomes one."""

import traceback
from dataclasses import replace
from pathlib import Path

from xdsl.ir import Operation
from xdsl.utils.exceptions import ArgSpecParseError

from repro.failure.model import Diagnosis, Failure
from repro.pipeline.model import Step
from repro.run.record import Evidence
from repro.run.state import Run


class PipelineFailure(Exception):
    """A pass failed, or the IR did not verify. `__cause__` is the error that was raised."""

    def __init__(self, evidence: Evidence, note: str | None = None) -> None:
        super().__init__(evidence, note)
        self._evidence, self._note = evidence, note

    @property
    def _diagnosis(self) -> Diagnosis:
        assert self._evidence.diagnosis is not None
        return self._evidence.diagnosis

    @property
    def failure(self) -> Failure:
        return self._diagnosis.failure

    @property
    def pass_name(self) -> str | None:
        """None if it was the input that did not verify."""
        return self.failure.pass_name

    @property
    def step(self) -> int | None:
        """The index of the step in the pipeline, from 0."""
        return self.failure.step

    @property
    def symbol(self) -> str | None:
        """Under an anchor, the name of the op that the pass ran on."""
        return self._diagnosis.symbol

    @property
    def reproducer(self) -> Path | None:
        """The first file that was written for this failure."""
        runs = (self._evidence, *self._evidence.inner)
        return next((saved.path for run in runs for saved in run.saved if saved.path), None)

    def __str__(self) -> str:
        message = self._evidence.message()
        return f"{message}\n{self._note}" if self._note else message

    def __repr__(self) -> str:
        return f"PipelineFailure({self.failure.signature!r})"


def is_pass_error(error: BaseException) -> bool:
    """Anything else, such as `KeyboardInterrupt`, is a request to stop and goes on as itself."""
    return isinstance(error, Exception | ArgSpecParseError)


def record_failure(
    run: Run, error: BaseException, kind: str, step: Step | None, target: Operation | None
) -> None:
    """`target` is the op that the pass was running on."""
    evidence = run.evidence
    if isinstance(error, MemoryError):
        # The frames still hold whatever used the memory up.
        traceback.clear_frames(error.__traceback__)
    try:
        evidence.diagnosis = _diagnose(run, error, kind, step, target)
    except Exception:  # However odd the error, it must reach the user.
        name = type(error).__name__
        evidence.diagnosis = Diagnosis(
            Failure(
                step=evidence.step,
                pass_name=evidence.pass_name,
                kind=kind,
                type=name,
                message="",
                traceback="",
                signature=f"{evidence.pass_name}:{kind}:{name}",
            )
        )


def _diagnose(
    run: Run, error: BaseException, kind: str, step: Step | None, target: Operation | None
) -> Diagnosis:
    from repro.failure.diagnose import diagnose_exception
    from repro.ir.symbols import describe_op, symbol_name
    from repro.run.anchors import matches

    evidence = run.evidence
    if isinstance(error, PipelineFailure):
        evidence.inner = [error._evidence, *error._evidence.inner]
        failure = replace(
            error.failure,
            step=evidence.step,
            pass_name=evidence.pass_name,
            kind=kind,
            signature=f"{evidence.pass_name}/{error.failure.signature}",
        )
        diagnosis = Diagnosis(failure)
    else:
        pass_ = step.pass_ if step else None
        diagnosis, op = diagnose_exception(
            error, kind, evidence.step, evidence.pass_name, pass_, run.module
        )
        if kind == "verify" and step is not None and step.anchor:
            # The module is verified once, after the pass has run on every match.
            anchors = matches(step.anchor, run.module)
            around = (anchor for anchor in anchors if op and anchor.is_ancestor(op))
            target = next(around, anchors[0] if len(anchors) == 1 else None)
    if step is None or target is None:
        return diagnosis
    symbol = symbol_name(target) if step.anchor else None
    return diagnosis._replace(target=describe_op(target), symbol=symbol)
