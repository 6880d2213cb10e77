"""The commands: arguments in, messages out."""

from typing import TYPE_CHECKING

__all__ = ["ReproducerMixin"]

if TYPE_CHECKING:
    from repro.cli.opt.mixin import ReproducerMixin
else:

    def __getattr__(name: str) -> object:
        """On first use, as the command `repro` is in this package too and has no need of it."""
        if name != "ReproducerMixin":
            raise AttributeError(f"module 'repro.cli' has no attribute '{name}'")
        from repro.cli.opt.mixin import ReproducerMixin

        return ReproducerMixin
