"""Keys that are equal only for attributes that are exactly alike.

`==` will not do: it takes `True` for `1` and ignores the order of a dictionary.
"""

import struct
from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any

from immutabledict import immutabledict
from xdsl.dialects.builtin import IntegerAttr, IntegerType, UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute


class Fingerprints(dict[type, Callable[[Any], Hashable]]):
    """Remembers how to fingerprint each class that it has met."""

    def of(self, value: object) -> Hashable:
        return self[value.__class__](value)

    def attribute_classes(self) -> list[type[Attribute]]:
        return [cls for cls in self if issubclass(cls, Attribute)]

    def __missing__(self, cls: type) -> Callable[[Any], Hashable]:
        method = self[cls] = self._method_for(cls)
        return method

    def _method_for(self, cls: type) -> Callable[[Any], Hashable]:
        of = self.of
        if cls is IntegerType:
            return lambda value: (cls, value.width.data, id(value.signedness.data))
        if cls is IntegerAttr:
            return lambda value: (id(cls), of(value.value.data), of(value.type))
        if issubclass(cls, UnregisteredAttr):
            # Each context makes its own class for the same name.
            return lambda value: (UnregisteredAttr, *map(of, value.parameters))
        if issubclass(cls, ParametrizedAttribute):
            names = [name for name, _ in cls.get_irdl_definition().parameters]
            if not names:
                return lambda value: cls
            return lambda value: (cls, *[of(getattr(value, name)) for name in names])
        if issubclass(cls, Data):
            return lambda value: (cls, self[value.data.__class__](value.data))
        if cls in (int, str, bytes, frozenset):
            return lambda value: value
        if issubclass(cls, Enum):
            return lambda value: (cls, value._value_)
        if issubclass(cls, float):
            return lambda value: (float, struct.pack("d", value))
        if issubclass(cls, tuple | list):
            return lambda value: (cls, *map(of, value))
        if issubclass(cls, dict | immutabledict):
            return lambda value: (cls, *map(of, value.items()))
        if cls.__hash__ is None:
            return lambda value: (cls, repr(value))
        return lambda value: (value.__class__, value)
