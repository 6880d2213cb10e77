from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func

from tally.dialect import Tally


@dataclass
class MachineContext(Context):
    cycles: dict[str, int] = field(default_factory=dict)
    """What each instruction costs on the machine that we compile for."""


def small_machine() -> MachineContext:
    ctx = MachineContext(cycles={"shift": 1, "multiply": 8})
    for dialect in (builtin.Builtin, func.Func, arith.Arith, Tally):
        ctx.load_dialect(dialect)
    return ctx
