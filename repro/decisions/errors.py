"""What can go wrong with a decision or its log."""

from repro.errors import ReproError


class PolicyError(ReproError):
    """A policy did not start, raised, or gave advice that cannot be followed."""


class DivergenceError(ReproError):
    """A replay was asked something other than what was recorded."""


class TruncatedLogError(ReproError):
    """A log stops in the middle of a record. Everything before that has been read."""
