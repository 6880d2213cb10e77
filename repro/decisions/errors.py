"""What can go wrong with a decision or its log."""

from repro.errors import ReproError


class PolicyError(ReproError):
    """A policy did not start, raised, or gave advice that cannot be followed."""


class DivergenceError(ReproError):
    """A replay was asked something other than what was recorded."""


class TruncatedLogError(ReproError):
    """A log stops in the middle of a record. Everything before that has been read."""


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
