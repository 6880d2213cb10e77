"""Stand-in casts cannot be run. For a check that runs the IR, real values take their place."""

import re
from collections.abc import Iterator

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    TensorType,
    UnregisteredOp,
    VectorType,
)
from xdsl.ir import Attribute, Operation, SSAValue

from repro.compat.links import replace_uses
from repro.ir.symbols import (
    ancestors,
    is_isolated,
    op_name,
    referenced_symbols,
    signature_of,
    symbol_name,
    walk,
)
from repro.ir.text.plain import RawAttribute, RawType
from repro.reduce import surgery

_RAW_NUMBERS = re.compile(r"((?:tensor|vector)<(?:\d+x)*)?(?:(i\d+|index)|b?f\d\d)>?")


def fill_stand_ins(module: ModuleOp, kind: str) -> bool:
    """Replace each stand-in by real values. False if one has to stay.

    `kind` is "arguments" or "constants". A function that is called cannot gain arguments, so it
    gets constants too. For a type that has no constant, an earlier value of that type is used.
    """
    stand_ins = [op for op in walk(module) if surgery.is_stand_in(op)]
    called = set(referenced_symbols(module)) if stand_ins and kind == "arguments" else set()
    for stand_in in stand_ins:
        function = next(
            (a for a in ancestors(stand_in) if is_isolated(a) or signature_of(a)), module
        )
        if signature_of(function) is None:
            return False
        may_add_arguments = kind == "arguments" and symbol_name(function) not in called
        for result in (result for result in stand_in.results if result.first_use):
            if may_add_arguments:
                value: SSAValue | None = _new_argument(function, result.type)
            else:
                value = _constant(function, result.type) or _visible_value(stand_in, result.type)
            if value is None:
                return False
            replace_uses(result, value)
        stand_in.detach()
    return True


def _new_argument(function: Operation, type: Attribute) -> SSAValue:
    entry = function.regions[0].blocks[0]
    argument = entry.insert_arg(type, len(entry.args))
    surgery.set_signature(function, inputs=entry.arg_types)
    return argument


def _constant(function: Operation, type: Attribute) -> SSAValue | None:
    """A constant 1, shared within the function. It is safe as a divisor, a step and a shift."""
    if (one := _one(type)) is None:
        return None
    first = function.regions[0].blocks[0].first_op
    assert first is not None
    op: Operation | None = first
    while op is not None and op_name(op) == arith.ConstantOp.name:
        if op.properties.get("value") == one:
            return op.results[0]
        op = op.next_op
    is_raw = isinstance(type, RawType)
    cls = UnregisteredOp.with_name(arith.ConstantOp.name) if is_raw else arith.ConstantOp
    constant = cls.create(properties={"value": one}, result_types=[type])
    surgery.insert_before(first, constant)
    return constant.results[0]


def _one(type: Attribute) -> Attribute | None:
    if isinstance(type, RawType) and (found := _RAW_NUMBERS.fullmatch(type.data)):
        number = "1" if found[2] else "1.0"
        return RawAttribute(f"{f'dense<{number}>' if found[1] else number} : {type.data}")
    if isinstance(type, IntegerType | IndexType):
        return IntegerAttr(1, type)
    if isinstance(type, AnyFloat):
        return FloatAttr(1.0, type)
    if isinstance(type, TensorType | VectorType) and type.has_static_shape():
        element = _one(type.element_type)
        if isinstance(element, IntegerAttr | FloatAttr):
            return DenseIntOrFPElementsAttr.from_list(type, [element.value.data])
    return None


def _visible_value(op: Operation, type: Attribute) -> SSAValue | None:
    return next((value for value in _values_before(op) if value.type == type), None)


def _values_before(op: Operation) -> Iterator[SSAValue]:
    """The values that `op` can use, nearest first, but for those of stand-ins."""
    for inner in (op, *ancestors(op)):
        if (inner is not op and is_isolated(inner)) or inner.parent is None:
            return
        earlier = inner.prev_op
        while earlier is not None:
            if not surgery.is_stand_in(earlier):
                yield from earlier.results
            earlier = earlier.prev_op
        yield from inner.parent.args
        if (region := inner.parent.parent) is not None:
            yield from region.blocks[0].args
