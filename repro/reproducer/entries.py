"""One entry of the `xdsl_repro` group: its value as MLIR stores it, and the checks on reading it.

MLIR has only strings and booleans there, so anything else is JSON in a string.
"""

import json
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any

from repro.errors import ReproError
from repro.system.fields import type_choices

OUR_GROUP = "xdsl_repro"

Count = Annotated[int, 0, 10**15]
Seconds = Annotated[float, 0, 10**9]
"""A number is annotated with its least and greatest value."""


def entry_of(value: object) -> str | bool:
    return value if isinstance(value, str | bool) else json.dumps(value, separators=(",", ":"))


class Entries:
    def __init__(self, entries: Mapping[str, str | bool], file_name: str) -> None:
        self._entries, self._file_name = entries, file_name

    def keys_under(self, prefix: str) -> list[str]:
        return [key for key in self._entries if key.startswith(prefix)]

    def get(self, key: str, shape: Any, default: Any = None) -> Any:
        """The value, if it fits the type `shape`. Otherwise `ReproError`."""
        if (entry := self._entries.get(key)) is None:
            return default
        is_json = isinstance(entry, str) and not {str, bool} & set(type_choices(shape))
        try:
            value = json.loads(str(entry)) if is_json else entry
        except (ValueError, RecursionError):
            raise self.malformed(key, "it is not JSON") from None
        if value is None or not _fits(value, shape):
            raise self.malformed(key, f"it must be {_describe(shape)}")
        return value

    def malformed(self, key: str, why: str) -> ReproError:
        return ReproError(
            f"{self._file_name}: the value of '{key}' in {OUR_GROUP} is malformed: {why}"
        )


def _fits(value: Any, shape: Any) -> bool:
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if len(type_choices(shape)) > 1:
        return any(_fits(value, choice) for choice in parts)
    if origin is Annotated:
        number, least, greatest = parts
        return _fits(value, number) and bool(least <= value <= greatest)
    if origin is dict:
        return type(value) is dict and all(_fits(item, parts[1]) for item in value.values())
    if origin is list:
        return type(value) is list and all(_fits(item, parts[0]) for item in value)
    if origin is tuple:  # A list of a fixed length.
        return type(value) is list and len(value) == len(parts) and all(map(_fits, value, parts))
    return shape is Any or type(value) is shape or (shape is float and type(value) is int)


def _describe(shape: Any) -> str:
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if len(type_choices(shape)) > 1:
        return " or ".join(_describe(choice) for choice in parts if choice is not types.NoneType)
    if origin is Annotated:
        return f"{_describe(parts[0])} from {parts[1]:,} to {parts[2]:,}"
    if origin is tuple:
        return f"a list of {' and '.join(map(_describe, parts))}"
    if origin is not None:
        return f"{'a list' if origin is list else 'an object'}, each item {_describe(parts[-1])}"
    names = {str: "a string", bool: "true or false, without quotes", int: "an integer"}
    return (names | {float: "a number"}).get(shape, "any value")
