"""What happens in a run, in order. `Record.of` adds the events up.

An event holds no IR and no pass, so it can be pickled for a watching process.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import Diagnosis
from repro.system.fields import Frozen

if TYPE_CHECKING:
    from repro.run.blame import Blame


class Event(Frozen):
    """An instrument may define events of its own, which the record passes over."""


class RunBegan(Event):
    pipeline: Pipeline
    verify_each: bool


class StepBegan(Event):
    step: int


class AnchorEntered(Event):
    """The step's pass is about to run on one of the ops that its anchor matches."""

    description: str
    symbol: str | None


class Decided(Event):
    line: str


class PassEnded(Event):
    """The pass has returned, raised or died. Its output is not yet verified."""

    seconds: float


class StepEnded(Event):
    """The pass's output has been accepted."""


class ToolBegan(Event):
    """An outside tool does this run. The fields say how it was started."""

    watched: bool = False
    """Whether it was made to report each pass as that begins."""
    threads: bool = False
    refused: frozenset[str] = frozenset()
    """Our optional flags that it does not take."""


class ToolPassBegan(StepBegan):
    name: str
    """Of the pass. It differs from the step's name if the step names a whole pipeline."""


class ToolTimed(Event):
    """An outside tool ran the passes, so it had found its input valid."""

    seconds: float


class NotStored(Event):
    """Something played a part in the run that no reproducer can hold."""

    phrase: str


class InnerPassRan(Event):
    """The step's pass has called one of the user's passes, which a replay must be able to find."""

    origins: tuple[str, ...]


class Blamed(Event):
    """The pass is failing or hanging, and this is what inside it is at fault."""

    blame: "Blame"


class Failed(Event):
    diagnosis: Diagnosis


class RunEnded(Event):
    refused: bool = False
    """The run stopped at something that needs `--trust`, so it neither failed nor succeeded."""


class Saved(Event):
    """One attempt to write a reproducer. It follows `RunEnded`."""

    name: str
    path: Path | None = None
    problem: str | None = None
    replay: str | None = None
    missing: tuple[str, ...] = ()
