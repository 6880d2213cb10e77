"""The user's choice of backend, as a value. A worker process builds its own backend from it."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from repro.backends.backend import Backend
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.program import Program
from repro.backends.xdsl.backend import XdslBackend
from repro.errors import ReproError
from repro.reproducer.reading import BYTECODE_MAGIC, decode_long, read_bytes, read_long_text
from repro.system.files import PathLike
from repro.system.long_text import LongText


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
        return self.tool_backend() or self.xdsl_backend()

    def tool_backend(self) -> ToolBackend | None:
        return ToolBackend(Program.of(self.tool, trust=self.trust)) if self.tool else None

    def read_text(self, path: PathLike) -> tuple[LongText, str]:
        """And a name for messages. Bytecode is printed by the tool, if there is one."""
        if (backend := self.tool_backend()) is None:
            return read_long_text(path)
        data, name = read_bytes(path)
        if data.startswith(BYTECODE_MAGIC):
            return LongText(backend.text_of_bytecode(data)), name
        return decode_long(data, name), name

    def xdsl_backend(self) -> XdslBackend:
        return XdslBackend(self.driver, self.load, self.trust)
