"""Tensor specs, and tensors as bytes: row-major, little-endian and unpadded, as in LLVM's logs.

In Python a tensor of shape `(1,)` or `()` is a number, and any other is a flat tuple. Nested lists
and arrays of the right shape are accepted on the way in. Nothing here needs numpy.
"""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from repro.display import one_line
from repro.errors import ReproError

Value = Any
"""A number or a flat tuple of numbers, whichever its spec says."""

STRUCT_CODES = {
    "float": "f",
    "double": "d",
    "int8_t": "b",
    "uint8_t": "B",
    "int16_t": "h",
    "uint16_t": "H",
    "int32_t": "i",
    "uint32_t": "I",
    "int64_t": "q",
    "uint64_t": "Q",
}
MAX_BYTES = 16 << 20
MAX_RANK = 32


@dataclass(frozen=True)
class TensorSpec:
    """The name, element type and shape of a feature or a decision. Types have LLVM's names."""

    name: str
    type: str = "int64_t"
    shape: tuple[int, ...] = (1,)
    port: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        if self.type not in STRUCT_CODES:
            known = ", ".join(STRUCT_CODES)
            raise ReproError(f"{self.name!r} has the type {self.type!r}, not one of {known}")
        if len(self.shape) > MAX_RANK or any(type(n) is not int or n < 0 for n in self.shape):
            raise ReproError(
                f"the shape of {self.name!r} must be at most {MAX_RANK} whole numbers, "
                "none of them negative"
            )
        if max(self.shape, default=1) > MAX_BYTES or byte_size(self) > MAX_BYTES:
            raise ReproError(f"{self.name!r} is larger than the limit of {MAX_BYTES >> 20} MiB")

    def __str__(self) -> str:
        return f"{one_line(self.name)}: {self.type}{list(self.shape)}"


def spec_to_json(spec: TensorSpec) -> dict[str, object]:
    return {"name": spec.name, "type": spec.type, "port": spec.port, "shape": list(spec.shape)}


def spec_from_json(data: object) -> TensorSpec:
    match data:
        case {"name": str(name), "type": str(type_), "shape": list(shape), **others}:
            if type(port := others.get("port", 0)) is int:
                return TensorSpec(name, type_, tuple(shape), port)
    raise ReproError("a tensor spec needs a name, a type, a shape and, if any, an integer port")


def is_scalar(spec: TensorSpec) -> bool:
    return spec.shape in ((1,), ())


def byte_size(spec: TensorSpec) -> int:
    return math.prod(spec.shape) * struct.calcsize("<" + STRUCT_CODES[spec.type])


def elements(value: Value) -> tuple[Any, ...]:
    """The numbers in a value that has been through `unpack`."""
    return value if isinstance(value, tuple) else (value,)


def pack(spec: TensorSpec, value: object) -> bytes:
    flat = _flatten(spec, value)
    try:
        return struct.pack(_format(spec), *flat)
    except (struct.error, OverflowError, TypeError) as error:
        raise ReproError(f"{value!r:.60} does not fit {spec} ({error})") from None


def unpack(spec: TensorSpec, data: bytes) -> Value:
    flat = struct.unpack(_format(spec), data)
    return flat[0] if is_scalar(spec) else flat


def normalize(spec: TensorSpec, value: object) -> Value:
    """`value` as it would be read back from a log, so that a live run and its replay agree."""
    return unpack(spec, pack(spec, value))


def zeros(spec: TensorSpec) -> Value:
    return unpack(spec, bytes(byte_size(spec)))


def _format(spec: TensorSpec) -> str:
    return f"<{math.prod(spec.shape)}{STRUCT_CODES[spec.type]}"


def _flatten(spec: TensorSpec, value: Any) -> Sequence[Any]:
    flat = [value.tolist() if hasattr(value, "tolist") else value]
    shape: list[int] = []
    while flat and isinstance(flat[0], Sequence) and not isinstance(flat[0], str):
        length = len(flat[0])
        if any(not isinstance(row, Sequence) or len(row) != length for row in flat):
            raise ReproError(f"rows of different lengths do not fit {spec}")
        shape.append(length)
        flat = [item for row in flat for item in row]
    nested = len(shape) > 1 and len(flat) > 1
    if len(flat) != math.prod(spec.shape) or (nested and tuple(shape) != spec.shape):
        raise ReproError(f"a value of shape {shape} does not fit {spec}")
    return flat


class Layout:
    """Packs and unpacks several tensors that lie one after another. Their names must differ."""

    def __init__(self, specs: Iterable[TensorSpec]) -> None:
        self.specs = tuple(specs)
        self.size = sum(map(byte_size, self.specs))
        if self.size > MAX_BYTES:
            raise ReproError(f"one observation is larger than the limit of {MAX_BYTES >> 20} MiB")
        self._places: dict[str, int | slice] = {}
        start = 0
        for spec in self.specs:
            if spec.name in self._places:
                raise ReproError(f"two features are named {spec.name!r}")
            end = start + math.prod(spec.shape)
            self._places[spec.name] = start if is_scalar(spec) else slice(start, end)
            start = end
        self._all_scalar = all(map(is_scalar, self.specs))
        self._struct = struct.Struct("<" + "".join(_format(spec)[1:] for spec in self.specs))

    def pack(self, values: Mapping[str, object]) -> bytes:
        if values.keys() != self._places.keys():
            for name in self._places:
                if name not in values:
                    raise ReproError(f"no value was given for the feature {name!r}")
            unknown = next(name for name in values if name not in self._places)
            raise ReproError(f"{unknown!r} is not among the features")
        return b"".join([pack(spec, values[spec.name]) for spec in self.specs])

    def unpack(self, data: bytes) -> dict[str, Value]:
        flat = self._struct.unpack(data)
        if self._all_scalar:
            return dict(zip(self._places, flat))  # noqa: B905 - the reader's hottest line
        return {name: flat[place] for name, place in self._places.items()}
