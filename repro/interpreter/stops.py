"""The ways in which a run ends without a result, and poison, which ends it only if looked at."""

from dataclasses import dataclass
from typing import NoReturn


class Stop(Exception):
    """Ends a run early. Its message completes a sentence that begins with the op's name."""

    op_name: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.op_name, super().__str__())))


class Undefined(Stop):
    """The program has undefined behaviour on this input."""


class OutOfSteps(Stop):
    """The run has used its budget."""


class CannotRun(Stop):
    """The fault is the interpreter's, not the program's."""


@dataclass(frozen=True)
class Poison:
    """The result of, say, too wide a shift. A pass may add such an op if nothing depends on it.

    It takes the place of a scalar or an array, and raises `Undefined` when its value is read.
    """

    cause: str

    @property
    def value(self) -> NoReturn:
        raise Undefined(f"depends on poison ({self.cause})")

    def __bool__(self) -> bool:
        return self.value


UNINITIALISED = Poison("uninitialised memory")
