"""Get rid of stand-ins: the casts from nothing that provide the values of deleted ops.

They cannot be run, so for a check that runs the IR, `fill_stand_ins` replaces all of them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, takewhile
from operator import is_not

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
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks

_RAW_NUMBERS = re.compile(r"((?:tensor|vector)<(?:\d+x)*)?(?:(i\d+|index)|b?f\d\d)>?")


def replace_stand_ins(problem: Problem) -> None:
    """Replace stand-ins by function arguments or by other values. Merge those that must stay."""
    used = [op for op in walk(problem.module) if surgery.is_stand_in(op) and surgery.is_used(op)]
    in_functions = [op for op in used if _enclosing_function(op)]
    edit_in_chunks(problem, in_functions, _make_arguments)

    def edits(op: Operation) -> Iterator[Edit]:
        if surgery.is_stand_in(op) and (parent := op.parent_op()) is not None:
            yield partial(_use_visible_values, op)
            is_nested = parent.parent is not None
            if is_nested and is_isolated(parent) and not signature_of(parent):
                yield partial(_pass_in, op, parent)
            for other in _stand_ins_before(op):
                yield partial(_merge_stand_ins, other, op)
            yield from _reuse_edits(op.results)
        if signature_of(op) and (entry := op.regions[0].first_block):
            yield from _reuse_edits(entry.args)

    edit_each_op(problem, edits)


def _use_visible_values(stand_in: Operation) -> bool:
    """Replace a stand-in's results by arguments and results from earlier in its block."""
    block = stand_in.parent
    assert block is not None
    earlier = takewhile(partial(is_not, stand_in), block.ops)
    visible = {v.type: v for v in (*block.args, *(r for op in earlier for r in op.results))}
    for result in surgery.used(stand_in.results):
        if result.type not in visible:
            return False
        replace_uses(result, visible[result.type])
    stand_in.detach()
    return True


def _pass_in(stand_in: Operation, parent: Operation) -> None:
    """Move a stand-in out of its isolated `parent`, which gets the values as operands."""
    block = stand_in.parent
    assert block is not None
    used = surgery.used(stand_in.results)
    types = [result.type for result in used]
    position = min(len(block.args), len(parent.operands))
    for offset, result in enumerate(used):
        replace_uses(result, block.insert_arg(result.type, position + offset))
    stand_in.detach()
    surgery.insert_operands(parent, position, surgery.stand_ins(types, parent))


def _enclosing_function(op: Operation) -> Operation | None:
    return next(filter(signature_of, ancestors(op)), None)


def _make_arguments(stand_ins: list[Operation]) -> None:
    for stand_in in stand_ins:
        function = _enclosing_function(stand_in)
        assert function is not None
        entry = function.regions[0].blocks[0]
        for result in surgery.used(stand_in.results):
            replace_uses(result, entry.insert_arg(result.type, len(entry.args)))
        stand_in.detach()
        surgery.set_signature(function, inputs=entry.arg_types)


def _stand_ins_before(op: Operation) -> list[Operation]:
    """The first stand-in of each enclosing block, where it comes before `op`."""
    found: list[Operation] = []
    for inner in reversed([op, *ancestors(op)]):
        earlier = takewhile(partial(is_not, inner), inner.parent.ops if inner.parent else ())
        found += islice(filter(surgery.is_stand_in, earlier), 1)
    return found


def _merge_stand_ins(first: Operation, second: Operation) -> None:
    surgery.replace_by_stand_ins([*first.results, *second.results], first)
    first.detach()
    second.detach()


def _reuse_edits(values: Sequence[SSAValue]) -> Iterator[Edit]:
    """Replace values by the first of their type. They are then unused, and can be dropped."""
    first_of_type = {value.type: value for value in reversed(values)}
    spare = [v for v in values if v.first_use and v is not first_of_type[v.type]]

    def reuse(chunk: list[SSAValue]) -> None:
        for value in chunk:
            replace_uses(value, first_of_type[value.type])

    if len(spare) > 1:
        yield partial(reuse, spare)
    yield from (partial(reuse, [value]) for value in spare)


def fill_stand_ins(module: ModuleOp, kind: str) -> bool:
    """Replace each stand-in by real values. False if one has to stay.

    `kind` is "arguments" or "constants". A function that is called cannot gain arguments, so it
    gets constants too. For a type that has no constant, an earlier value of that type is used.
    """
    stand_ins = [op for op in walk(module) if surgery.is_stand_in(op)]
    called = set(referenced_symbols(module)) if stand_ins and kind == "arguments" else set()
    for stand_in in stand_ins:
        scopes = (op for op in ancestors(stand_in) if is_isolated(op) or signature_of(op))
        if signature_of(function := next(scopes, module)) is None:
            return False
        if kind == "arguments" and symbol_name(function) not in called:
            _make_arguments([stand_in])
            continue
        for result in surgery.used(stand_in.results):
            visible = (value for value in _values_before(stand_in) if value.type == result.type)
            if (value := _constant(function, result.type) or next(visible, None)) is None:
                return False
            replace_uses(result, value)
        stand_in.detach()
    return True


def _constant(function: Operation, type: Attribute) -> SSAValue | None:
    """A constant 1, shared within the function. It is safe as a divisor, a step and a shift."""
    from xdsl.dialects.arith import ConstantOp

    if (one := _one(type)) is None:
        return None
    first = function.regions[0].blocks[0].first_op
    assert first is not None
    op: Operation | None = first
    while op is not None and op_name(op) == ConstantOp.name:
        if op.properties.get("value") == one:
            return op.results[0]
        op = op.next_op
    is_raw = isinstance(type, RawType)
    cls = UnregisteredOp.with_name(ConstantOp.name) if is_raw else ConstantOp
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
