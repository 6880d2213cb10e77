from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class DoNothingPass(ModulePass):
    """Succeeds and leaves the IR as it was."""

    name = "test-module-pass"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
