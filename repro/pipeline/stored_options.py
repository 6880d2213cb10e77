"""Options that are stored as data: the passes and pipelines in them, and what they may build."""

import contextlib
import dataclasses
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from immutabledict import immutabledict
from xdsl.passes import ModulePass

from repro.compat.contexts import new_context
from repro.errors import ReproError, UntrustedError
from repro.ir.text import values
from repro.pipeline.anchors import StepAsPass
from repro.pipeline.model import Pipeline, Step
from repro.pipeline.options import declared_type, pass_name
from repro.pipeline.syntax import parse_stored_pipeline

_CONTAINERS = (tuple, list, set, frozenset, dict, immutabledict, Iterable, Sequence, Mapping)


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
        origin = typing.get_origin(part) or part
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
    origin = typing.get_origin(declared) or declared
    return (
        declared is Any
        or isinstance(declared, typing.TypeVar | typing.ForwardRef)
        or typing.Protocol in getattr(origin, "__bases__", ())
        or (origin in _CONTAINERS and not typing.get_args(declared))
    )
