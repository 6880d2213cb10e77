"""Attributes and option values as JSON data, for those that no MLIR text spells exactly.

Decoding builds only plain containers, enum members, attributes and dataclasses, from classes that
are already imported.
"""

import dataclasses
import json
import struct
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from immutabledict import immutabledict
from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute
from xdsl.passes import ModulePass

from repro.errors import ReproError
from repro.system.origins import comes_from, imported_subclasses, load_hint, origin_of

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "list": list}
_SETS: dict[str, Any] = {"frozenset": frozenset, "set": set}
_MAPPINGS: dict[str, Any] = {"dict": dict, "immutabledict": immutabledict}


class UnstorableError(Exception):
    """The value is not data. The message says what it is."""


def _refuse_pass(value: object) -> Any:
    raise UnstorableError("a pass")


def encode(value: object, encode_pass: Callable[[ModulePass], Any] = _refuse_pass) -> Any:
    def inner(item: object) -> Any:
        return encode(item, encode_pass)

    cls = type(value)
    if value is None or cls in (bool, int, str):
        return value
    if cls in _SEQUENCES.values():
        return [cls.__name__, *map(inner, value)]  # type: ignore[call-overload]
    if cls in _SETS.values():
        return [cls.__name__, *sorted(map(inner, value), key=json.dumps)]  # type: ignore[call-overload]
    match value:
        case Enum():
            return ["enum", _reference(cls), inner(value.value)]
        case float():
            return ["float", struct.pack(">d", value).hex()]
        case bytes():
            return ["bytes", value.hex()]
        case Path():
            return ["path", str(value)]
        case dict() | immutabledict() if cls in _MAPPINGS.values():
            return [cls.__name__, *([inner(key), inner(item)] for key, item in value.items())]
        case UnregisteredAttr():
            return ["unregistered", *map(inner, value.parameters)]
        case ParametrizedAttribute():
            return ["attribute", _reference(cls), cls.name, *map(inner, value.parameters)]  # type: ignore[attr-defined]
        case Data():
            return ["attribute", _reference(cls), cls.name, inner(value.data)]  # type: ignore[attr-defined]
        case ModulePass():
            return ["pass", encode_pass(value)]
    if dataclasses.is_dataclass(cls):
        fields = {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(cls)}
        return ["dataclass", _reference(cls), fields]
    raise UnstorableError("a callable" if callable(value) else f"a {cls.__qualname__} object")


def decode(data: Any, ctx: Context, decode_pass: Callable[[Any], Any] = _refuse_pass) -> Any:
    def inner(item: Any) -> Any:
        return decode(item, ctx, decode_pass)

    match data:
        case None | bool() | int() | str():
            return data
        case [str(kind), *items] if kind in _SEQUENCES or kind in _SETS:
            return (_SEQUENCES | _SETS)[kind](map(inner, items))
        case [str(kind), *pairs] if kind in _MAPPINGS:
            return _MAPPINGS[kind]((inner(key), inner(item)) for key, item in pairs)
        case ["float", str(bits)]:
            return struct.unpack(">d", bytes.fromhex(bits))[0]
        case ["bytes", str(digits)]:
            return bytes.fromhex(digits)
        case ["path", str(path)]:
            return Path(path)
        case ["enum", str(reference), value]:
            return _find_class(Enum, reference)(inner(value))
        case ["unregistered", *items]:
            name, is_type, *_ = parameters = [inner(item) for item in items]
            unregistered = UnregisteredAttr.with_name_and_type(name.data, bool(is_type.data))
            return unregistered.new(parameters)
        case ["attribute", str(reference), str(name), *items]:
            ctx.get_optional_dialect(name.partition(".")[0])
            cls = _find_class(Attribute, reference)
            parameters = [inner(item) for item in items]
            return cls.new(parameters[0] if issubclass(cls, Data) else parameters)
        case ["pass", description]:
            return decode_pass(description)
        case ["dataclass", str(reference), dict(fields)]:
            cls = _find_class(object, reference)
            if not issubclass(cls, ModulePass) and hasattr(cls, "__dataclass_fields__"):
                built = object.__new__(cls)
                for field in dataclasses.fields(cls):
                    object.__setattr__(built, field.name, inner(fields[field.name]))
                return built
    raise ReproError(f"a stored value is malformed: {json.dumps(data)[:80]}")


def _reference(cls: type) -> str:
    return f"{origin_of(cls)}:{cls.__qualname__}"


def _find_class(base: type, reference: str) -> Any:
    origin, _, name = reference.rpartition(":")
    found: list[type] = [
        cls
        for cls in imported_subclasses(base)
        if cls.__qualname__ == name and comes_from(cls, origin)
    ]
    if not found:
        raise ReproError(f"the file needs the class {name}: {load_hint(origin)}")
    return ([cls for cls in found if cls.__module__ == origin] or found)[-1]
