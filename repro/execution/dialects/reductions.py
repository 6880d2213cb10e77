"""The ways to combine two numbers that `memref.atomic_rmw` and others name by a `kind`."""

import operator
from functools import partial
from typing import Any

from xdsl.ir import Attribute

from repro.execution.dialects.arith import extreme_number, extremum
from repro.execution.machine import first_poison
from repro.execution.scalars import bit_width, fitter, unsigned

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("add", "addi", "addf"), operator.add),
    **dict.fromkeys(("mul", "muli", "mulf"), operator.mul),
    **dict.fromkeys(("and", "andi"), operator.and_),
    **dict.fromkeys(("or", "ori"), operator.or_),
    **dict.fromkeys(("xor", "xori"), operator.xor),
    **dict.fromkeys(("mins", "minsi", "minu", "minui"), min),
    **dict.fromkeys(("maxs", "maxsi", "maxu", "maxui"), max),
    "minimumf": partial(extremum, min),
    "maximumf": partial(extremum, max),
    "minnumf": partial(extreme_number, min),
    "maxnumf": partial(extreme_number, max),
    "assign": lambda old, new: new,
}

ATOMIC_KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)
"""In the order in which MLIR 22 numbers them."""


def combine(kind: str, type: Attribute, old: Any, new: Any) -> Any:
    if (poison := first_poison([new] if kind == "assign" else [old, new])) is not None:
        return poison
    if kind.startswith(("minu", "maxu")):
        old, new = unsigned(old, bit_width(type)), unsigned(new, bit_width(type))
    return fitter(type)(_KINDS[kind](old, new))
