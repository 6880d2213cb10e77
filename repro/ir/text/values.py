"""Attributes and option values as JSON data, for those that no MLIR text spells exactly.

Decoding builds only plain containers, enum members, attributes and dataclasses, from classes that
are already imported.
"""

import dataclasses
import json
import struct
from collections.abc import Callable
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import Any

from immutabledict import immutabledict
from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute
from xdsl.passes import ModulePass

from repro.display import shorten
from repro.errors import ReproError
from repro.ir.text.model import OUR_ORIGIN
from repro.ir.text.parts import MOST_DECIMAL_BITS, bottom_up, is_record
from repro.system.origins import comes_from, imported_subclasses, missing_code, origin_of

# Part of the file format: these keep their names and fields, and a new field needs a default.
_OUR_STORED_CLASSES = ("Failure", "Observation", "TensorSpec")
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "list": list}
_SETS: dict[str, Any] = {"frozenset": frozenset, "set": set}
_MAPPINGS: dict[str, Any] = {"dict": dict, "immutabledict": immutabledict}


class UnstorableError(Exception):
    """The value is not data. The message says what it is."""


def encode(
    value: object,
    encode_other: Callable[[object], Any] = lambda value: None,
    refer_to: Callable[[object], Any] = lambda part: None,
) -> Any:
    """`value` as JSON data. Raises `UnstorableError` if it is not made of data.

    `encode_other` gives the data for a kind of value that only the caller knows, or None.
    `refer_to` gives the data that stands for a part stored elsewhere, or None.
    """

    def inner(item: object) -> Any:
        return refer_to(item) or encode(item, encode_other, refer_to)

    cls = type(value)
    if type(value) is int and value.bit_length() > MOST_DECIMAL_BITS:
        return ["integer", hex(value)]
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
    if (data := encode_other(value)) is not None:
        return data
    if _is_plain_dataclass(cls):
        reference, fields = _reference(cls), dataclasses.fields(cls)  # type: ignore[arg-type]
        return ["dataclass", reference, {f.name: inner(getattr(value, f.name)) for f in fields}]
    raise UnstorableError("a callable" if callable(value) else f"a {cls.__qualname__} object")


class Decoder:
    """Builds the value that `encode` wrote.

    A subclass may restrict which classes are built, by checking each against the type `declared`
    for the place where it is found.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._find_class = cache(_find_class)

    def decode(self, data: Any, declared: Any = Any) -> Any:
        try:
            return self._build(data, declared)
        except ReproError:
            raise
        except Exception as error:  # An attribute's verifier or a key's hash may raise anything.
            cause = shorten(f"{type(error).__name__}: {error}", lines=1)
            raise ReproError(f"a stored value is malformed: {cause}") from None

    def admit(self, cls: type, declared: Any) -> None:
        """Called before an object of `cls` is built. Raise `ReproError` to refuse it."""

    def field_type(self, cls: type, field: dataclasses.Field[Any]) -> Any:
        return Any

    def build_other(self, data: Any, declared: Any) -> Any:
        """Build a value from the data that `encode_other` gave."""
        raise ReproError(f"a stored value is malformed: {json.dumps(data)[:80]}")

    def _build(self, data: Any, declared: Any) -> Any:
        inner = partial(self._build, declared=declared)
        match data:
            case None | bool() | int() | str():
                return data
            case [str(kind), *items] if kind in _SEQUENCES or kind in _SETS:
                return (_SEQUENCES | _SETS)[kind](map(inner, items))
            case [str(kind), *pairs] if kind in _MAPPINGS:
                return _MAPPINGS[kind]((inner(key), inner(item)) for key, item in pairs)
            case ["float", str(bits)]:
                return struct.unpack(">d", bytes.fromhex(bits))[0]
            case ["integer", str(digits)]:
                return int(digits, 16)
            case ["bytes", str(digits)]:
                return bytes.fromhex(digits)
            case ["path", str(path)]:
                return Path(path)
            case ["enum", str(reference), value]:
                self.admit(cls := self._find_class(Enum, reference), declared)
                return cls(self._build(value, Any))
            case ["unregistered", *items]:
                self.admit(UnregisteredAttr, declared)
                name, is_type, *_ = parameters = [self._build(item, Any) for item in items]
                unregistered = UnregisteredAttr.with_name_and_type(name.data, bool(is_type.data))
                return unregistered.new(parameters)
            case ["attribute", str(reference), str(name), *items]:
                self._ctx.get_optional_dialect(name.partition(".")[0])
                self.admit(cls := self._find_class(Attribute, reference), declared)
                parameters = [self._build(item, Any) for item in items]
                return cls.new(parameters[0] if issubclass(cls, Data) else parameters)
            case ["dataclass", str(reference), dict(fields)]:
                if _is_plain_dataclass(cls := self._find_class(object, reference)):
                    self.admit(cls, declared)
                    return self._build_dataclass(cls, fields)
        return self.build_other(data, declared)

    def _build_dataclass(self, cls: type, fields: dict[str, Any]) -> Any:
        built: object = object.__new__(cls)
        for field in dataclasses.fields(cls):
            if field.name in fields:
                value = self._build(fields[field.name], self.field_type(cls, field))
            elif (value := field.default) is dataclasses.MISSING:
                raise ReproError(f"a stored {cls.__name__} lacks its field '{field.name}'")
            object.__setattr__(built, field.name, value)
        return built


def _is_plain_dataclass(cls: type) -> bool:
    """Whether it is safe to build from its fields: it needs no check, and has no `__del__`."""
    return (
        dataclasses.is_dataclass(cls)
        and not issubclass(cls, ModulePass | Attribute)
        and not hasattr(cls, "__del__")
    )


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(f"{OUR_ORIGIN}.")


def _reference(cls: type) -> str:
    if not _is_ours(cls):
        return f"{origin_of(cls)}:{cls.__qualname__}"
    if cls.__qualname__ not in _OUR_STORED_CLASSES:
        raise UnstorableError(f"a {cls.__qualname__} object")
    return f"{OUR_ORIGIN}:{cls.__qualname__}"


def _find_class(base: type, reference: str) -> Any:
    """The already imported subclass of `base` that `_reference` named."""
    origin, _, name = reference.rpartition(":")
    if origin == OUR_ORIGIN and name not in _OUR_STORED_CLASSES:
        raise ReproError(f"a file cannot hold an object of xdsl-repro's own class {name}")
    found: list[type] = [
        cls
        for cls in imported_subclasses(base)
        if cls.__qualname__ == name
        and (origin == OUR_ORIGIN if _is_ours(cls) else comes_from(cls, origin))
    ]
    if not found:
        raise missing_code(f"the class {name}", origin)
    return ([cls for cls in found if cls.__module__ == origin] or found)[-1]


def encode_flat(attribute: Attribute) -> list[Any]:
    """Encode a deep or much shared attribute as a flat list of its distinct parts.

    Each part refers to earlier ones by number, and the last is the attribute itself.
    """
    references: dict[int, list[Any]] = {}
    table = []
    for value, _ in bottom_up(attribute, references.__contains__):
        if isinstance(value, Attribute) or is_record(type(value)):
            table.append(encode(value, refer_to=lambda part: references.get(id(part))))
            references[id(value)] = ["part", len(table) - 1]
    return ["parts", *table]


class AttributeDecoder(Decoder):
    """Also builds what `encode_flat` wrote."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._parts: list[object] = []

    def build_other(self, data: Any, declared: Any) -> Any:
        match data:
            case ["parts", *table]:
                self._parts = parts = []
                for part in table:
                    parts.append(self.decode(part))
                return parts[-1]
            case ["part", int(number)]:
                return self._parts[number]
        return super().build_other(data, declared)
