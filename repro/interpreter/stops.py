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

    It takes the place of a scalar attribute, and raises `Undefined` when its value is read.
    """

    cause: str
    is_misuse: bool = False

    @staticmethod
    def of_misuse(cause: str) -> "Poison":
        """The poison that a pure op gives when it is misused, say with an index out of bounds.

        A pass may hoist such an op past its guard, so misuse after a pass is no error. But a pass
        may also lower it to an op that traps, so an input on which the original has one is dropped.
        """
        return Poison(cause, is_misuse=True)

    @property
    def value(self) -> NoReturn:
        raise Undefined(f"depends on poison ({self.cause})")

    def __bool__(self) -> bool:
        return self.value


UNINITIALISED = Poison("uninitialised memory")
