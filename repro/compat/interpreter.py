"""What comparing results needs of xDSL's interpreter: private names, and what differs by release.

Nothing here imports the package `xdsl.interpreters`. That loads a dozen dialects, such as `riscv`
and `pdl`, which takes as long as the whole of a short `repro-opt`.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

from xdsl.dialects.builtin import (
    FloatAttr,
    FloatData,
    IntAttr,
    IntegerAttr,
    IntegerType,
    ShapedType,
)
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineExpr, AffineMap

from repro.compat.relied_on import INTERPRETER_NAMES, xdsl_version
from repro.errors import ReproError


def require_interpreter() -> None:
    """Raises `ReproError` if xDSL's interpreter lacks a private name that we rely on."""
    functions = importlib.import_module("xdsl.interpreter").InterpreterFunctions
    if not all(hasattr(functions, name) for name in INTERPRETER_NAMES):
        raise ReproError(
            f"the interpreter of xDSL {xdsl_version()} has changed, so results cannot be compared. "
            "Look for a newer xdsl-repro."
        )


def scalars_are_attributes() -> bool:
    """Whether interpreter functions take an `IntegerAttr` or a `FloatAttr`, not a Python number.

    The releases in which they do define `scalar_attr` in `xdsl.interpreters.builtin`.
    """
    package: Any = find_spec("xdsl.interpreters")
    module: Any = PathFinder.find_spec("builtin", package.submodule_search_locations)
    return "scalar_attr" in module.loader.get_code("builtin").co_names


def with_base(cls: type, module: str, name: str) -> Any:
    """`cls` or, once `module` has been imported, a subclass of both `cls` and its class `name`."""
    return _subclass(cls, getattr(sys.modules[module], name)) if module in sys.modules else cls


@cache
def _subclass(cls: type, base: type) -> type:
    return cls if issubclass(cls, base) else type(cls.__name__, (cls, base), {})


def indexing_maps(op: Any) -> Sequence[AffineMap]:
    """Those of a structured `linalg` op. Older releases do not give them for every named op."""
    with suppress(AttributeError, NotImplementedError):
        return [getattr(map, "data", map) for map in op.get_indexing_maps()]
    if op.name == "linalg.matmul":
        return [map.data for map in op.indexing_maps]
    rank = op.operands[-1].type.get_num_dims()
    identity = AffineMap.identity(rank)
    if op.name == "linalg.transpose":
        order = op.permutation.get_values()
        return identity, AffineMap(rank, 0, tuple(map(AffineExpr.dimension, order)))
    scalar = AffineMap(rank, 0, ())
    return [identity if isinstance(type, ShapedType) else scalar for type in op.operand_types]


def op_implementations(functions: Any) -> dict[type[Operation], Callable[..., Any]]:
    """The function for each op in a class of `InterpreterFunctions`.

    Raises `ValueError` if the class lacks `@register_impls`.
    """
    return dict(functions._impls())


def callable_ops(functions: Any) -> list[type[Operation]]:
    return [op_class for op_class, _ in functions._callable_impls()]


def external_names(functions: Any) -> list[str]:
    return [name for name, _ in functions._ext_impls()]


def unchecked_maker(type: Attribute) -> Callable[[Any], Any]:
    """Makes an `IntegerAttr` or a `FloatAttr` of a number that is known to fit `type`.

    xDSL's own checks cost more than most ops.
    """
    is_integer = isinstance(type, IntegerType)
    data_class, attribute_class = (IntAttr, IntegerAttr) if is_integer else (FloatData, FloatAttr)

    def make(number: Any) -> Any:
        data, attribute = object.__new__(data_class), object.__new__(attribute_class)
        data.__dict__["data"] = number
        fields = attribute.__dict__
        fields["value"], fields["type"] = data, type
        return attribute

    return make
