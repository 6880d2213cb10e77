"""The options of a pass class, as its dataclass fields declare them."""

import dataclasses
import re
import sys
import types
import typing
from typing import Any, NamedTuple

from xdsl.passes import ModulePass

from repro.pipeline.syntax import NAME_CHARACTERS

REQUIRED = dataclasses.MISSING
MODEL_OPTION = "repro.model"
"""Key in a dataclass field's metadata: only an advisor opens the file that this option names."""


class Field(NamedTuple):
    name: str
    type: Any
    default: Any
    is_model: bool


def hyphenated(name: str) -> str:
    return name.replace("_", "-")


def pass_name(cls: type[ModulePass]) -> str:
    name = getattr(cls, "name", None)
    return re.sub(f"[^{NAME_CHARACTERS}]", "-", name if isinstance(name, str) else cls.__name__)


def option_fields(cls: type[ModulePass]) -> dict[str, Field]:
    """By the hyphenated name that pipeline text uses."""
    fields = {}
    for field in dataclasses.fields(cls):
        if field.init and field.name != "name":
            declared, default = declared_type(cls, field), default_of(field)
            if default is REQUIRED and types.NoneType in typing.get_args(declared):
                default = None
            is_model = MODEL_OPTION in field.metadata
            fields[hyphenated(field.name)] = Field(field.name, declared, default, is_model)
    return fields


def default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is REQUIRED else field.default_factory()


def declared_type(cls: type, field: dataclasses.Field[Any]) -> Any:
    """One field at a time, so that an annotation which does not resolve spoils no other."""
    namespace: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        namespace.update(getattr(sys.modules.get(base.__module__), "__dict__", {}))
    holder = types.SimpleNamespace(__annotations__={field.name: field.type})
    try:
        return typing.get_type_hints(holder, namespace)[field.name]
    except (NameError, TypeError, AttributeError):
        return Any
