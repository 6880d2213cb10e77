"""Keys that are equal only for attributes that are exactly alike.

`==` will not do: it takes `True` for `1` and ignores the order of a dictionary. An attribute with
parts gets a token, so that its key is small however deep or shared those parts are.
"""

import struct
from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any, NamedTuple

from immutabledict import immutabledict
from xdsl.dialects.builtin import FileLineColLoc, IntegerAttr, IntegerType, UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute

from repro.ir.text.parts import bottom_up, is_record, parts_of

_OWN_KEYS = (int, str, frozenset)
_MOST_HASHED_BYTES = 4096


class _LongBytes(NamedTuple):
    data: bytes

    def __hash__(self) -> int:
        return hash(self.data[:: len(self.data) // _MOST_HASHED_BYTES | 1][:_MOST_HASHED_BYTES])


class Fingerprints(dict[type, Callable[[Any], Hashable]]):
    """Remembers how to fingerprint each class that it has met."""

    def __init__(self) -> None:
        self._tokens: dict[Hashable, object] = {}
        self._by_id: dict[int, object] = {}
        self._kept: list[object] = []
        """So that their ids are not given to others."""

    def of(self, value: object) -> Hashable:
        """For a value of any depth."""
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
