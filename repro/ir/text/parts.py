"""An attribute as a graph of its parts, which may be shared and may nest without limit.

This module measures such graphs, and compares them exactly, without running out of stack.
"""

import dataclasses
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, cast

from immutabledict import immutabledict
from xdsl.dialects.builtin import FileLineColLoc, IntegerAttr, IntegerType, UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute

from repro.compat.links import LOCATION_CLASSES
from repro.system.fields import Frozen

MOST_DECIMAL_BITS = 2000
"""Python may be set to refuse a decimal number of over 640 digits."""

_DEEPEST = 40
_LARGEST = 2000
_LARGEST_LOCATION = 64
_BYTES_PER_PART = 32
_HUGE = 1 << 60
_OWN_KEYS = (int, str, frozenset)
"""A value of one of these classes is its own fingerprint."""
_MOST_HASHED_BYTES = 4096


def is_record(cls: type) -> bool:
    """Whether `cls` is a frozen dataclass that is only its fields, like an affine expression."""
    params = getattr(cls, "__dataclass_params__", None)
    return params is not None and params.eq and params.frozen and not issubclass(cls, Attribute)


def parts_of(value: Any) -> Sequence[object]:
    """The values directly inside an attribute, a container or a record."""
    # `isinstance` would walk all the subclasses of these abstract classes to say no.
    bases = type(value).__mro__
    if Data in bases:
        return (value.data,)
    if ParametrizedAttribute in bases:
        return cast(ParametrizedAttribute, value).parameters
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, dict | immutabledict):
        return [*value, *value.values()]
    if is_record(type(value)):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    return ()


def bottom_up(root: object, is_done: Callable[[int], bool]) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Yield each value in `root` once, with its parts, after those parts have been yielded.

    A part is skipped if `is_done` is true of its id.
    """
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
    """Keeps the value alive, so that Python does not reuse its id."""


class Extents:
    """Measures how large and how deep attributes are, each only once."""

    def __init__(self) -> None:
        self._known: dict[int, _Extent] = {}

    def is_unwieldy(self, value: object) -> bool:
        """Whether `value` needs an alias: it is too large to repeat, or too deep to parse."""
        size, _, depth, _ = self.of(value)
        largest = _LARGEST_LOCATION if isinstance(value, LOCATION_CLASSES) else _LARGEST
        return size > largest or depth > _DEEPEST

    def of(self, root: object) -> _Extent:
        known = self._known
        if id(root) not in known:
            for value, parts in bottom_up(root, known.__contains__):
                size, own_size, depth = 1, 1, 0
                for part in parts:
                    extent = known[id(part)]
                    size += extent.size
                    own_size += 1 if Attribute in type(part).__mro__ else extent.own_size
                    depth = max(depth, extent.depth)
                if isinstance(value, bytes):
                    size += len(value) // _BYTES_PER_PART
                known[id(value)] = _Extent(min(size, _HUGE), min(own_size, _HUGE), depth + 1, value)
        return known[id(root)]


class _LongBytes(Frozen):
    """Bytes that are hashed by a sample, as hashing a model's weights would be slow."""

    data: bytes

    def __hash__(self) -> int:
        return hash(self.data[:: len(self.data) // _MOST_HASHED_BYTES | 1][:_MOST_HASHED_BYTES])


class Fingerprints(dict[type, Callable[[Any], Hashable]]):
    """Gives values keys that are equal only if the values are exactly the same.

    `==` will not do: it takes `True` for `1`, and ignores the order of a dictionary. A value with
    parts gets a token for its key, so the key is small however deep or shared those parts are. As a
    dictionary, this maps each class that it has met to the function that makes its keys.
    """

    def __init__(self) -> None:
        self._tokens: dict[Hashable, object] = {}
        self._by_id: dict[int, object] = {}
        self._kept: list[object] = []
        """Keeps the values alive, so that Python does not reuse their ids."""

    def of(self, value: object) -> Hashable:
        """The key of a value of any depth."""
        try:
            return self._of(value)
        except RecursionError:
            for part, _ in bottom_up(value, self._by_id.__contains__):
                self._of(part)
            return self._of(value)

    def attribute_classes(self) -> list[type[Attribute]]:
        return [cls for cls in self if issubclass(cls, Attribute)]

    def __missing__(self, cls: type) -> Callable[[Any], Hashable]:
        method = self[cls] = self._method_for(cls)
        return method

    def _of(self, value: object) -> Hashable:
        return self[value.__class__](value)

    def _token(self, value: object, key: Hashable) -> object:
        token = self._by_id[id(value)] = self._tokens.setdefault(key, object())
        self._kept.append(value)
        return token

    def _method_for(self, cls: type) -> Callable[[Any], Hashable]:
        of, known, token = self._of, self._by_id.get, self._token
        if cls is IntegerType:
            return lambda value: (cls, value.width.data, id(value.signedness.data))
        if cls is IntegerAttr:
            return lambda value: (id(cls), of(value.value.data), of(value.type))
        if cls is FileLineColLoc:
            return lambda at: (cls, of(at.filename.data), of(at.line.data), of(at.column.data))
        if issubclass(cls, UnregisteredAttr):
            # Each context makes its own class for the same name.
            return lambda value: (UnregisteredAttr, *map(of, value.parameters))
        if issubclass(cls, ParametrizedAttribute):
            names = [name for name, _ in cls.get_irdl_definition().parameters]
            if not names:
                return lambda value: cls
            return lambda value: (
                known(id(value)) or token(value, (cls, *[of(getattr(value, n)) for n in names]))
            )
        if issubclass(cls, Data):
            return lambda value: (
                (cls, data)
                if (data := value.data).__class__ in _OWN_KEYS
                else known(id(value)) or token(value, (cls, of(data)))
            )
        if cls in _OWN_KEYS:
            return lambda value: value
        if cls is bytes:
            return lambda value: value if len(value) <= _MOST_HASHED_BYTES else _LongBytes(value)
        if issubclass(cls, Enum):
            return lambda value: (cls, value._value_)
        if issubclass(cls, float):
            return lambda value: (float, struct.pack("d", value))
        if issubclass(cls, tuple | list):
            return lambda value: (cls, *map(of, value))
        if issubclass(cls, dict | immutabledict):
            return lambda value: (cls, *map(of, value.items()))
        if is_record(cls):
            return lambda value: known(id(value)) or token(value, (cls, *map(of, parts_of(value))))
        if cls.__hash__ is None:
            return lambda value: (cls, repr(value))
        return lambda value: (value.__class__, value)
