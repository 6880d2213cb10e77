"""Attributes and option values as graphs of parts, which may be shared and nest without limit.

This module measures such graphs, compares them exactly, and stores as JSON data those that no MLIR
text spells. Decoding builds only plain containers, enum members, attributes and dataclasses, from
classes that are already imported.
"""

import dataclasses
import json
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from immutabledict import immutabledict
from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntegerAttr, IntegerType, UnregisteredAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute
from xdsl.passes import ModulePass

from repro.compat.links import LOCATION_CLASSES
from repro.display import shorten
from repro.errors import ReproError
from repro.ir.text.model import OUR_ORIGIN
from repro.system.origins import comes_from, imported_subclasses, missing_code, origin_of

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

# Part of the file format: these keep their names and fields, and a new field needs a default.
_OUR_STORED_CLASSES = ("Failure", "Observation", "TensorSpec")
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "list": list}
_SETS: dict[str, Any] = {"frozenset": frozenset, "set": set}
_MAPPINGS: dict[str, Any] = {"dict": dict, "immutabledict": immutabledict}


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


def _bottom_up(root: object, is_done: Callable[[int], bool]) -> Iterator[tuple[Any, Sequence[Any]]]:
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
            for value, parts in _bottom_up(root, known.__contains__):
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


class _LongBytes(NamedTuple):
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
            for part, _ in _bottom_up(value, self._by_id.__contains__):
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
    for value, _ in _bottom_up(attribute, references.__contains__):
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
