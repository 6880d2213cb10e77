"""`tensor`. xDSL's own functions check no bounds, and fill an empty tensor with zeros."""

from math import prod
from typing import Any

from xdsl.dialects import tensor
from xdsl.dialects.builtin import TensorType
from xdsl.interpreter import InterpreterFunctions, PythonValues, impl, register_impls

from repro.interpreter.arrays import allocate, as_array, has_shape, slice_of, with_dynamic
from repro.interpreter.dialects.memref import dimension
from repro.interpreter.scalars import integers, unbox
from repro.interpreter.stops import Poison, Undefined


def _copy(machine: Any, value: Any) -> Any:
    array = as_array(value)
    machine.spend(array.size // 8)
    return array.copy()


@register_impls
class TensorFunctions(InterpreterFunctions):
    @impl(tensor.EmptyOp)
    def empty(self, machine: Any, op: tensor.EmptyOp, args: PythonValues) -> PythonValues:
        type: Any = op.tensor.type
        array = allocate(type, with_dynamic(type.get_shape(), iter(args)))
        machine.spend(array.size // 16)
        return (array,)

    @impl(tensor.FromElementsOp)
    def from_elements(self, machine: Any, op: tensor.FromElementsOp, args: Any) -> PythonValues:
        type = op.result.type
        return (allocate(type, type.get_shape(), list(map(unbox, args))),)

    @impl(tensor.SplatOp)
    def splat(self, machine: Any, op: tensor.SplatOp, args: PythonValues) -> PythonValues:
        shape = with_dynamic(op.result.type.get_shape(), iter(args[1:]))
        machine.spend(abs(prod(shape)) // 8)
        return (allocate(op.result.type, shape, [unbox(args[0])] * prod(shape)),)

    @impl(tensor.DimOp)
    def dim(self, machine: Any, op: tensor.DimOp, args: PythonValues) -> PythonValues:
        return dimension(args)

    @impl(tensor.CastOp)
    def cast(self, machine: Any, op: tensor.CastOp, args: PythonValues) -> PythonValues:
        type = op.dest.type
        if isinstance(type, TensorType) and not has_shape(as_array(args[0]), type):
            return (Poison.of_misuse("tensor.cast is given another shape"),)
        return args

    @impl(tensor.ExtractOp)
    def extract(self, machine: Any, op: tensor.ExtractOp, args: PythonValues) -> PythonValues:
        try:
            return (as_array(args[0]).read(integers(args[1:])),)
        except Undefined as undefined:
            return (Poison.of_misuse(f"{op.name} {undefined}"),)

    @impl(tensor.InsertOp)
    def insert(self, machine: Any, op: tensor.InsertOp, args: PythonValues) -> PythonValues:
        try:
            result = _copy(machine, args[1])
            result.store(integers(args[2:]), unbox(args[0]))
        except Undefined as undefined:
            return (Poison.of_misuse(f"{op.name} {undefined}"),)
        return (result,)

    @impl(tensor.ExtractSliceOp)
    def extract_slice(self, machine: Any, op: tensor.ExtractSliceOp, args: Any) -> PythonValues:
        part = slice_of(as_array(args[0]), op, args[1:], op.result.type)
        return (part if isinstance(part, Poison) else _copy(machine, part),)

    @impl(tensor.InsertSliceOp)
    def insert_slice(self, machine: Any, op: tensor.InsertSliceOp, args: Any) -> PythonValues:
        source, result = as_array(args[0]), _copy(machine, args[1])
        if isinstance(part := slice_of(result, op, args[2:], op.source.type), Poison):
            return (part,)
        if part.shape != source.shape:
            raise Undefined("has operands of different shapes")
        part.fill(source.data)
        return (result,)

    @impl(tensor.ReshapeOp)
    def reshape(self, machine: Any, op: tensor.ReshapeOp, args: PythonValues) -> PythonValues:
        source, shape = as_array(args[0]), as_array(args[1]).data
        if prod(shape) != source.size or any(size < 0 for size in shape):
            raise Undefined("is given sizes that do not fit")
        return (source.with_shape(shape),)
