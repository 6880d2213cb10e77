"""The value of a pass's option, as text or as stored data, and back.

`convert` reads an option's text as its field's type, and `spell` writes a value as text that
`convert` gives back. What has no such text goes through `encode_option` and `OptionDecoder`.
"""

import contextlib
import dataclasses
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from immutabledict import immutabledict
from xdsl.passes import ModulePass

from repro.compat.contexts import new_context
from repro.errors import ReproError, UntrustedError
from repro.ir.text import values
from repro.ir.text.parts import Fingerprints
from repro.pipeline.anchors import StepAsPass
from repro.pipeline.model import Option, Pipeline, Step, pass_name
from repro.pipeline.options import declared_type
from repro.pipeline.syntax import parse_stored_pipeline, skip_value
from repro.system.fields import type_choices
from repro.system.literals import unquote

_SEQUENCES = (tuple, list, Sequence)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_BARE = re.compile(r"[\w./:+@~%*\\-]+", re.ASCII)
_CONTAINERS = (tuple, list, set, frozenset, dict, immutabledict, Iterable, Sequence, Mapping)


class _Atom(NamedTuple):
    """A single value, or one item of a list, with its quotes or braces taken off."""

    text: str
    quoted: bool

    def natural(self) -> str | int | float | bool:
        """The value that xDSL's own lexer gives."""
        if not self.quoted:
            if self.text in ("true", "false"):
                return self.text == "true"
            if re.fullmatch(r"[-+]?[0-9]+", self.text):
                return int(self.text)
            if re.fullmatch(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?", self.text):
                return float(self.text)
        return self.text


def is_sequence_type(declared: Any) -> bool:
    choices = [choice for choice in type_choices(declared) if choice is not types.NoneType]
    return all(_origin(choice) in _SEQUENCES for choice in choices)


def natural_values(option: Option) -> tuple[str | int | float | bool, ...]:
    """The option's items as xDSL reads them, for when no field declares their type."""
    return tuple(atom.natural() for atom in _elements(option))


def convert(option: Option, declared: Any) -> object:
    """The option's value as the type `declared`. Raises ValueError, saying what was expected."""
    choices = type_choices(declared)
    if not option.value:
        if option.value is None and option.xdsl_syntax and types.NoneType in choices:
            return None
        if bool in choices:
            return True
    sequences = [choice for choice in choices if _origin(choice) in _SEQUENCES]
    elements = _elements(option)
    attempts = [(choice, True) for choice in sequences]
    is_list = len(elements) != 1 or (option.value or "").startswith("{")
    if option.value is not None and not (option.xdsl_syntax and len(elements) > 1):
        attempts.insert(len(attempts) if is_list else 0, (declared, False))
    for choice, as_list in attempts:
        with contextlib.suppress(ValueError):
            if as_list:
                return _convert_list(elements, choice)
            return _convert_atom(_atom(option.value or "", option.xdsl_syntax), choice)
    if Any in choices and len(elements) > 1:
        return natural_values(option)
    given = "no value" if option.value is None else f"'{option.value}'"
    raise ValueError(f"takes {_describe(declared)}, but was given {given}")


def spell(value: object, declared: Any) -> str | None:
    """MLIR's text for `value`, or None if no such text converts back to it."""
    if isinstance(value, tuple | list):
        parts = [_spell_scalar(item, in_list=True) for item in value]
        text = None if None in parts else f"{{{','.join(map(str, parts))}}}"
    else:
        text = _spell_scalar(value, in_list=False)
    key_of = Fingerprints().of
    with contextlib.suppress(ValueError):
        if text is not None and key_of(convert(Option("", text), declared)) == key_of(value):
            return text
    return None


def _spell_scalar(value: object, *, in_list: bool) -> str | None:
    if isinstance(value, Enum):
        value = value.value if isinstance(value.value, str) else value.name
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if not isinstance(value, str | Path):
        return None
    text = str(value)
    if _BARE.fullmatch(text) or not (text or in_list):
        return text
    # MLIR counts braces even inside quotes.
    if not text.isprintable() or "{" in text or "}" in text:
        return None
    if '"' not in text and "'" not in text and text == text.strip() and not in_list:
        return f"{{{text}}}"
    return next((f"{mark}{text}{mark}" for mark in "\"'" if mark not in text), None)


def _atom(text: str, xdsl_syntax: bool) -> _Atom:
    if len(text) > 1 and text[0] + text[-1] in ('""', "''", "{}"):
        if xdsl_syntax and text[0] == '"':
            return _Atom(unquote(text), True)
        return _Atom(text[1:-1].strip() if text[0] == "{" else text[1:-1], True)
    return _Atom(text, False)


def _elements(option: Option) -> list[_Atom]:
    def split(text: str) -> list[str]:
        parts, start = [], 0
        while text.strip() and start <= len(text):
            end = skip_value(text, start, ",", xdsl_syntax=option.xdsl_syntax)
            parts.append(text[start:end].strip())
            start = end + 1
        return parts

    parts = split(option.value or "")
    if len(parts) == 1 and parts[0][0] + parts[0][-1] == "{}":
        parts = split(parts[0][1:-1])
    return [_atom(part, option.xdsl_syntax) for part in parts]


def _origin(declared: Any) -> Any:
    return typing.get_origin(declared) or declared


def _convert_list(elements: list[_Atom], declared: Any) -> object:
    element_types = typing.get_args(declared) or (Any, ...)
    if _origin(declared) is not tuple or element_types[-1] is ...:
        element_types = element_types[:1] * len(elements)
    items = [_convert_atom(*pair) for pair in zip(elements, element_types, strict=True)]
    return items if _origin(declared) is list else tuple(items)


def _convert_atom(atom: _Atom, declared: Any) -> object:
    choices = type_choices(declared)
    natural = atom.natural()
    if any(choice in (Any, object, type(natural)) for choice in choices):
        return natural
    if type(natural) is bool and int in choices:
        return natural
    for choice in choices:
        with contextlib.suppress(ValueError, KeyError):
            return _coerce(atom.text, choice)
    raise ValueError(atom.text)


def _coerce(text: str, declared: Any) -> object:
    if _origin(declared) is Literal:
        return {_spelling(item): item for item in typing.get_args(declared)}[text]
    if declared is bool:
        return _BOOLEANS[text.lower()]
    if declared is int:
        return int(text, 16 if "x" in text.lower() else 10)
    if declared in (float, str, Path):
        return declared(text)
    if isinstance(declared, type) and issubclass(declared, Enum):
        return ({str(item.value): item for item in declared} | dict(declared.__members__))[text]
    raise ValueError(text)


def _spelling(literal: object) -> str | None:
    return literal if isinstance(literal, str) else _spell_scalar(literal, in_list=False)


def _describe(declared: Any) -> str:
    def one(choice: Any) -> str:
        if _origin(choice) is Literal:
            return " or ".join(f"'{_spelling(item)}'" for item in typing.get_args(choice))
        if isinstance(choice, type) and issubclass(choice, Enum):
            return " or ".join(f"'{_spell_scalar(item, in_list=False)}'" for item in choice)
        if _origin(choice) in _SEQUENCES:
            return f"a list, each item {_describe((*typing.get_args(choice), Any)[0])}"
        names = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}
        return names.get(choice) or f"a {getattr(choice, '__name__', choice)}"

    return " or ".join(
        one(choice) for choice in type_choices(declared) if choice is not types.NoneType
    )


def encode_option(value: object, describe: Callable[[Step], Step]) -> Any:
    """`describe` is called for each step inside `value`, and fills in its options."""

    def step_data(step: Step) -> dict[str, Any]:
        step = describe(step)
        return {"text": str(Pipeline((step,))), "exact": step.exact, "origin": step.origin}

    def encode_other(item: object) -> Any:
        match item:
            case Pipeline():
                return ["pipeline", *map(step_data, item.steps)]
            case StepAsPass():
                return ["pass", step_data(item.step)]
            case ModulePass():
                return ["pass", step_data(Step((), pass_name(type(item)), pass_=item))]
        return None

    return values.encode(value, encode_other)


def why_not_stored(error: Exception) -> str:
    if isinstance(error, values.UnstorableError):
        return f"holds {error}"
    if isinstance(error, RecursionError):
        return "holds a cycle"
    # Another thread may be changing the value as we read it.
    return f"could not be read ({type(error).__name__})"


class OptionDecoder(values.Decoder):
    """Builds a stored option. Unless `trusted`, only from the classes that its type declares."""

    def __init__(self, option: str, bind: Callable[[Step], Step], trusted: bool) -> None:
        super().__init__(new_context())
        self._option, self._bind, self._trusted = option, bind, trusted

    def admit(self, cls: type, declared: Any) -> None:
        if not (self._trusted or _allows(declared, cls)):
            raise UntrustedError(
                f"{self._option} would hold a {cls.__name__}, which its type does not allow"
            )

    def field_type(self, cls: type, field: dataclasses.Field[Any]) -> Any:
        return declared_type(cls, field)

    def build_other(self, data: Any, declared: Any) -> Any:
        match data:
            case ["pipeline", *steps]:
                self.admit(Pipeline, declared)
                bound = tuple(self._bind(self._step(step)) for step in steps)
                return Pipeline(bound, is_stored=not self._trusted)
            case ["pass", description]:
                step = self._bind(self._step(description))
                built = StepAsPass(step) if step.anchor else step.pass_
                self.admit(type(built), declared)
                return built
        return super().build_other(data, declared)

    def _step(self, description: Any) -> Step:
        match description:
            case {"text": str(text), "exact": dict(exact), "origin": str() | None as origin}:
                if len(steps := parse_stored_pipeline(text)) == 1:
                    return replace(steps[0], exact=exact, origin=origin)
        raise ReproError(f"a pass stored in {self._option} is malformed")


def _allows(declared: Any, cls: type) -> bool:
    """Whether `declared` names `cls` or a base of it, by itself or in a union or a container."""
    parts = [declared]
    for part in parts:
        origin = _origin(part)
        if _says_nothing(part):
            return True
        with contextlib.suppress(TypeError):
            if issubclass(cls, origin):
                return True
        if origin is typing.Literal:
            parts += map(type, typing.get_args(part))
        elif origin is not Callable:
            # An alias has `__value__`, and a NewType has `__supertype__`.
            named = [getattr(part, key, None) for key in ("__value__", "__supertype__")]
            parts += [new for new in (*typing.get_args(part), *named) if new and new not in parts]
    return False


def _says_nothing(declared: Any) -> bool:
    """Whether the type allows any class: `Any`, a type variable, a protocol or a bare container."""
    origin = _origin(declared)
    return (
        declared is Any
        or isinstance(declared, typing.TypeVar | typing.ForwardRef)
        or typing.Protocol in getattr(origin, "__bases__", ())
        or (origin in _CONTAINERS and not typing.get_args(declared))
    )
