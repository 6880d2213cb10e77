"""The user's choice of backend, as a value. A worker process builds its own backend from it."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from repro.backends.backend import Backend
from repro.backends.tool import ToolBackend
from repro.backends.xdsl import XdslBackend
from repro.errors import ReproError
from repro.system.outputs import PathLike


class Setup(NamedTuple):
    tool: str | None = None
    load: tuple[str, ...] = ()
    trust: bool = False
    driver: str | None = None

    @staticmethod
    def of(
        tool: PathLike | None, load: Iterable[PathLike], trust: bool, driver: str | None
    ) -> "Setup":
        if tool and driver:
            raise ReproError("give a tool or a driver, not both: only one can run the passes")
        sources = [load] if isinstance(load, str | os.PathLike) else load
        return Setup(
            os.fspath(tool) if tool else None, tuple(os.fspath(s) for s in sources), trust, driver
        )

    def backend(self) -> Backend:
        return ToolBackend(self.tool, self.trust) if self.tool else self.xdsl_backend()

    def xdsl_backend(self) -> XdslBackend:
        return XdslBackend(self.driver, self.load, self.trust)
