"""`advised-score`: close an episode of the decision log with the size of the result."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from repro.decisions import log_reward
from repro.ir.symbols import count_ops
from repro.pipeline.model import current_journal


@dataclass(frozen=True)
class AdvisedScorePass(ModulePass):
    """Logs the number of ops, the module included, as the reward for earlier decisions."""

    name = "advised-score"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Under an anchor, the first function's size would reward every function's decisions.
        if (journal := current_journal.get()) is not None and journal.targets > 1:
            raise PassFailedException(
                "advised-score gives one reward for the whole module: run this pass at module level"
            )
        log_reward(count_ops(op))
