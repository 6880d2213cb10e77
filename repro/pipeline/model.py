"""A pipeline is a flat list of steps, each an anchor path and a pass with its options.

While a step runs, it has a `Journal` for its decisions.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from repro.display import printable
from repro.errors import ReproError
from repro.system.fields import Frozen

if TYPE_CHECKING:
    from xdsl.passes import ModulePass

NAME_CHARACTERS = r"\w.$:+@/-"
"""Those that the name of a pass or an anchor may have in pipeline text."""

EMITTER = "repro-emit"
"""The name of the step that stands for `-t`."""


def hyphenated(name: str) -> str:
    return name.replace("_", "-")


class TextPosition(Frozen):
    """A position in pipeline text."""

    text: str
    offset: int


class PipelineError(ReproError):
    """A pipeline cannot be read or built. With a `place`, the message points into its text."""

    def __init__(self, message: str, place: TextPosition | None = None) -> None:
        if place is not None:
            text, offset = place.text, place.offset
            start = max(text.rfind("\n", 0, offset) + 1, offset - 60)
            before = printable(text[start:offset].replace("\t", " "))
            after = printable(text[offset : offset + 40].partition("\n")[0])
            line = text.count("\n", 0, offset) + 1
            column = offset - text.rfind("\n", 0, offset)
            where = f"column {column}" if line == 1 else f"line {line}, column {column}"
            message = f"pipeline, {where}: {message}\n  {before}{after}\n  {' ' * len(before)}^"
        super().__init__(message)


class Option(Frozen):
    """An option as pipeline text gives it, before its value is converted to the field's type."""

    name: str
    value: str | None
    """As written, or None for a bare flag."""
    xdsl_syntax: bool = False
    place: TextPosition | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


class Step(Frozen):
    """One pass with its options, and the ops that it runs on."""

    anchor: tuple[str, ...]
    """Op names from just below the top module down to the ops that the pass runs on."""
    name: str
    options: tuple[Option, ...] = ()
    exact: Mapping[str, Any] = field(default_factory=dict)
    """Options that MLIR's syntax cannot spell, as JSON data."""
    origin: str | None = None
    """What `--load` needs, for a pass that is not xDSL's own."""
    missing: tuple[str, ...] = ()
    """What neither `options` nor `exact` holds, as phrases for the user."""
    needs_trust: bool = False
    """Whether the pass would open a file or start a program."""
    decisions: tuple[str, ...] | None = None
    """The lines that the pass's advisors wrote in the recorded run."""
    pass_: "ModulePass | None" = None
    """None until `bind` has built the pass."""
    place: TextPosition | None = None

    # Two steps that read alike are still two places in a pipeline.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __str__(self) -> str:
        return f"{self.name}{{{' '.join(map(str, self.options))}}}" if self.options else self.name

    def anchored(self) -> str:
        return "".join(f"{name}(" for name in self.anchor) + str(self) + ")" * len(self.anchor)


class HoldsStep:
    """A pass that only stands for a step."""

    step: Step


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """Passes and their anchors. Its `str` is MLIR's anchored text, its `len` counts the steps."""

    steps: tuple[Step, ...]
    is_stored: bool = False
    """Read from a file, and so not to be trusted."""
    from_mlir: bool = False
    """Written by MLIR, which prints every option, even those that xDSL's passes lack."""

    def __len__(self) -> int:
        return len(self.steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"<Pipeline {self}>"

    def __str__(self) -> str:
        text = "builtin.module("
        inside: tuple[str, ...] = ()
        for index, step in enumerate(self.steps):
            shared = len(inside)
            while inside[:shared] != step.anchor[:shared]:
                shared -= 1
            text += ")" * (len(inside) - shared)
            if index:
                text += ","
            text += "".join(f"{name}(" for name in step.anchor[shared:]) + str(step)
            inside = step.anchor
        return text + ")" * (len(inside) + 1)

    def _key(self) -> object:
        return str(self), [step.exact for step in self.steps]

    def with_steps(self, *steps: Step) -> "Pipeline":
        return replace(self, steps=steps)

    def with_decisions(self, decisions: Mapping[int, Sequence[str]]) -> "Pipeline":
        steps = list(self.steps)
        for index, lines in decisions.items():
            steps[index] = replace(steps[index], decisions=tuple(lines))
        return self.with_steps(*steps)

    @property
    def needs_trust(self) -> bool:
        """False for steps just read from a file: only `describe`, given a pass, can tell."""
        return any(step.needs_trust for step in self.steps)

    def without_passes(self) -> "Pipeline":
        """The same steps without their pass objects, so that the pipeline can be pickled."""
        return self.with_steps(*(replace(step, pass_=None) for step in self.steps))


class Journal(Frozen):
    """The channel between a running step and the advisors in its pass.

    The runner opens one journal for each step. It knows decisions only as lines of text, so a
    program with no model-guided pass never imports `repro.decisions`.
    """

    write: Callable[[str], None]
    """Keeps one line of printable ASCII for the reproducer. The line survives a segfault."""
    stored: Sequence[str] | None = None
    """The lines that this step wrote in the run being replayed, or None in a live run."""
    lenient: bool = False
    """The IR is being reduced, so the decisions will not line up with the stored ones."""
    trusted: bool = True
    """Whether the step may open a file or start a program."""
    targets: int = 1
    """How many ops the step's pass runs on."""
    outer: "Journal | None" = None
    """If a pass runs a pipeline of its own, the journal of that pass's step."""

    # Advisors keep their state for a step under its journal.
    __eq__, __hash__ = object.__eq__, object.__hash__


current_journal: ContextVar[Journal | None] = ContextVar("current_journal", default=None)


def pass_name(cls: "type[ModulePass]") -> str:
    name = getattr(cls, "name", None)
    return re.sub(f"[^{NAME_CHARACTERS}]", "-", name if isinstance(name, str) else cls.__name__)
