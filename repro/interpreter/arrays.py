"""Memrefs, tensors and vectors that know their bounds, and which elements were never written."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, TensorType, VectorType
from xdsl.interpreters.builtin import xtype_for_el_type
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr
from xdsl.ir import Attribute

from repro.interpreter.scalars import boxer, integers, is_scalar
from repro.interpreter.stops import UNINITIALISED, CannotRun, Poison, Undefined

MAX_ELEMENTS = 1 << 20


class Cells(TypedPtr[Any]):
    """One allocation. A list, not bytes as in xDSL, so that an element can be poison."""

    def __init__(self, items: list[Any], element_type: Attribute) -> None:
        self.items = items
        self.xtype = xtype_for_el_type(element_type, 64)
        self.is_freed = False
        self.is_constant = False

    def __getitem__(self, index: int) -> Any:
        self._check(index)
        return self.items[index]

    def __setitem__(self, index: int, value: Any) -> None:
        self._check(index)
        if self.is_constant:
            raise Undefined("writes to a constant")
        self.items[index] = value

    def _check(self, index: int) -> None:
        if self.is_freed:
            raise Undefined("uses memory that was freed")
        if not 0 <= index < len(self.items):
            raise Undefined("is out of bounds")

    def get_iter(self) -> Iterator[Any]:
        return iter(self.items)

    def copy(self) -> Self:
        return type(self)(self.items.copy(), self.xtype)


class Array(ShapedArray[Any]):
    """A strided view of an allocation. A project's interpreter functions see a `ShapedArray`."""

    def __init__(
        self,
        cells: TypedPtr[Any],
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
        start: int = 0,
    ) -> None:
        super().__init__(cells, list(shape))
        self.strides = row_major(shape) if strides is None else list(strides)
        self.start = start

    def offset(self, index: Sequence[int]) -> int:
        position = self.start
        for at, size, stride in zip(index, self.shape, self.strides, strict=True):
            if not 0 <= at < size:
                raise Undefined("is out of bounds")
            position += at * stride
        return position

    def positions(self) -> list[int]:
        """Where each element is in the allocation, in row-major order."""
        positions = [self.start]
        for size, stride in zip(self.shape, self.strides, strict=True):
            positions = [outer + at * stride for outer in positions for at in range(size)]
        return positions

    @property
    def data(self) -> list[Any]:
        return list(map(self.data_ptr.__getitem__, self.positions()))

    def fill(self, elements: Sequence[Any]) -> None:
        cells = self.data_ptr
        for position, element in zip(self.positions(), elements, strict=True):
            cells[position] = element

    def copy(self) -> Self:
        return self.with_shape(self.shape)

    def with_shape(self, new_shape: Sequence[int]) -> Self:
        return type(self)(Cells(self.data, self.element_type), new_shape)

    def read(self, index: Sequence[int]) -> Any:
        """The element at `index` as the interpreter's value. `load` gives the bare number."""
        return self._box(self.data_ptr[self.offset(index)])

    @cached_property
    def _box(self) -> Callable[[Any], Any]:
        return boxer(self.element_type)


def row_major(shape: Sequence[int]) -> list[int]:
    """The strides of a contiguous array of this shape."""
    return list(accumulate(reversed(shape), mul, initial=1))[-2::-1] if shape else []


def is_array(type: Attribute) -> bool:
    """Whether `type` is a memref, tensor or vector type that `Array` can hold."""
    if isinstance(type, MemRefType):
        try:
            if type.get_strides() is None:
                return False
        except NotImplementedError:
            return False
    elif isinstance(type, VectorType):
        if type.get_num_scalable_dims():
            return False
    elif not isinstance(type, TensorType):
        return False
    return is_scalar(type.element_type)


def as_array(value: Any) -> Array:
    """`value` as an `Array`; it may be xDSL's own `ShapedArray`. Poison raises `Undefined`."""
    if isinstance(value, Array):
        return value
    if isinstance(value, Poison):
        return value.value
    return Array(value.data_ptr, value.shape)


def allocate(type: Any, shape: Sequence[int], elements: Sequence[Any] | None = None) -> Array:
    """A new array with the layout of `type`. What the layout leaves open is row-major."""
    if not is_array(type):
        raise CannotRun(f"has the type {type}")
    if any(size < 0 for size in shape):
        raise Undefined("is given a negative size")
    strides, start = row_major(shape), 0
    if isinstance(type, MemRefType):
        stated, extent = type.get_strides() or (), 1
        for axis in reversed(range(len(shape))):
            strides[axis] = extent if (stride := stated[axis]) is None else stride
            extent = max(extent, strides[axis] * shape[axis])
        start = type.get_offset() or 0
        if any(stride < 0 for stride in strides):
            raise CannotRun(f"has the type {type}")
    last = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    count = last + 1 if all(shape) else 0
    if max(count, prod(filter(None, shape))) > MAX_ELEMENTS:
        raise CannotRun(f"needs more than {MAX_ELEMENTS:,} elements")
    array = Array(Cells([UNINITIALISED] * count, type.element_type), shape, strides, start)
    if elements is not None:
        array.fill(elements)
    return array


def with_dynamic(static: Sequence[int], dynamic: Iterator[Any]) -> list[int]:
    """The sizes `static`, with each `?` replaced by the next value of `dynamic`."""
    return [integers([next(dynamic)])[0] if size == DYNAMIC_INDEX else size for size in static]


def has_shape(type: Any, shape: Sequence[int]) -> bool:
    """Whether an array of `type`, whose sizes may be dynamic, can have this shape."""
    stated = type.get_shape()
    return len(stated) == len(shape) and all(
        wanted in (DYNAMIC_INDEX, size) for wanted, size in zip(stated, shape, strict=True)
    )


def offsets_sizes_strides(op: Any, dynamic: Sequence[Any]) -> list[list[int]]:
    """Those three lists of a subview or slice op. `dynamic` has the values for each `?`."""
    values = iter(dynamic)
    stated = (op.static_offsets, op.static_sizes, op.static_strides)
    return [with_dynamic(static.get_values(), values) for static in stated]


def slice_of(source: Array, op: Any, dynamic: Sequence[Any], type: Any) -> Array | Poison:
    """The view that a subview or a slice op names, less the unit dimensions that `type` drops."""
    offsets, sizes, steps = offsets_sizes_strides(op, dynamic)
    for offset, size, step, limit in zip(offsets, sizes, steps, source.shape, strict=True):
        ends = (offset, offset + (size - 1) * step)
        if size < 0 or (size and not all(0 <= end < limit for end in ends)):
            return Poison.of_misuse(f"{op.name} is out of bounds")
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
