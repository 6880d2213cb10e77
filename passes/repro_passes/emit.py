from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from repro.pipeline.driver import driver_of


@dataclass(frozen=True)
class EmitPass(ModulePass):
    """`-t TARGET` as a pipeline's last step, so that a failure in it replays like any other."""

    name = "repro-emit"

    target: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        driver_of(ctx).emit(op, self.target)
