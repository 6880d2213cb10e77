"""`vector`: the ops that xDSL's own vectorising passes make."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from typing import Any

from xdsl.dialects import vector
from xdsl.dialects.builtin import VectorType
from xdsl.interpreter import InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Operation

from repro.interpreter.arrays import Array, allocate, as_array, with_dynamic
from repro.interpreter.dialects.arith import combine, note_regrouping
from repro.interpreter.dialects.math import fused_multiply_add
from repro.interpreter.dialects.printf import printable
from repro.interpreter.elementwise import Formula, plain
from repro.interpreter.scalars import boxer, integers, unbox
from repro.interpreter.stops import CannotRun, Undefined

FORMULAS: dict[type[Operation], Formula] = {vector.FMAOp: plain(fused_multiply_add, is_fused=True)}
PURE_OPS = {"vector.extract", "vector.insert"}


def _window(memory: Any, index: Sequence[int], shape: Sequence[int]) -> Array:
    """The view of `memory` that a vector of this shape covers, starting at `index`."""
    array = as_array(memory)
    outer = len(array.shape) - len(shape)
    ends = zip(index[outer:], shape, array.shape[outer:], strict=True)
    start = array.offset(index)
    if any(at + size > limit for at, size, limit in ends):
        raise CannotRun("reaches past the end of a row, which each target treats in its own way")
    return Array(array.data_ptr, shape, array.strides[outer:], start)


def load_vector(memory: Any, index: Sequence[int], type: Any) -> Array:
    return _window(memory, index, type.get_shape()).copy()


def store_vector(machine: Any, value: Any, memory: Any, index: Sequence[int]) -> None:
    stored = as_array(value)
    machine.spend(stored.size // 8)
    _window(memory, index, stored.shape).fill(stored.data)


def _part(array: Array, op: Any, dynamic: PythonValues) -> Array:
    """The view of `array` at the position that an extract or insert op names."""
    position = with_dynamic(op.static_position.get_values(), iter(dynamic))
    if not all(0 <= at < size for at, size in zip(position, array.shape, strict=False)):
        raise Undefined("is out of bounds")
    rank = len(position)
    start = array.offset([*position, *[0] * (len(array.shape) - rank)])
    return Array(array.data_ptr, array.shape[rank:], array.strides[rank:], start)


@register_impls
class VectorFunctions(InterpreterFunctions):
    @impl(vector.LoadOp)
    def load(self, machine: Any, op: vector.LoadOp, args: PythonValues) -> PythonValues:
        return (load_vector(args[0], integers(args[1:]), op.result.type),)

    @impl(vector.StoreOp)
    def store(self, machine: Any, op: vector.StoreOp, args: PythonValues) -> PythonValues:
        store_vector(machine, args[0], args[1], integers(args[2:]))
        return ()

    @impl(vector.BroadcastOp)
    def broadcast(self, machine: Any, op: vector.BroadcastOp, args: Any) -> PythonValues:
        type = op.vector.type
        shape = type.get_shape()
        if not isinstance(op.source.type, VectorType):
            return (allocate(type, shape, [unbox(args[0])] * prod(shape)),)
        source = as_array(args[0])
        axes = zip(source.strides, source.shape, strict=True)
        strides = [0 if size == 1 else stride for stride, size in axes]
        strides = [0] * (len(shape) - len(strides)) + strides
        return (Array(source.data_ptr, shape, strides, source.start).copy(),)

    @impl(vector.ExtractOp)
    def extract(self, machine: Any, op: vector.ExtractOp, args: PythonValues) -> PythonValues:
        part = _part(as_array(args[0]), op, args[1:])
        if isinstance(op.result.type, VectorType):
            return (part,)
        return (part.read(()),)

    @impl(vector.InsertOp)
    def insert(self, machine: Any, op: vector.InsertOp, args: PythonValues) -> PythonValues:
        result = as_array(args[1]).copy()
        part = _part(result, op, args[2:])
        is_vector = isinstance(op.source.type, VectorType)
        part.fill(as_array(args[0]).data if is_vector else [unbox(args[0])])
        return (result,)

    @impl(vector.ReductionOp)
    def reduction(self, machine: Any, op: vector.ReductionOp, args: Any) -> PythonValues:
        type = op.results[0].type
        machine.spend(args[0].size // 4)
        terms = [machine.blur(term, type) for term in (*map(unbox, args[1:]), *args[0].data)]
        note_regrouping(machine, op.kind.data.value, type, terms)
        return (boxer(type)(reduce(partial(combine, op.kind.data.value, type), terms)),)

    @impl(vector.PrintOp)
    def print_(self, machine: Any, op: vector.PrintOp, args: PythonValues) -> PythonValues:
        machine.print(printable(args[0]))
        return ()
