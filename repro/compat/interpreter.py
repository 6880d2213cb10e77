"""What comparing results needs of xDSL's interpreter beyond its public names."""

import importlib
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import FloatAttr, FloatData, IntAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from repro.compat.relied_on import INTERPRETER_NAMES, xdsl_version
from repro.errors import ReproError


def require_interpreter() -> None:
    """Call this before importing the rest of `repro.interpreter`, which an older xDSL breaks."""
    # Older interpreters hold scalars as Python numbers, not attributes, and lack this function.
    if not hasattr(importlib.import_module("xdsl.interpreters.builtin"), "scalar_attr"):
        raise ReproError(
            f"comparing results needs xDSL 0.75 or later, and this is xDSL {xdsl_version()}"
        )
    functions = importlib.import_module("xdsl.interpreter").InterpreterFunctions
    if not all(hasattr(functions, name) for name in INTERPRETER_NAMES):
        raise ReproError(
            f"the interpreter of xDSL {xdsl_version()} has changed, so results cannot be compared. "
            "Look for a newer xdsl-repro."
        )


def op_implementations(functions: Any) -> dict[type[Operation], Callable[..., Any]]:
    """The function for each op in a class of `InterpreterFunctions`.

    Raises `ValueError` if the class lacks `@register_impls`.
    """
    return dict(functions._impls())


def callable_ops(functions: Any) -> list[type[Operation]]:
    return [op_class for op_class, _ in functions._callable_impls()]


def external_names(functions: Any) -> list[str]:
    return [name for name, _ in functions._ext_impls()]


def unchecked_integer(number: int, type: Attribute) -> Any:
    """An `IntegerAttr` of a number that is known to fit. xDSL's checks cost more than most ops."""
    data, attribute = object.__new__(IntAttr), object.__new__(IntegerAttr)
    data.__dict__["data"] = number
    fields = attribute.__dict__
    fields["value"], fields["type"] = data, type
    return attribute


def unchecked_float(number: float, type: Attribute) -> Any:
    """A `FloatAttr` of a number that is already rounded to `type`."""
    data, attribute = object.__new__(FloatData), object.__new__(FloatAttr)
    data.__dict__["data"] = number
    fields = attribute.__dict__
    fields["value"], fields["type"] = data, type
    return attribute
