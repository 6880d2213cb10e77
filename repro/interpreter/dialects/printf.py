"""`printf`, and the C function that xDSL lowers it to."""

from typing import Any

from xdsl.dialects import printf
from xdsl.interpreter import InterpreterFunctions, PythonValues, impl, impl_external, register_impls

from repro.interpreter.arrays import is_shaped
from repro.interpreter.machine import first_poison
from repro.interpreter.scalars import number_in


def printable(value: Any) -> Any:
    """The number or numbers in `value`. To print poison is undefined behaviour."""
    if not is_shaped(value):
        return number_in(value)
    poison = first_poison(elements := value.data)
    return elements if poison is None else poison.value


@register_impls
class PrintfFunctions(InterpreterFunctions):
    @impl(printf.PrintFormatOp)
    def print_format(self, machine: Any, op: printf.PrintFormatOp, args: Any) -> PythonValues:
        # Not `str.format`, which would let the IR name attributes to read.
        first, *pieces = op.format_str.data.split("{}")
        machine.print(first, end="")
        for arg, piece in zip(args, pieces, strict=True):
            machine.print(printable(arg), piece, sep="", end="")
        return ()

    @impl(printf.PrintIntOp)
    def print_int(self, machine: Any, op: printf.PrintIntOp, args: PythonValues) -> PythonValues:
        machine.print(printable(args[0]), end="")
        return ()

    @impl(printf.PrintCharOp)
    def print_char(self, machine: Any, op: printf.PrintCharOp, args: Any) -> PythonValues:
        machine.print(chr(printable(args[0]) & 0xFF), end="")
        return ()

    @impl_external("putchar")
    def putchar(self, machine: Any, op: Any, args: PythonValues) -> PythonValues:
        machine.print(chr(printable(args[0]) & 0xFF), end="")
        return args[: len(op.function_type.outputs)]
