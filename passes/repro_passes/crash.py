import ctypes
import os
import signal
import time
from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class CrashPass(ModulePass):
    """Ends the compilation in the way named by `how`; with `on`, only if such an op is present."""

    name = "test-pass-crash"

    how: Literal["raise", "segfault", "abort", "exit", "kill", "hang"] = "raise"
    on: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.on is not None and not any(_name(inner) == self.on for inner in op.walk()):
            return
        match self.how:
            case "raise":
                raise RuntimeError(f"this pass was asked to crash on {self.on or 'any IR'}")
            case "segfault":
                ctypes.string_at(0)
            case "abort":
                os.abort()
            case "exit":
                os._exit(3)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                while True:
                    time.sleep(60)


def _name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name
