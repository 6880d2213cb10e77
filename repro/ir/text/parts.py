"""An attribute as a graph of its parts, which may be shared and may nest without limit."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from immutabledict import immutabledict
from xdsl.ir import Attribute, Data, ParametrizedAttribute

from repro.compat.locations import LOCATION_CLASSES

_DEEPEST = 40
_LARGEST = 2000
_LARGEST_LOCATION = 64
_BYTES_PER_PART = 32
_HUGE = 1 << 60


def is_record(cls: type) -> bool:
    """A dataclass that is nothing but its fields, as an affine expression is."""
    params = getattr(cls, "__dataclass_params__", None)
    return params is not None and params.eq and params.frozen and not issubclass(cls, Attribute)


def parts_of(value: Any) -> Sequence[object]:
    if isinstance(value, Data):
        return (value.data,)
    if isinstance(value, ParametrizedAttribute):
        return value.parameters
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, dict | immutabledict):
        return [*value, *value.values()]
    if is_record(type(value)):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    return ()


def bottom_up(root: object, is_done: Callable[[int], bool]) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Each value in `root` once, with its parts and after them. `is_done` is asked about ids."""
    seen = {id(root)}
    stack = [(root, parts := parts_of(root), iter(parts))]
    while stack:
        for part in stack[-1][2]:
            if id(part) not in seen and not is_done(id(part)):
                seen.add(id(part))
                stack.append((part, parts := parts_of(part), iter(parts)))
                break
        else:
            yield stack.pop()[:2]


class _Extent(NamedTuple):
    size: int
    """How many parts it has when each is spelled out wherever it occurs."""
    own_size: int
    """The same, with each attribute in it as one part, since an alias can stand for that."""
    depth: int
    value: object
    """Kept, so that its id is not given to another."""


class Extents:
    def __init__(self) -> None:
        self._known: dict[int, _Extent] = {}

    def size(self, value: object) -> int:
        return self._of(value).size

    def own_size(self, value: object) -> int:
        return self._of(value).own_size

    def is_unwieldy(self, value: object) -> bool:
        """Too large to be repeated, or too deep for a parser's stack."""
        size, _, depth, _ = self._of(value)
        largest = _LARGEST_LOCATION if isinstance(value, LOCATION_CLASSES) else _LARGEST
        return size > largest or depth > _DEEPEST

    def _of(self, root: object) -> _Extent:
        known = self._known
        if id(root) not in known:
            for value, parts in bottom_up(root, known.__contains__):
                size, own_size, depth = 1, 1, 0
                for part in parts:
                    extent = known[id(part)]
                    size += extent.size
                    own_size += 1 if isinstance(part, Attribute) else extent.own_size
                    depth = max(depth, extent.depth)
                if isinstance(value, bytes):
                    size += len(value) // _BYTES_PER_PART
                known[id(value)] = _Extent(min(size, _HUGE), min(own_size, _HUGE), depth + 1, value)
        return known[id(root)]
