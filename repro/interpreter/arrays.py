"""Memrefs, tensors and vectors that notice bad accesses, races and elements never written."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property
from itertools import accumulate, count
from math import prod
from operator import mul
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IndexType,
    MemRefType,
    NoneAttr,
    TensorType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute

from repro.compat.interpreter import with_base
from repro.interpreter.values import (
    CannotRun,
    Poison,
    Undefined,
    boxer,
    element_type,
    is_scalar,
    number_in,
)

MAX_ELEMENTS = 1 << 20
MAX_WATCHED = 100_000
"""A loop is watched on only the first so many elements that it touches, to bound our memory."""

_READ, _WRITE, _ATOMIC = 1, 2, 4
_UNINITIALISED = Poison("uninitialised memory")
_allocation_numbers = count(1)


class ParallelLoop:
    """Finds races in one run of a parallel loop. Set `iteration` before each iteration begins."""

    def __init__(self) -> None:
        self.iteration: object = ()
        self.has_race = False
        self._touched: dict[tuple[int, int], tuple[object, int]] = {}
        """The iteration that touched each element, or None if several did, and how, as bits."""

    def note(self, element: tuple[int, int], access: int) -> None:
        """`element` is the number of an allocation, and a position in it."""
        if len(self._touched) == MAX_WATCHED and element not in self._touched:
            return
        owner, accesses = self._touched.get(element, (self.iteration, 0))
        accesses |= access
        if owner != self.iteration:
            # Iterations may share an element only if all just read it, or all update it atomically.
            owner = None
            self.has_race |= accesses not in (_READ, _ATOMIC)
        self._touched[element] = owner, accesses


running_loops: ContextVar[tuple[ParallelLoop, ...]] = ContextVar("parallel loops", default=())
_is_atomic = ContextVar("is atomic", default=False)


class Cells:
    """One allocation. A list, not bytes as in xDSL, so that an element can be poison."""

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        # A project's interpreter functions expect xDSL's class, which is slow to import.
        return object.__new__(with_base(cls, "xdsl.interpreters.utils.ptr", "TypedPtr"))

    def __init__(self, items: list[Any], type: Attribute) -> None:
        self.items = items
        self.xtype = i64 if isinstance(type, IndexType) else type
        self.is_freed = False
        self.is_constant = False
        self.is_on_heap = True
        self._number = next(_allocation_numbers)

    def __getitem__(self, index: int) -> Any:
        self._check(index, _READ)
        return self.items[index]

    def __setitem__(self, index: int, value: Any) -> None:
        self._check(index, _WRITE)
        if self.is_constant:
            raise Undefined("writes to a constant")
        self.items[index] = value

    def _check(self, index: int, access: int) -> None:
        if self.is_freed:
            raise Undefined("uses memory that was freed")
        if not 0 <= index < len(self.items):
            raise Undefined("is out of bounds")
        for loop in running_loops.get():
            loop.note((self._number, index), _ATOMIC if _is_atomic.get() else access)

    def __repr__(self) -> str:
        return f"Cells({self.items})"

    def get_iter(self) -> Iterator[Any]:
        return iter(self.items)

    def copy(self) -> "Cells":
        return Cells(self.items.copy(), self.xtype)


class Array:
    """A strided view of an allocation. A project's interpreter functions see a `ShapedArray`."""

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        return object.__new__(with_base(cls, "xdsl.interpreters.shaped_array", "ShapedArray"))

    def __init__(
        self, cells: Any, shape: Sequence[int], strides: Sequence[int] | None = None, start: int = 0
    ) -> None:
        self._data, self.shape = cells, list(shape)
        self.strides = row_major(shape) if strides is None else list(strides)
        self.start = start

    @property
    def data_ptr(self) -> Any:
        """Our `Cells`, or xDSL's `TypedPtr` if a project's function made the array."""
        return self._data

    @property
    def size(self) -> int:
        return prod(self.shape)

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

    def copy(self) -> "Array":
        return self.with_shape(self.shape)

    def with_shape(self, new_shape: Sequence[int]) -> "Array":
        return Array(Cells(self.data, self._data.xtype), new_shape)

    def load(self, index: Sequence[int]) -> Any:
        return self._data[self.offset(index)]

    def store(self, index: Sequence[int], number: Any) -> None:
        self._data[self.offset(index)] = number

    def update_atomically(self, index: Sequence[int], function: Callable[[Any], Any]) -> Any:
        """Replace the number at `index` by `function` of it, and return the old one."""
        token = _is_atomic.set(True)
        try:
            self.store(index, function(old := self.load(index)))
        finally:
            _is_atomic.reset(token)
        return old

    def read(self, index: Sequence[int]) -> Any:
        """The element at `index` as the interpreter's value. `load` gives the bare number."""
        return self._box(self._data[self.offset(index)])

    @cached_property
    def _box(self) -> Callable[[Any], Any]:
        return boxer(self._data.xtype)


def row_major(shape: Sequence[int]) -> list[int]:
    """The strides of a contiguous array of this shape."""
    return list(accumulate(reversed(shape), mul, initial=1))[-2::-1] if shape else []


def stated_layout(type: Any) -> list[int | None] | None:
    """The offset and then the strides that a memref type states. Each is None if it is dynamic.

    None if the type's layout is not strided, as an affine map is not.
    """
    if isinstance(layout := type.layout, NoneAttr):
        shape = type.get_shape()
        inner = (shape[axis + 1 :] for axis in range(len(shape)))
        return [0, *(None if DYNAMIC_INDEX in sizes else prod(sizes) for sizes in inner)]
    try:
        strides = layout.get_strides()
    except NotImplementedError:
        return None
    # In older releases, a project's own layout need not have an offset.
    offset = layout.get_offset() if hasattr(layout, "get_offset") else None
    return None if strides is None else [offset, *strides]


def has_layout(type: Any, array: Array) -> bool:
    """Whether code that believes the offset and strides of `type` finds the array's elements."""
    if (stated := stated_layout(type)) is None or not array.size:
        return True
    # Code for the identity layout may work out even a dynamic stride from the sizes.
    strides = row_major(array.shape) if isinstance(type.layout, NoneAttr) else stated[1:]
    axes = zip(array.shape, strides, array.strides, strict=True)
    return stated[0] in (None, array.start) and all(
        size == 1 or wanted in (None, stride) for size, wanted, stride in axes
    )


def is_array(type: Attribute) -> bool:
    """Whether `type` is a memref, tensor or vector type that `Array` can hold."""
    is_strided = isinstance(type, MemRefType) and stated_layout(type) is not None
    is_fixed_vector = isinstance(type, VectorType) and not type.get_num_scalable_dims()
    is_known = is_strided or is_fixed_vector or isinstance(type, TensorType)
    return is_known and is_scalar(element_type(type))


def is_shaped(value: Any) -> bool:
    """Whether `value` is an `Array`, or xDSL's own `ShapedArray`."""
    return hasattr(value, "data_ptr")


def as_array(value: Any) -> Array:
    """`value` as an `Array`; it may be xDSL's own `ShapedArray`. Poison raises `Undefined`."""
    if isinstance(value, Array):
        return value
    if isinstance(value, Poison):
        return value.value
    return Array(value.data_ptr, value.shape)


def allocate(
    type: Any,
    shape: Sequence[int],
    elements: Sequence[Any] | None = None,
    layout: Sequence[int] | None = None,
) -> Array:
    """A new array of `type`. `layout` is its offset and then its strides.

    By default, what the type's layout leaves open is row-major.
    """
    if not is_array(type):
        raise CannotRun(f"has the type {type}")
    if any(size < 0 for size in shape):
        raise Undefined("is given a negative size")
    start, *strides = layout or _densest_layout(type, shape)
    if any(number < 0 for number in (start, *strides)):
        raise CannotRun(f"has the type {type}")
    last = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    length = last + 1 if all(shape) else 0
    if max(length, prod(filter(None, shape))) > MAX_ELEMENTS:
        raise CannotRun(f"needs more than {MAX_ELEMENTS:,} elements")
    items = [_UNINITIALISED] * length
    array = Array(Cells(items, type.element_type), shape, strides, start)
    if elements is not None:
        # A global is allocated when it is first used, which may be in a parallel loop. There,
        # `fill` would count as a write, and so as a race with the iterations that read the global.
        for position, element in zip(array.positions(), elements, strict=True):
            items[position] = element
    return array


def _densest_layout(type: Any, shape: Sequence[int]) -> list[int]:
    if not isinstance(type, MemRefType) or isinstance(type.layout, NoneAttr):
        return [0, *row_major(shape)]
    stated, strides, extent = stated_layout(type), [], 1
    assert stated is not None
    for size, stride in zip(reversed(shape), reversed(stated[1:]), strict=True):
        strides.append(extent if stride is None else stride)
        extent = max(extent, strides[-1] * size)
    return [stated[0] or 0, *reversed(strides)]


def splat(type: Any, shape: Sequence[int], number: Any) -> Array:
    """A new tensor or vector in which every element is `number`."""
    array = allocate(type, shape)
    array.data_ptr.items[:] = [number] * array.size
    return array


def poison_of(type: Any, poison: Poison) -> Array | Poison:
    """A poison vector, or tensor of known shape, is one in which every element is poison."""
    if isinstance(type, VectorType | TensorType) and is_array(type) and type.has_static_shape():
        return splat(type, type.get_shape(), poison)
    return poison


def with_dynamic(static: Sequence[int], dynamic: Iterator[Any]) -> list[int]:
    """The sizes `static`, with each `?` replaced by the next value of `dynamic`."""
    return [number_in(next(dynamic)) if size == DYNAMIC_INDEX else size for size in static]


def has_shape(type: Any, shape: Sequence[int]) -> bool:
    """Whether an array of `type`, whose sizes may be dynamic, can have this shape."""
    stated = type.get_shape()
    return len(stated) == len(shape) and all(
        wanted in (DYNAMIC_INDEX, size) for wanted, size in zip(stated, shape, strict=True)
    )
