"""The commands: arguments in, messages out."""

from repro.cli.opt.mixin import ReproducerMixin

__all__ = ["ReproducerMixin"]
