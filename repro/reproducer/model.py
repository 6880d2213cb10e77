"""What a reproducer file holds."""

from collections.abc import Iterable
from dataclasses import field, replace
from typing import TYPE_CHECKING, Annotated

from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import Failure, is_tool_hang
from repro.system.fields import Frozen
from repro.system.guard import warn
from repro.system.origins import CLASSES_ONLY, UNSAVED

if TYPE_CHECKING:
    from xdsl.context import Context
    from xdsl.dialects.builtin import ModuleOp

FORMAT_VERSION = 3
STORED_AS = "key"

Count = Annotated[int, 0, 10**15]
Seconds = Annotated[float, 0, 10**9]
"""A number is annotated with its least and greatest value."""


def stored(key: str | None = None) -> dict[str, str | None]:
    """Metadata for a field that is one key of the `xdsl_repro` group, by default its own name.

    The field's type says what is accepted on reading. An empty value is not written.
    """
    return {STORED_AS: key}


class ReproducerFile(Frozen):
    """A reproducer in memory: its IR as text, its pipeline, and what happened when it ran."""

    ir: IRText
    pipeline: Pipeline
    verify_each: bool = True
    failure: Failure | None = None
    failed_on: str | None = field(default=None, metadata=stored("failure.on"))
    timeout: Seconds | None = field(default=None, metadata=stored())
    step_seconds: list[Seconds] = field(default_factory=list, metadata=stored())
    slower_than: Seconds | None = field(default=None, metadata=stored())
    """For a run that succeeded and was kept for being slow: the limit that it exceeded."""
    missing: list[str] = field(default_factory=list, metadata=stored())
    narrowed_from: str | None = field(default=None, metadata=stored())
    """For a local reproducer: which step of which pipeline it was."""
    inner_origins: list[str] = field(default_factory=list, metadata=stored())
    """The code that defines and registers the user's passes that other passes called."""
    imported_anyway: list[str] = field(default_factory=list, metadata=stored())
    """The origins that need no `--load` of their own, as the other code imports them."""
    made_by: str | None = field(default=None, metadata=stored())
    """The pytest test that was running, or else the program's name and its input file."""
    pending: bool = field(default=False, metadata=stored())
    tool: list[str] = field(default_factory=list, metadata=stored())
    """The outside program that ran the pipeline, and its flags. They are shown, and never run."""
    tool_version: str | None = field(default=None, metadata=stored("tool.version"))
    runner: str | None = field(default=None, metadata=stored("tool.runner"))
    """The user's command that ran the tool's output. It too is shown, and never run."""
    uses_threads: bool = False
    logged: list[str] = field(default_factory=list)
    """What the log that the file was taken from says about the failure."""
    format_version: int | None = FORMAT_VERSION
    """None for a file that MLIR wrote, and for a test."""
    versions: dict[str, str] = field(default_factory=dict)
    name: str = "<reproducer>"
    is_plain_ir: bool = False
    """Read the IR as xdsl-opt would, not exactly, because the file is to be a test for xdsl-opt."""
    is_test: bool = False
    """Whether its pipeline and settings are those of a RUN line."""
    verifies_results: bool = False
    """Whether that RUN line compares the program's results before and after the passes."""
    remarks: list[str] = field(default_factory=list)
    """Oddities found while reading the file, for the user. They are never written."""

    @property
    def is_miscompile(self) -> bool:
        """Whether a run of the file must compare results."""
        return self.failure.kind == "miscompile" if self.failure else self.verifies_results

    def warn_of_gaps(self, *, will_replay: bool = False) -> None:
        """What the file lacks does not matter if its failure comes back.

        So a caller that `will_replay` it calls `warn_of_missing` if the failure does not.
        """
        for remark in self.remarks:
            warn("%s: %s", self.name, remark)
        if not will_replay:
            self.warn_of_missing()

    def warn_of_missing(self) -> None:
        for phrase in self.missing:
            warn("%s lacks %s", self.name, phrase)

    def needs_tool(self) -> bool:
        """Whether an MLIR tool ran it. xDSL's passes of the same names cannot replay that."""
        failure = self.failure
        return bool(self.tool or (failure and (failure.kind == "tool" or is_tool_hang(failure))))

    def origins(self) -> list[str]:
        """Where the user's own passes, dialects and interpreter functions are defined."""
        origins = [step.origin for step in self.pipeline.steps if step.origin]
        origins += [origin for places in self.ir.dialect_origins.values() for origin in places]
        origins += self.failure.miscompile.load if self.failure and self.failure.miscompile else ()
        origins += self.inner_origins
        return [
            each
            for each in dict.fromkeys(origins)
            if not each.startswith("repro_passes.") and each + CLASSES_ONLY not in origins
        ]

    def with_inner_origins(self, origins: Iterable[str]) -> "ReproducerFile":
        return replace(self, inner_origins=list(dict.fromkeys([*self.inner_origins, *origins])))

    def load_flags(self) -> list[str]:
        """The `--driver` and `--load`s that it takes to run the file."""
        project = self.ir.project
        # A driver registers the project's passes and dialects. A context class alone does not.
        driver, sources = project.driver, project.load
        if driver is None:
            driver = project.context_maker or project.context_class
            sources = (
                *sources,
                *(each for each in self.origins() if each not in self.imported_anyway),
            )
        flags = [f"--load={source}" for source in dict.fromkeys(sources) if source != UNSAVED]
        return [f"--driver={driver}", *flags] if driver else flags

    def load(self, ctx: "Context") -> "ModuleOp":
        from repro.ir.text.loader import load_ir

        # MLIR's files do not say whether unregistered dialects were allowed, so allow them.
        lenient = replace(self.ir, allow_unregistered=True)
        return load_ir(ctx, self.ir if self.format_version or self.is_test else lenient, self.name)
