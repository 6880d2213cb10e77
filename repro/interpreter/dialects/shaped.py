"""`memref` and `tensor`.

xDSL's own functions check no bounds, fill new memory and empty tensors with zeros, and forget
stores to globals.
"""

from itertools import pairwise
from math import prod
from typing import Any

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, TensorType, UnitAttr
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    impl,
    impl_terminator,
    register_impls,
)

from repro.compat.interpreter import impl_if_present
from repro.interpreter.arrays import (
    MAX_ELEMENTS,
    Array,
    Cells,
    allocate,
    as_array,
    has_layout,
    has_shape,
    offsets_sizes_strides,
    row_major,
    slice_of,
    stated_layout,
    with_dynamic,
)
from repro.interpreter.dialects.arith import ATOMIC_KINDS, combine, dense_array
from repro.interpreter.machine import first_poison, yield_operands
from repro.interpreter.races import atomically
from repro.interpreter.scalars import box_index, boxer, integers, number_in, unbox
from repro.interpreter.stops import CannotRun, Poison, Undefined

_PURE_IN_MEMREF = """assume_alignment cast collapse_shape expand_shape extract_strided_metadata
    memory_space_cast rank reinterpret_cast subview"""
_PURE_IN_TENSOR = "cast empty extract extract_slice insert insert_slice reshape splat"
PURE_OPS = {f"memref.{name}" for name in _PURE_IN_MEMREF.split()}
PURE_OPS |= {f"tensor.{name}" for name in _PURE_IN_TENSOR.split()}


def _dim(self: Any, machine: Any, op: Any, args: PythonValues) -> PythonValues:
    """A missing axis is undefined, not poison: MLIR hoists this op only if the axis must exist."""
    axis = number_in(args[1])
    if isinstance(args[0], Poison):
        return args[:1]
    if not 0 <= axis < len(args[0].shape):
        raise Undefined("asks for a dimension that does not exist")
    return (box_index(args[0].shape[axis]),)


def _cast(self: Any, machine: Any, op: Any, args: PythonValues) -> PythonValues:
    type, array = op.dest.type, as_array(args[0])
    if isinstance(type, MemRefType | TensorType) and not has_shape(type, array.shape):
        raise Undefined("is given another shape")
    if isinstance(type, MemRefType) and not has_layout(type, array):
        raise Undefined("is given another layout")
    return args


def _strides_seen(machine: Any, array: Array, type: Any) -> list[int]:
    """The strides that `memref.extract_strided_metadata` gives for `array`.

    No address depends on the stride of a unit dimension, or on any stride of an empty memref, and
    MLIR's ops and folders do not agree on them. So those vary under noise, unless `type` has them.
    """
    strides, stated = list(array.strides), stated_layout(type)
    for axis, size in enumerate(array.shape):
        if size == 1 or not array.size:
            known = stated.strides[axis] if stated else None
            choices = (strides[axis], strides[axis] + 1) if known is None else (known,)
            strides[axis] = machine.any_order(choices)[0]
    return strides


def _groups(op: Any) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


def _initial_memory(machine: Any, definition: Any) -> Array:
    initial, type = definition.initial_value, definition.type
    if isinstance(initial, DenseIntOrFPElementsAttr):
        array = dense_array(machine, initial, type)
    elif isinstance(initial, UnitAttr):
        array = allocate(type, type.get_shape())
        machine.spend(len(array.data_ptr.items) // 16)
    else:
        raise CannotRun(f"names @{definition.sym_name.data}, whose contents are not known")
    assert isinstance(array.data_ptr, Cells)
    array.data_ptr.is_on_heap = False
    array.data_ptr.is_constant = definition.constant is not None
    return array


@register_impls
class MemRefFunctions(InterpreterFunctions):
    @impl(memref.AllocOp)
    def alloc(self, machine: Any, op: memref.AllocOp, args: PythonValues) -> PythonValues:
        return (self._allocate(machine, op, args),)

    @impl(memref.AllocaOp)
    def alloca(self, machine: Any, op: memref.AllocaOp, args: PythonValues) -> PythonValues:
        array = self._allocate(machine, op, args)
        array.data_ptr.is_on_heap = False
        machine.stack_memory[id(array.data_ptr)] = array.data_ptr
        return (array,)

    def _allocate(self, machine: Any, op: Any, args: PythonValues) -> Array:
        if op.symbol_operands:
            raise CannotRun("has symbol operands")
        array = allocate(op.memref.type, with_dynamic(op.memref.type.get_shape(), iter(args)))
        machine.spend(len(array.data_ptr.items) // 16)
        return array

    @impl(memref.AllocaScopeOp)
    def alloca_scope(self, machine: Any, op: memref.AllocaScopeOp, args: Any) -> Any:
        with machine.allocation_scope():
            return machine.run_ssacfg_region(op.scope, ())

    alloca_scope_return = impl_terminator(memref.AllocaScopeReturnOp)(yield_operands)

    @impl(memref.DeallocOp)
    def dealloc(self, machine: Any, op: memref.DeallocOp, args: PythonValues) -> PythonValues:
        if isinstance(cells := as_array(args[0]).data_ptr, Cells):
            if cells.is_freed:
                raise Undefined("frees memory twice")
            if not cells.is_on_heap:
                raise Undefined("frees memory that is not from memref.alloc")
            cells.is_freed = True
        return ()

    @impl(memref.GetGlobalOp)
    def get_global(self, machine: Any, op: memref.GetGlobalOp, args: Any) -> PythonValues:
        definition = machine.get_op_for_symbol(op.name_)
        name = op.name_.string_value()
        return (
            machine.get_data(MemRefFunctions, name, lambda: _initial_memory(machine, definition)),
        )

    @impl(memref.LoadOp)
    def load(self, machine: Any, op: memref.LoadOp, args: PythonValues) -> PythonValues:
        return (as_array(args[0]).read(integers(args[1:])),)

    @impl(memref.StoreOp)
    def store(self, machine: Any, op: memref.StoreOp, args: PythonValues) -> PythonValues:
        as_array(args[1]).store(integers(args[2:]), unbox(args[0]))
        return ()

    @impl(memref.AtomicRMWOp)
    def atomic_rmw(self, machine: Any, op: memref.AtomicRMWOp, args: Any) -> PythonValues:
        array, index, type = as_array(args[1]), integers(args[2:]), op.results[0].type
        with atomically():
            old = array.load(index)
            array.store(index, combine(ATOMIC_KINDS[op.kind.value.data], type, old, unbox(args[0])))
        return (boxer(type)(old),)

    @impl(memref.CopyOp)
    def copy(self, machine: Any, op: memref.CopyOp, args: PythonValues) -> PythonValues:
        source, target = map(as_array, args)
        if source.shape != target.shape:
            raise Undefined("has operands of different shapes")
        machine.spend(source.size)
        if source.data_ptr is target.data_ptr:
            read, written = source.positions(), target.positions()
            machine.is_erratic |= read != written and not set(read).isdisjoint(written)
        target.fill(source.data)
        return ()

    dim = impl(memref.DimOp)(_dim)

    @impl(memref.RankOp)
    def rank(self, machine: Any, op: memref.RankOp, args: PythonValues) -> PythonValues:
        return (box_index(len(as_array(args[0]).shape)),)

    cast = impl(memref.CastOp)(_cast)

    @impl(memref.MemorySpaceCastOp)
    def memory_space_cast(self, machine: Any, op: memref.MemorySpaceCastOp, args: Any) -> Any:
        return args

    @impl_if_present("memref.assume_alignment")
    def assume_alignment(self, machine: Any, op: Any, args: Any) -> Any:
        return args[: len(op.results)]

    @impl(memref.SubviewOp)
    def subview(self, machine: Any, op: memref.SubviewOp, args: PythonValues) -> PythonValues:
        return (slice_of(as_array(args[0]), op, args[1:], op.result.type),)

    @impl(memref.ReinterpretCastOp)
    def reinterpret_cast(self, machine: Any, op: memref.ReinterpretCastOp, args: Any) -> Any:
        (start,), sizes, strides = offsets_sizes_strides(op, args[1:])
        if any(size < 0 for size in sizes):
            raise Undefined("is given a negative size")
        if prod(filter(None, sizes)) > MAX_ELEMENTS:
            raise CannotRun(f"makes a view of more than {MAX_ELEMENTS:,} elements")
        return (Array(as_array(args[0]).data_ptr, sizes, strides, start),)

    @impl(memref.ExtractStridedMetaDataOp)
    def strided_metadata(self, machine: Any, op: memref.ExtractStridedMetaDataOp, args: Any) -> Any:
        array = as_array(args[0])
        numbers = (array.start, *array.shape, *_strides_seen(machine, array, op.source.type))
        return (Array(array.data_ptr, ()), *map(box_index, numbers))

    @impl(memref.CollapseShapeOp)
    def collapse_shape(self, machine: Any, op: memref.CollapseShapeOp, args: Any) -> PythonValues:
        source, sizes, strides = as_array(args[0]), [], []
        for group in _groups(op):
            sizes.append(prod(source.shape[axis] for axis in group))
            moving = [axis for axis in group if source.shape[axis] != 1] or group
            strides.append(source.strides[moving[-1]])
            for outer, inner in pairwise(moving):
                extent = source.strides[inner] * source.shape[inner]
                if source.size and source.shape[outer] != 1 and source.strides[outer] != extent:
                    raise Undefined("joins dimensions that are not contiguous")
        return (Array(source.data_ptr, sizes, strides, source.start),)

    @impl(memref.ExpandShapeOp)
    def expand_shape(self, machine: Any, op: memref.ExpandShapeOp, args: Any) -> PythonValues:
        source = as_array(args[0])
        sizes = with_dynamic(op.static_output_shape.get_values(), iter(args[1:]))
        strides = [] if source.shape else [1] * len(sizes)
        for group, size, stride in zip(_groups(op), source.shape, source.strides, strict=True):
            parts = [sizes[axis] for axis in group]
            if prod(parts) != size or min(parts) < 0:
                raise Undefined("is given sizes that do not fit")
            strides += [stride * inner for inner in row_major(parts)]
        return (Array(source.data_ptr, sizes, strides, source.start),)


@register_impls
class TensorFunctions(InterpreterFunctions):
    @impl(tensor.EmptyOp)
    def empty(self, machine: Any, op: tensor.EmptyOp, args: PythonValues) -> PythonValues:
        type: Any = op.tensor.type
        return (allocate(type, with_dynamic(type.get_shape(), iter(args))),)

    @impl(tensor.FromElementsOp)
    def from_elements(self, machine: Any, op: tensor.FromElementsOp, args: Any) -> PythonValues:
        type = op.result.type
        return (allocate(type, type.get_shape(), list(map(unbox, args))),)

    @impl(tensor.SplatOp)
    def splat(self, machine: Any, op: tensor.SplatOp, args: PythonValues) -> PythonValues:
        shape = with_dynamic(op.result.type.get_shape(), iter(args[1:]))
        array = allocate(op.result.type, shape)
        array.fill([unbox(args[0])] * array.size)
        return (array,)

    dim = impl(tensor.DimOp)(_dim)

    cast = impl(tensor.CastOp)(_cast)

    @impl(tensor.ExtractOp)
    def extract(self, machine: Any, op: tensor.ExtractOp, args: PythonValues) -> PythonValues:
        return (as_array(args[0]).read(integers(args[1:])),)

    @impl(tensor.InsertOp)
    def insert(self, machine: Any, op: tensor.InsertOp, args: PythonValues) -> PythonValues:
        result = as_array(args[1]).copy()
        result.store(integers(args[2:]), unbox(args[0]))
        return (result,)

    @impl(tensor.ExtractSliceOp)
    def extract_slice(self, machine: Any, op: tensor.ExtractSliceOp, args: Any) -> PythonValues:
        return (slice_of(as_array(args[0]), op, args[1:], op.result.type).copy(),)

    @impl(tensor.InsertSliceOp)
    def insert_slice(self, machine: Any, op: tensor.InsertSliceOp, args: Any) -> PythonValues:
        source, result = as_array(args[0]), as_array(args[1]).copy()
        part = slice_of(result, op, args[2:], op.source.type)
        if part.shape != source.shape:
            raise Undefined("has operands of different shapes")
        part.fill(source.data)
        return (result,)

    @impl(tensor.ReshapeOp)
    def reshape(self, machine: Any, op: tensor.ReshapeOp, args: PythonValues) -> PythonValues:
        source, shape = as_array(args[0]), as_array(args[1]).data
        if (poison := first_poison(shape)) is not None:
            raise Undefined(f"depends on poison ({poison.cause})")
        if prod(shape) != source.size or any(size < 0 for size in shape):
            raise Undefined("is given sizes that do not fit")
        return (source.with_shape(shape),)
