"""The runner's side of `verify_results`: a second verifier, which looks at what the IR computes."""

from typing import Protocol

from xdsl.dialects.builtin import ModuleOp

from repro.failure.model import Failure, Miscompile
from repro.failure.signature import signature


class ResultVerifier(Protocol):
    def verify(self, module: ModuleOp, steps_done: int) -> None:
        """Called on the input and after each step. Raises `MiscompileError`."""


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
