"""What every backend offers: xDSL's passes in this Python, or an outside tool.

A method that runs a pass, a parser or a printer may crash or hang, and belongs in an attempt.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import RewritePattern

from repro.errors import ReproError
from repro.ir.symbols import count_ops
from repro.ir.text.model import IRText
from repro.ir.text.readable import lit_test
from repro.pipeline.model import EMITTER, Pipeline
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import bytecode_error
from repro.run.blame import Blame
from repro.run.record import Record
from repro.run.results import MiscompileError, ResultComparer
from repro.run.rewrites.tracker import Listener

FrozenIR = Callable[[], IRText]
"""Gives the text of some IR as it once was. Nothing is written until it is called."""


class EditableIR(ABC):
    """A file's IR as a backend holds it. Passes and reductions change it in place."""

    file: ReproducerFile
    module: ModuleOp
    """For a tool, its ops are unregistered, and its types and attributes are only text."""

    @abstractmethod
    def freeze(self) -> FrozenIR: ...

    def write(self) -> IRText:
        """Text that gives exactly this IR back."""
        return self.freeze()()

    @abstractmethod
    def write_for_people(self) -> IRText:
        """In custom form, which may not mean the same."""

    def survives_custom_form(self) -> bool:
        return True

    def count_ops(self) -> int:
        return count_ops(self.module)

    def as_objects(self) -> tuple[Context, ModuleOp]:
        """For a user's function, or the interpreter, which need ops of real dialects."""
        raise ReproError("with an outside tool, this needs a command to --check or --test the IR")

    @abstractmethod
    def verifies(self) -> bool: ...

    @abstractmethod
    def is_shown_valid_by(self, record: Record) -> bool:
        """Whether that run of this IR got past the verifier, which saves calling `verifies`."""

    @abstractmethod
    def run(
        self, pipeline: Pipeline, *, must_verify: bool, results: ResultComparer | None = None
    ) -> Record | None:
        """Run a candidate of a reduction. None if it `must_verify`, and does not."""

    @abstractmethod
    def output_of(self, pipeline: Pipeline) -> IRText | None:
        """The IR after `pipeline`, or None if that fails. It may also raise `ReproError`."""

    @abstractmethod
    def reopened(self, text: IRText) -> "EditableIR":
        """Other IR, which is run in the same way as this."""

    def keep_running_as(self, first: Record, pipeline: Pipeline) -> Pipeline:
        """Later runs need try only the way that `first` took. Returns the steps that it ran."""
        return pipeline

    def reproducer(self, record: Record, text: IRText, *, local: bool = False) -> ReproducerFile:
        """The file for a run on `text`, with all that a replay needs to know of the backend."""
        return record.reproducer(text, local=local)


Check = Callable[[EditableIR], str | None]
"""Looks at IR, and says what is wrong with it, or None. It must leave the IR as it is."""


@dataclass(frozen=True)
class Stage:
    """One step, just after it has run. Its output is the IR that the stages are run on."""

    record: Record
    """Of the run up to here, with each step's time. It has no step if the input is invalid."""
    before: FrozenIR
    changed: bool

    @property
    def failure(self) -> Failure | None:
        return self.record.failure


class Results(ABC):
    """A backend's way of running the IR through one pipeline, to see if it still does the same."""

    @abstractmethod
    def compare(self, ir: EditableIR, steps_done: int) -> None:
        """Call it on the input and after each step. Raises `MiscompileError`."""

    @abstractmethod
    def coverage(self) -> str:
        """After a run in which nothing changed: how much that means."""

    @abstractmethod
    def check_for(self, local: ReproducerFile) -> Check:
        """A check that the call which `local` records gives the same result as on `local`'s IR.

        The check raises `ReproError` for IR on which that call cannot be made.
        """


def first_change(
    ir: EditableIR,
    stages: Iterator[Stage],
    pipeline: Pipeline,
    compare: Callable[[EditableIR, int], None],
) -> Stage | None:
    """The first of the stages of `ir` that fails, or after which `Results.compare` objects.

    For a miscompile, `before` is the input of the first step that is blamed.
    """
    inputs = []
    compare(ir, 0)
    for index, stage in enumerate(stages):
        if stage.failure is not None:
            return stage
        inputs.append(stage.before)
        if (name := pipeline.steps[index].name) == EMITTER:
            continue
        try:
            compare(ir, index + 1)
        except MiscompileError as error:
            record = replace(stage.record, diagnosis=Diagnosis(error.failure(index, name)))
            return Stage(record, inputs[-record.steps_blamed], changed=True)
    return None


class Probe(ABC):
    """Looks inside one step, by running it again and again on the IR from before it."""

    @abstractmethod
    def blame_failure(self, failure: Failure) -> Blame | None:
        """The rewrite or the pattern behind `failure`, which is of one of the `probed_kinds`."""

    @abstractmethod
    def find_rewrite(self, check: Check) -> Blame:
        """The rewrite after which `check` first objects, as it does after the step."""


IR = TypeVar("IR", bound=EditableIR)


class Backend(ABC, Generic[IR]):
    """Runs pipelines. It keeps nothing from a file, so one backend serves any number of them."""

    probed_kinds: Sequence[str]
    """The kinds of failure of which a probe can tell more than the run that failed."""
    reductions: Sequence[RewritePattern] = ()
    """Those that the user's loaded code offers."""
    has_python_passes = False
    """Whether listeners and Python's profiler can see inside the passes."""
    runs_in_new_processes = False
    """Whether a run shares nothing with this process, so that one needs no second opinion."""

    def text_of_bytecode(self, data: bytes, name: str) -> str:
        raise bytecode_error(name)

    @abstractmethod
    def prepare(self, file: ReproducerFile) -> Pipeline:
        """Find the file's passes, and check that they may run."""

    def bind(self, pipeline: Pipeline) -> Pipeline:
        """Rebuild the passes whose options a reduction has changed."""
        return pipeline

    @abstractmethod
    def open(self, file: ReproducerFile) -> IR: ...

    @abstractmethod
    def replay(
        self, file: ReproducerFile, pipeline: Pipeline, parse_seconds: float, *listeners: Listener
    ) -> Record:
        """Run the file from its text, as it asks to be run."""

    @abstractmethod
    def stages(
        self, ir: IR, pipeline: Pipeline, verify_each: bool, listeners: Sequence[Listener] = ()
    ) -> Iterator[Stage]:
        """Run the steps on `ir` one at a time, up to and including one that fails."""

    @abstractmethod
    def results(self, file: ReproducerFile, pipeline: Pipeline, timeout: float) -> Results:
        """`timeout` is for each run of the program that the IR stands for."""

    @abstractmethod
    def probe(self, ir: IR, step: Pipeline, timeout: float | None) -> Probe:
        """`timeout` is that of an ordinary run. The probe sets its own limits from it."""

    def notes(self, file: ReproducerFile, record: Record) -> list[str]:
        """How that run differed from what the file asks for or records."""
        return []

    @abstractmethod
    def test_command(self, file: ReproducerFile) -> list[str]:
        """The command that runs the file's pipeline on plain IR, for which `%s` stands."""

    def test_writer(self, file: ReproducerFile, timeout: float) -> Callable[[str], str]:
        """A function from the file's IR, as plain text, to a lit test."""
        return partial(lit_test, self.test_command(file))
