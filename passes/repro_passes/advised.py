"""What the passes that take advice have in common: their `model` option."""

from dataclasses import dataclass

from xdsl.passes import ModulePass

from repro.decisions import OnnxModel, PolicyFactory, model_option


@dataclass(frozen=True)
class AdvisedPass(ModulePass):
    model: str | None = model_option()

    def policy(self) -> PolicyFactory | None:
        """Override this to take advice from elsewhere."""
        return None if self.model is None else OnnxModel(self.model)
