"""The channel between a running step and the advisors in its pass.

The pass manager opens one journal for each step. It knows decisions only as lines of text, so a
program with no model-guided pass never imports `repro.decisions`.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any


class Journal:
    """Where one step's decisions come from, and where they go."""

    def __init__(
        self,
        record: Callable[[str], None],
        *,
        stored: Sequence[str] | None = None,
        lenient: bool = False,
        trusted: bool = True,
    ) -> None:
        self.record = record
        """Keeps one line of printable ASCII for the reproducer. It survives a hard death."""
        self.stored = stored
        """The lines that this step recorded in the run being replayed, or None in a live run."""
        self.lenient = lenient
        """The IR is being reduced, so the decisions will not line up with the stored ones."""
        self.trusted = trusted
        """Whether an advisor may open a model or start a program."""
        self.state: Any = None
        """The advisors' own, such as their place in `stored`: a step may run on many functions."""


current_journal: ContextVar[Journal | None] = ContextVar("current_journal", default=None)
