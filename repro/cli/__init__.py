"""The commands: arguments in, messages out."""

from repro.cli.mixin import ReproducerMixin

__all__ = ["ReproducerMixin"]
