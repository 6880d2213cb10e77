"""What runs a reproducer's pipeline: xDSL's passes in this Python, or an outside tool."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import RewritePattern

from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.record import Record
from repro.system.child import Send


class Backend(ABC):
    """The methods that take `send` may crash or hang, and belong in a child process."""

    reductions: Sequence[RewritePattern] = ()
    """Those that the user's loaded code offers."""
    runs_in_place = False
    """Whether `run` works on the module itself, verifying it first if `verify_each` is set."""

    @abstractmethod
    def prepare(self, file: ReproducerFile) -> Pipeline:
        """Find the passes and check that they may run."""

    def bind(self, pipeline: Pipeline) -> Pipeline:
        """Rebuild the passes whose options a reduction has changed."""
        return pipeline

    @abstractmethod
    def replay(self, file: ReproducerFile, pipeline: Pipeline, send: Send) -> Record: ...

    @abstractmethod
    def load(self, file: ReproducerFile) -> ModuleOp: ...

    def keep_to(self, first: Record, file: ReproducerFile, pipeline: Pipeline) -> Pipeline:
        """From now on, `run` as `first` did. Returns the part of `pipeline` that it could run."""
        return pipeline

    def notes(self, file: ReproducerFile, record: Record) -> list[str]:
        """How that run differed from what the file asks for or records."""
        return []

    def signed(self, file: ReproducerFile) -> ReproducerFile:
        """`file`, with what it should record about this backend."""
        return file

    @abstractmethod
    def write(self, snapshot: Snapshot) -> IRText: ...

    @abstractmethod
    def write_for_people(self, module: ModuleOp) -> IRText:
        """In custom form, which may not mean the same."""

    def survives_custom_form(self, module: ModuleOp) -> bool:
        """Whether that gives the same program back. It may crash, like `run`."""
        return True

    @abstractmethod
    def test_command(self, file: ReproducerFile) -> list[str]:
        """The command that runs the file's pipeline on plain IR, for which `%s` stands."""

    @abstractmethod
    def verifies(self, module: ModuleOp) -> bool:
        """It belongs in a child too."""

    @abstractmethod
    def run(self, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        """Run on IR that is being reduced."""

    @abstractmethod
    def output_of(self, module: ModuleOp, pipeline: Pipeline, send: Send) -> IRText | None:
        """The IR after `pipeline`, or None if that fails."""
