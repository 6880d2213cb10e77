"""`memref`, `tensor` and `vector`, and `affine`'s loads and stores.

xDSL's own functions check no bounds, fill new memory and empty tensors with zeros, and forget
stores to globals.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from math import prod
from operator import mul
from typing import Any

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    MemRefType,
    TensorType,
    UnitAttr,
    VectorType,
)
from xdsl.interpreter import PythonValues

from repro.interpreter.arrays import (
    MAX_ELEMENTS,
    Array,
    Cells,
    allocate,
    as_array,
    has_layout,
    has_shape,
    row_major,
    splat,
    stated_layout,
    with_dynamic,
)
from repro.interpreter.dialects.affine import place
from repro.interpreter.dialects.arith import ATOMIC_KINDS, combine, dense_array, note_regrouping
from repro.interpreter.machine import Machine, runs
from repro.interpreter.values import (
    CannotRun,
    Poison,
    Undefined,
    box_index,
    boxer,
    first_poison,
    integers,
    number_in,
    unbox,
)

_PURE_IN_MEMREF = """assume_alignment cast collapse_shape expand_shape extract_strided_metadata
    memory_space_cast rank reinterpret_cast subview"""
_PURE_IN_TENSOR = "cast empty extract extract_slice insert insert_slice reshape splat"
PURE_OPS = {f"memref.{name}" for name in _PURE_IN_MEMREF.split()}
PURE_OPS |= {f"tensor.{name}" for name in _PURE_IN_TENSOR.split()}
PURE_OPS |= {"vector.extract", "vector.insert"}


@runs("memref.dim", "tensor.dim")
def _dim(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    """A missing axis is undefined, not poison: MLIR hoists this op only if the axis must exist."""
    axis = number_in(args[1])
    if isinstance(args[0], Poison):
        return args[:1]
    if not 0 <= axis < len(args[0].shape):
        raise Undefined("asks for a dimension that does not exist")
    return (box_index(args[0].shape[axis]),)


@runs("memref.cast", "tensor.cast")
def _cast(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    type, array = op.dest.type, as_array(args[0])
    if isinstance(type, MemRefType | TensorType) and not has_shape(type, array.shape):
        raise Undefined("is given another shape")
    if isinstance(type, MemRefType) and not has_layout(type, array):
        raise Undefined("is given another layout")
    return args


@runs("memref.alloc", "memref.alloca")
def _alloc(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    if op.symbol_operands:
        raise CannotRun("has symbol operands")
    array = allocate(op.memref.type, with_dynamic(op.memref.type.get_shape(), iter(args)))
    machine.hold(array, len(array.data_ptr.items) // 16)
    if op.name == "memref.alloca":
        array.data_ptr.is_on_heap = False
        machine.stack_memory[id(array.data_ptr)] = array.data_ptr
    return (array,)


@runs("memref.alloca_scope")
def _alloca_scope(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    with machine.allocation_scope():
        return machine.run_ssacfg_region(op.scope, ())


@runs("memref.dealloc")
def _dealloc(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    if isinstance(cells := as_array(args[0]).data_ptr, Cells):
        if cells.is_freed:
            raise Undefined("frees memory twice")
        if not cells.is_on_heap:
            raise Undefined("frees memory that is not from memref.alloc")
        cells.is_freed, cells.items = True, []
    return ()


def _initial_memory(machine: Machine, definition: Any) -> Array:
    initial, type = definition.initial_value, definition.type
    if isinstance(initial, DenseIntOrFPElementsAttr):
        array = dense_array(machine, initial, type)
    elif isinstance(initial, UnitAttr):
        array = allocate(type, type.get_shape())
        machine.spend(len(array.data_ptr.items) // 16)
    else:
        raise CannotRun(f"names @{definition.sym_name.data}, whose contents are not known")
    machine.hold(array)
    array.data_ptr.is_on_heap = False
    array.data_ptr.is_constant = definition.constant is not None
    return array


@runs("memref.get_global")
def _get_global(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    if (name := op.name_.string_value()) not in machine.globals:
        machine.globals[name] = _initial_memory(machine, machine.get_op_for_symbol(op.name_))
    return (machine.globals[name],)


@runs("memref.load", "affine.load", "tensor.extract")
def _load(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (as_array(args[0]).read(place(op, args[1:])),)


@runs("memref.store", "affine.store")
def _store(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    as_array(args[1]).store(place(op, args[2:]), unbox(args[0]))
    return ()


@runs("memref.atomic_rmw")
def _atomic_rmw(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    array, index, type = as_array(args[1]), integers(args[2:]), op.results[0].type
    update = partial(combine, ATOMIC_KINDS[op.kind.value.data], type, new=unbox(args[0]))
    return (boxer(type)(array.update_atomically(index, update)),)


@runs("memref.copy")
def _copy(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    source, target = map(as_array, args)
    if source.shape != target.shape:
        raise Undefined("has operands of different shapes")
    machine.spend(source.size)
    if source.data_ptr is target.data_ptr:
        read, written = source.positions(), target.positions()
        machine.is_erratic |= read != written and not set(read).isdisjoint(written)
    target.fill(source.data)
    return ()


@runs("memref.rank")
def _rank(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (box_index(len(as_array(args[0]).shape)),)


@runs("memref.assume_alignment", "memref.memory_space_cast")
def _same_memory(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return args[: len(op.results)]


def _offsets_sizes_strides(op: Any, dynamic: Sequence[Any]) -> list[list[int]]:
    """Those three lists of a subview or slice op. `dynamic` has the values for each `?`."""
    values = iter(dynamic)
    stated = (op.static_offsets, op.static_sizes, op.static_strides)
    return [with_dynamic(static.get_values(), values) for static in stated]


def _slice_of(source: Array, op: Any, dynamic: Sequence[Any], type: Any) -> Array:
    """The view that a subview or a slice op names, less the unit dimensions that `type` drops."""
    offsets, sizes, steps = _offsets_sizes_strides(op, dynamic)
    for offset, size, step, limit in zip(offsets, sizes, steps, source.shape, strict=True):
        ends = (offset, offset + (size - 1) * step)
        if size < 0 or (size and not all(0 <= end < limit for end in ends)):
            raise Undefined("is out of bounds")
    kept: list[int] = []
    wanted = type.get_shape()
    for axis, size in enumerate(op.static_sizes.get_values()):
        if len(kept) < len(wanted) and (size != 1 or wanted[len(kept)] == 1):
            kept.append(axis)
    if len(wanted) == len(sizes):
        kept = list(range(len(sizes)))
    return Array(
        source.data_ptr,
        [sizes[axis] for axis in kept],
        [source.strides[axis] * steps[axis] for axis in kept],
        source.start + sum(map(mul, offsets, source.strides)),
    )


@runs("memref.subview")
def _subview(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (_slice_of(as_array(args[0]), op, args[1:], op.result.type),)


@runs("memref.reinterpret_cast")
def _reinterpret_cast(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    (start,), sizes, strides = _offsets_sizes_strides(op, args[1:])
    if any(size < 0 for size in sizes):
        raise Undefined("is given a negative size")
    if prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise CannotRun(f"makes a view of more than {MAX_ELEMENTS:,} elements")
    return (Array(as_array(args[0]).data_ptr, sizes, strides, start),)


def _strides_seen(machine: Machine, array: Array, type: Any) -> list[int]:
    """The strides that `memref.extract_strided_metadata` gives for `array`.

    No address depends on the stride of a unit dimension, or on any stride of an empty memref, and
    MLIR's ops and folders do not agree on them. So those vary under noise, unless `type` has them.
    """
    strides, stated = list(array.strides), stated_layout(type)
    for axis, size in enumerate(array.shape):
        if size == 1 or not array.size:
            known = stated[1 + axis] if stated else None
            choices = (strides[axis], strides[axis] + 1) if known is None else (known,)
            strides[axis] = machine.any_order(choices)[0]
    return strides


@runs("memref.extract_strided_metadata")
def _strided_metadata(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    array = as_array(args[0])
    numbers = (array.start, *array.shape, *_strides_seen(machine, array, op.source.type))
    return (Array(array.data_ptr, ()), *map(box_index, numbers))


def _groups(op: Any) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


@runs("memref.collapse_shape")
def _collapse_shape(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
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


@runs("memref.expand_shape")
def _expand_shape(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    source = as_array(args[0])
    sizes = with_dynamic(op.static_output_shape.get_values(), iter(args[1:]))
    strides = [] if source.shape else [1] * len(sizes)
    for group, size, stride in zip(_groups(op), source.shape, source.strides, strict=True):
        parts = [sizes[axis] for axis in group]
        if prod(parts) != size or min(parts) < 0:
            raise Undefined("is given sizes that do not fit")
        strides += [stride * inner for inner in row_major(parts)]
    return (Array(source.data_ptr, sizes, strides, source.start),)


@runs("tensor.empty")
def _empty(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    type: Any = op.tensor.type
    return (allocate(type, with_dynamic(type.get_shape(), iter(args))),)


@runs("tensor.from_elements")
def _from_elements(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    type = op.result.type
    return (allocate(type, type.get_shape(), list(map(unbox, args))),)


@runs("tensor.splat")
def _splat(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    shape = with_dynamic(op.result.type.get_shape(), iter(args[1:]))
    return (splat(op.result.type, shape, unbox(args[0])),)


@runs("tensor.insert")
def _insert(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    result = as_array(args[1]).copy()
    result.store(integers(args[2:]), unbox(args[0]))
    return (result,)


@runs("tensor.extract_slice")
def _extract_slice(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (_slice_of(as_array(args[0]), op, args[1:], op.result.type).copy(),)


@runs("tensor.insert_slice")
def _insert_slice(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    source, result = as_array(args[0]), as_array(args[1]).copy()
    part = _slice_of(result, op, args[2:], op.source.type)
    if part.shape != source.shape:
        raise Undefined("has operands of different shapes")
    part.fill(source.data)
    return (result,)


@runs("tensor.reshape")
def _reshape(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    source, shape = as_array(args[0]), as_array(args[1]).data
    if (poison := first_poison(shape)) is not None:
        raise Undefined(f"depends on poison ({poison.cause})")
    if prod(shape) != source.size or any(size < 0 for size in shape):
        raise Undefined("is given sizes that do not fit")
    return (source.with_shape(shape),)


def _window(memory: Any, index: Sequence[int], shape: Sequence[int]) -> Array:
    """The view of `memory` that a vector of this shape covers, starting at `index`."""
    array = as_array(memory)
    outer = len(array.shape) - len(shape)
    ends = zip(index[outer:], shape, array.shape[outer:], strict=True)
    start = array.offset(index)
    if any(at + size > limit for at, size, limit in ends):
        raise CannotRun("reaches past the end of a row, which each target treats in its own way")
    return Array(array.data_ptr, shape, array.strides[outer:], start)


@runs("vector.load", "affine.vector_load")
def _load_vector(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    return (_window(args[0], place(op, args[1:]), op.results[0].type.get_shape()).copy(),)


@runs("vector.store", "affine.vector_store")
def _store_vector(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    index, stored = place(op, args[2:]), as_array(args[0])
    machine.spend(stored.size // 8)
    _window(args[1], index, stored.shape).fill(stored.data)
    return ()


@runs("vector.broadcast")
def _broadcast(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    type = op.vector.type
    shape = type.get_shape()
    if not isinstance(op.source.type, VectorType):
        return (splat(type, shape, unbox(args[0])),)
    source = as_array(args[0])
    axes = zip(source.strides, source.shape, strict=True)
    strides = [0 if size == 1 else stride for stride, size in axes]
    strides = [0] * (len(shape) - len(strides)) + strides
    return (Array(source.data_ptr, shape, strides, source.start).copy(),)


def _part(array: Array, op: Any, dynamic: PythonValues) -> Array:
    """The view of `array` at the position that an extract or insert op names."""
    position = with_dynamic(op.static_position.get_values(), iter(dynamic))
    if not all(0 <= at < size for at, size in zip(position, array.shape, strict=False)):
        raise Undefined("is out of bounds")
    rank = len(position)
    start = array.offset([*position, *[0] * (len(array.shape) - rank)])
    return Array(array.data_ptr, array.shape[rank:], array.strides[rank:], start)


@runs("vector.extract")
def _extract_part(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    part = _part(as_array(args[0]), op, args[1:])
    if isinstance(op.result.type, VectorType):
        return (part,)
    return (part.read(()),)


@runs("vector.insert")
def _insert_part(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    result = as_array(args[1]).copy()
    part = _part(result, op, args[2:])
    is_vector = isinstance(op.source.type, VectorType)
    part.fill(as_array(args[0]).data if is_vector else [unbox(args[0])])
    return (result,)


@runs("vector.reduction")
def _reduction(machine: Machine, op: Any, args: PythonValues) -> PythonValues:
    type = op.results[0].type
    machine.spend(args[0].size // 4)
    terms = [machine.blur(term, type) for term in (*map(unbox, args[1:]), *args[0].data)]
    note_regrouping(machine, op.kind.data.value, type, terms)
    return (boxer(type)(reduce(partial(combine, op.kind.data.value, type), terms)),)
