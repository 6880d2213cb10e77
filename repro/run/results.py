"""`verify_results`: run the module's functions on the input and after each step, and compare."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from repro.compat.interpreter import require_interpreter
from repro.display import one_line, shell_command
from repro.errors import ReproError
from repro.interpreter.data import (
    Coverage,
    Difference,
    Input,
    Lead,
    input_from_json,
    input_text,
    input_to_json,
)
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import Failure, Miscompile
from repro.reproducer.failure.signature import signature

if TYPE_CHECKING:
    from repro.interpreter.comparison import Comparison

_log = logging.getLogger("repro")


class MiscompileError(Exception):
    """A function no longer does what it did. It is the `__cause__` of the `PipelineFailure`."""

    def __init__(self, effect: str, miscompile: Miscompile) -> None:
        super().__init__(effect, miscompile)
        self.effect, self.miscompile = effect, miscompile

    def __str__(self) -> str:
        facts = self.miscompile
        return f"{facts.function}{facts.input}; before: {facts.before}; after: {facts.after}"

    def failure(self, step: int, pass_name: str) -> Failure:
        return Failure(
            step=step,
            pass_name=pass_name,
            kind="miscompile",
            type=self.effect,
            message=str(self),
            traceback="",
            signature=signature(pass_name, "miscompile", self.effect),
            miscompile=self.miscompile,
        )


def load_interpreter() -> None:
    """Raises `ReproError` if xDSL's interpreter has changed. Call it before forking children."""
    require_interpreter()
    from repro.interpreter import comparison  # noqa: F401


class ResultComparer:
    """Compares results through one run. The runner calls it as a second verifier."""

    def __init__(self, pipeline: Pipeline, lead: Lead | None = None) -> None:
        load_interpreter()
        self._pipeline, self._lead = pipeline, lead
        self._comparison: Comparison | None = None
        self._problem: str | None = None
        self.difference: Difference | None = None

    def verify(self, module: ModuleOp, steps_done: int) -> None:
        """Call it on the input and after each step. Raises `MiscompileError`."""
        from repro.interpreter.comparison import Comparison

        if self._problem is not None:
            return
        try:
            if self._comparison is None:
                self._comparison = Comparison(module, self._lead)
            else:
                self.difference = self._comparison.advance(module, steps_done)
        except Exception as error:  # With verification off, the IR may be anything.
            _log.debug("cannot compare results", exc_info=True)
            cause = one_line(f"{type(error).__name__}: {error}")
            self._problem = f"results were not compared from {self._stage(steps_done)} on: {cause}"
        if self.difference is not None:
            raise _as_error(self.difference, steps_done)

    def coverage(self) -> Coverage:
        return self._comparison.coverage(self._stage) if self._comparison else Coverage()

    def report(self, note: Callable[[str], None] = _log.info) -> None:
        """After a run that succeeded, say how much that means."""
        coverage = self.coverage()
        if self._problem is not None or coverage.is_empty:
            _log.warning("%s", self._problem or coverage)
        else:
            note(str(coverage))

    def require_compared(self, failure: Failure) -> None:
        """A replay that could not run the function as far as `failure` is no success."""
        assert failure.miscompile is not None
        function, reason = failure.miscompile.function, self._problem
        gap = self._comparison and self._comparison.gap(function)
        if gap and (failure.step is None or gap[0] <= failure.step + 1):
            reason = f"after {self._stage(gap[0])}, {gap[1]}" if gap[0] else gap[1]
        if reason is not None:
            flags = [f"--load={origin}" for origin in failure.miscompile.load]
            if flags:
                reason += f"; it was recorded with {shell_command(flags)}"
            raise ReproError(one_line(f"cannot tell if {function} is still miscompiled: {reason}"))

    def _stage(self, steps_done: int) -> str:
        if not steps_done:
            return "the input"
        return f"step {steps_done} ({self._pipeline.steps[steps_done - 1].name})"


def _as_error(difference: Difference, steps_done: int) -> MiscompileError:
    miscompile = Miscompile(
        function=difference.function,
        input=input_text(difference.input),
        before=difference.before,
        after=difference.after,
        arguments=input_to_json(difference.input),
        steps_blamed=steps_done - difference.since + 1,
        load=difference.origins,
    )
    return MiscompileError(difference.effect, miscompile)


def lead_of(failure: Failure | None) -> Lead | None:
    """Where to look first for the miscompile that a file records, if it records one."""
    if failure is None or failure.kind != "miscompile" or failure.miscompile is None:
        return None
    return Lead(failure.miscompile.function, [_stored_input(failure.miscompile)])


def _stored_input(miscompile: Miscompile) -> Input:
    try:
        return input_from_json(miscompile.arguments)
    except ValueError as error:
        raise ReproError(f"the value of 'failure.arguments' is malformed: {error}") from None
