"""`cf`. xDSL's own branches are right, and are inherited."""

from typing import Any

from xdsl.dialects import cf
from xdsl.interpreter import PythonValues, Successor, impl, impl_terminator, register_impls
from xdsl.interpreters import cf as xdsl_cf

from repro.execution.scalars import fitter
from repro.execution.stops import Undefined


@register_impls
class CfFunctions(xdsl_cf.CfFunctions):
    @impl(cf.AssertOp)
    def assert_(self, machine: Any, op: cf.AssertOp, args: PythonValues) -> PythonValues:
        if not args[0]:
            raise Undefined("fails")
        return ()

    @impl_terminator(cf.SwitchOp)
    def switch(self, machine: Any, op: cf.SwitchOp, args: PythonValues) -> Any:
        flag, fit = args[0].value.data, fitter(op.flag.type)
        cases = [] if op.case_values is None else list(map(fit, op.case_values.get_values()))
        if flag not in cases:
            return Successor(op.default_block, machine.get_values(op.default_operands)), ()
        case = cases.index(flag)
        return Successor(op.case_blocks[case], machine.get_values(op.case_operand[case])), ()
