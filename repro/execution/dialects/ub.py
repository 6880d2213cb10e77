"""`ub`."""

from typing import Any

from xdsl.dialects import ub
from xdsl.interpreter import InterpreterFunctions, impl, impl_terminator, register_impls

from repro.execution.stops import Poison, Undefined


@register_impls
class UbFunctions(InterpreterFunctions):
    @impl(ub.PoisonOp)
    def poison(self, machine: Any, op: ub.PoisonOp, args: Any) -> Any:
        return (Poison(op.name),)

    @impl_terminator(ub.UnreachableOp)
    def unreachable(self, machine: Any, op: ub.UnreachableOp, args: Any) -> Any:
        raise Undefined("is reached")
