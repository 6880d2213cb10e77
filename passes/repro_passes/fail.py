from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException


@dataclass(frozen=True)
class FailPass(ModulePass):
    """Reports failure the way that a well-behaved pass does."""

    name = "test-pass-failure"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        raise PassFailedException("this pass always fails")
