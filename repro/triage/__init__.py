"""One function for each `repro` command. Those that run passes do so in forked children."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repro.triage.bisect import bisect
    from repro.triage.extract import extract
    from repro.triage.make import make
    from repro.triage.profile import profile
    from repro.triage.reduce import reduce
    from repro.triage.replay import replay
    from repro.triage.show import show
    from repro.triage.trace import trace
    from repro.triage.triage import triage

__all__ = ["bisect", "extract", "make", "profile", "reduce", "replay", "show", "trace", "triage"]


class _Package(ModuleType):
    """Imports each function on first use, so that no command pays for the others."""

    def __getattr__(self, name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return vars(self).setdefault(name, getattr(import_module(f"{__name__}.{name}"), name))

    def __setattr__(self, name: str, value: object) -> None:
        # Python stores each submodule here as it is imported, which would hide its function.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *__all__})


sys.modules[__name__].__class__ = _Package
