"""The hooks that a pass manager calls. Each takes one frozen event, so that fields can be added."""

from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from repro.pipeline.model import Pipeline


@dataclass(frozen=True, kw_only=True, eq=False)
class PipelineEvent:
    ctx: Context = field(repr=False)
    module: ModuleOp = field(repr=False)
    pipeline: Pipeline
    error: BaseException | None = None
    """In `after_pipeline`, what the run will raise. In `after_pass_failed`, the error itself."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PassEvent(PipelineEvent):
    step: int
    """The index of the step in the pipeline, from 0."""
    pass_: ModulePass
    changed: bool | None = None
    """In `after_pass`, whether the step changed the IR."""


class PassInstrumentation:
    """Override the hooks that you need. They nest: the first one added is outermost.

    The pass hooks are called once for each step, however many ops its anchor matches.
    """

    def before_pipeline(self, event: PipelineEvent) -> None:
        """Called before the input is verified."""

    def after_pipeline(self, event: PipelineEvent) -> None:
        """Called however the pipeline ended."""

    def before_pass(self, event: PassEvent) -> None:
        """Called before the pass runs."""

    def after_pass(self, event: PassEvent) -> None:
        """Called once the pass has returned and its output has been verified."""

    def after_pass_failed(self, event: PassEvent) -> None:
        """Called in place of `after_pass` if the pass raised or left invalid IR."""
