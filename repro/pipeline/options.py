"""The options that a pass declares, and what one that names a file looks like.

This imports no xDSL, as a tool's options are checked by their looks too.
"""

import dataclasses
import sys
import types
import typing
from typing import Any

from repro.errors import UntrustedError
from repro.pipeline.model import hyphenated
from repro.system.fields import Frozen

REQUIRED = dataclasses.MISSING
COMPUTED = object()
"""Stands for a default whose factory may have effects, and so is called only to build a pass."""
MODEL_OPTION = "repro.model"
"""Key in a dataclass field's metadata: only an advisor opens the file that this option names."""

# These are left for `re` to compile on first use, as most runs have no text in their options.
FILE_OPTION = (
    r"(?<!pro)file|path|folder|directory|executable"
    r"|(^|-)(dir|exe|command|cmd|url|uri|libs?|librar(y|ies)|plugin|toolkit)s?($|-)"
)
FILE_NAME = (
    r"[/\\]|^~|\.(mlir|mlirbc|pdll?|json|ya?ml|toml|txt|log|csv|py|sh|so|dll|dylib|bc|ll|o|bin"
    r"|onnx|npy|npz|pb|pkl|pt|cfg|ini|dat|out|dot)$"
)

_CONTAINERS = (tuple, list, set, frozenset, dict)


class Field(Frozen):
    """A dataclass field of a pass, which pipeline text can set as an option."""

    name: str
    type: Any
    default: Any
    is_model: bool


def option_fields(cls: type) -> dict[str, Field]:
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
    if (factory := field.default_factory) is REQUIRED:
        return field.default
    return factory() if _has_no_effects(factory) else COMPUTED


def _has_no_effects(factory: object) -> bool:
    """True of `list`, `dict[str, int]` and `lambda: [1, 2]`."""
    if isinstance(factory, types.FunctionType):
        code = factory.__code__
        has_inner_code = any(isinstance(constant, types.CodeType) for constant in code.co_consts)
        takes_values = code.co_freevars or factory.__defaults__ or factory.__kwdefaults__
        return not (code.co_names or takes_values or has_inner_code)
    return any((typing.get_origin(factory) or factory) is container for container in _CONTAINERS)


def declared_type(cls: type, field: dataclasses.Field[Any]) -> Any:
    """The field's type, or `Any`. Each is resolved alone, so one bad annotation spoils no other."""
    namespace: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        namespace.update(getattr(sys.modules.get(base.__module__), "__dict__", {}))
    holder = types.SimpleNamespace(__annotations__={field.name: field.type})
    try:
        return typing.get_type_hints(holder, namespace)[field.name]
    except (NameError, TypeError, AttributeError):
        return Any


def opens(pass_name: str, option: str, value: object) -> UntrustedError:
    return UntrustedError(f"'{pass_name}' would open '{value}', named by its option '{option}'")
