"""The channel between a running step and the advisors in its pass.

The runner opens one journal for each step. It knows decisions only as lines of text, so a program
with no model-guided pass never imports `repro.decisions`.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from repro.system.fields import Frozen


class Journal(Frozen):
    """Where one step's decisions come from, and where they go."""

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
