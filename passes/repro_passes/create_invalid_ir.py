from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter


@dataclass(frozen=True)
class CreateInvalidIRPass(ModulePass):
    """Returns normally, having put a `func.return` where none may be."""

    name = "test-pass-create-invalid-ir"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Inside a function if there is one, so that the pass also works under `func.func(...)`.
        bodies = (child.body.first_block for child in op.ops if isinstance(child, FuncOp))
        block = next(filter(None, bodies), op.body.block)
        Rewriter.insert_op(ReturnOp(), InsertPoint.at_start(block))
