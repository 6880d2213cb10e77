"""`memref`. xDSL's own functions check no bounds, zero new memory and forget stores to globals."""

from math import prod
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, UnitAttr
from xdsl.interpreter import (
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)

from repro.interpreter.arrays import (
    MAX_ELEMENTS,
    Array,
    Cells,
    allocate,
    as_array,
    has_shape,
    offsets_sizes_strides,
    row_major,
    slice_of,
    with_dynamic,
)
from repro.interpreter.dialects.arith import ATOMIC_KINDS, combine, dense_array
from repro.interpreter.scalars import box_index, boxer, integers, unbox
from repro.interpreter.stops import CannotRun, Poison, Undefined


def dimension(args: PythonValues) -> PythonValues:
    shape, axis = as_array(args[0]).shape, args[1].value.data
    if not 0 <= axis < len(shape):
        raise Undefined("asks for a dimension that does not exist")
    return (box_index(shape[axis]),)


def _groups(op: Any) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


def _initial_memory(machine: Any, definition: Any) -> Array:
    initial, type = definition.initial_value, definition.type
    if isinstance(initial, DenseIntOrFPElementsAttr):
        array = dense_array(machine, initial, type)
    elif isinstance(initial, UnitAttr):
        array = allocate(type, type.get_shape())
    else:
        raise CannotRun(f"names @{definition.sym_name.data}, whose contents are not known")
    assert isinstance(array.data_ptr, Cells)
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
        machine.stack_memory.append(array.data_ptr)
        return (array,)

    def _allocate(self, machine: Any, op: Any, args: PythonValues) -> Array:
        if op.symbol_operands:
            raise CannotRun("has symbol operands")
        array = allocate(op.memref.type, with_dynamic(op.memref.type.get_shape(), iter(args)))
        machine.spend(array.size // 16)
        return array

    @impl(memref.AllocaScopeOp)
    def alloca_scope(self, machine: Any, op: memref.AllocaScopeOp, args: Any) -> Any:
        with machine.allocation_scope():
            return machine.run_ssacfg_region(op.scope, ())

    @impl_terminator(memref.AllocaScopeReturnOp)
    def alloca_scope_return(self, machine: Any, op: memref.AllocaScopeReturnOp, args: Any) -> Any:
        return ReturnedValues(args), ()

    @impl(memref.DeallocOp)
    def dealloc(self, machine: Any, op: memref.DeallocOp, args: PythonValues) -> PythonValues:
        if isinstance(cells := as_array(args[0]).data_ptr, Cells):
            if cells.is_freed:
                raise Undefined("frees memory twice")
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

    @impl(memref.DimOp)
    def dim(self, machine: Any, op: memref.DimOp, args: PythonValues) -> PythonValues:
        return dimension(args)

    @impl(memref.RankOp)
    def rank(self, machine: Any, op: memref.RankOp, args: PythonValues) -> PythonValues:
        return (box_index(len(as_array(args[0]).shape)),)

    @impl(memref.CastOp)
    def cast(self, machine: Any, op: memref.CastOp, args: PythonValues) -> PythonValues:
        type = op.dest.type
        if isinstance(type, MemRefType) and not has_shape(as_array(args[0]), type):
            return (Poison.of_misuse("memref.cast is given another shape"),)
        return args

    @impl(memref.MemorySpaceCastOp)
    def memory_space_cast(self, machine: Any, op: memref.MemorySpaceCastOp, args: Any) -> Any:
        return args

    @impl(memref.AssumeAlignmentOp)
    def assume_alignment(self, machine: Any, op: memref.AssumeAlignmentOp, args: Any) -> Any:
        return args[: len(op.results)]

    @impl(memref.SubviewOp)
    def subview(self, machine: Any, op: memref.SubviewOp, args: PythonValues) -> PythonValues:
        return (slice_of(as_array(args[0]), op, args[1:], op.result.type),)

    @impl(memref.ReinterpretCastOp)
    def reinterpret_cast(self, machine: Any, op: memref.ReinterpretCastOp, args: Any) -> Any:
        (start,), sizes, strides = offsets_sizes_strides(op, args[1:])
        if any(size < 0 for size in sizes):
            return (Poison.of_misuse("memref.reinterpret_cast is given a negative size"),)
        if prod(filter(None, sizes)) > MAX_ELEMENTS:
            raise CannotRun(f"makes a view of more than {MAX_ELEMENTS:,} elements")
        return (Array(as_array(args[0]).data_ptr, sizes, strides, start),)

    @impl(memref.ExtractStridedMetaDataOp)
    def strided_metadata(self, machine: Any, op: memref.ExtractStridedMetaDataOp, args: Any) -> Any:
        array = as_array(args[0])
        numbers = (array.start, *array.shape, *array.strides)
        return (Array(array.data_ptr, ()), *map(box_index, numbers))

    @impl(memref.CollapseShapeOp)
    def collapse_shape(self, machine: Any, op: memref.CollapseShapeOp, args: Any) -> PythonValues:
        source, sizes, strides = as_array(args[0]), [], []
        for group in _groups(op):
            sizes.append(prod(source.shape[axis] for axis in group))
            moving = [axis for axis in group if source.shape[axis] != 1] or group
            strides.append(source.strides[moving[-1]])
        collapsed = Array(source.data_ptr, sizes, strides, source.start)
        if collapsed.positions() != source.positions():
            return (
                Poison.of_misuse("memref.collapse_shape joins dimensions that are not contiguous"),
            )
        return (collapsed,)

    @impl(memref.ExpandShapeOp)
    def expand_shape(self, machine: Any, op: memref.ExpandShapeOp, args: Any) -> PythonValues:
        source = as_array(args[0])
        sizes = with_dynamic(op.static_output_shape.get_values(), iter(args[1:]))
        strides = [] if source.shape else [1] * len(sizes)
        for group, size, stride in zip(_groups(op), source.shape, source.strides, strict=True):
            parts = [sizes[axis] for axis in group]
            if prod(parts) != size or min(parts) < 0:
                return (Poison.of_misuse("memref.expand_shape is given sizes that do not fit"),)
            strides += [stride * inner for inner in row_major(parts)]
        return (Array(source.data_ptr, sizes, strides, source.start),)
