"""A changed result as plain data, and where to look for one."""

from collections.abc import Sequence
from typing import NamedTuple

from repro.execution.data import Input


class Difference(NamedTuple):
    function: str
    """As in `@f`, or `@inner::@f`."""
    input: Input
    before: str
    after: str
    effect: str
    """`WrongResult`, `Undefined` or `Endless`."""
    cost: int
    """The interpreter's steps for the call before the change."""
    since: int
    """The first stage that may be to blame. From there to this one, none could be run."""
    origins: tuple[str, ...]
    """Where the project's own interpreter functions that it needs come from."""


class Lead(NamedTuple):
    """A function to compare before the others, and inputs to try before the seeded ones."""

    function: str
    inputs: Sequence[Input]
    only_function: bool = False
    """Leave the other functions out, provided that this one is there."""
    only_inputs: bool = False
    most_inputs: int | None = None
    steps_per_call: int | None = None
