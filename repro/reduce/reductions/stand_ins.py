"""Get rid of stand-ins: the casts from nothing that provide the values of deleted ops."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, takewhile
from operator import is_not

from xdsl.ir import Operation, SSAValue

from repro.compat.links import replace_uses
from repro.ir.symbols import ancestors, is_isolated, signature_of, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks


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
    for result in stand_in.results:
        if result.first_use:
            if result.type not in visible:
                return False
            replace_uses(result, visible[result.type])
    stand_in.detach()
    return True


def _pass_in(stand_in: Operation, parent: Operation) -> None:
    """Move a stand-in out of its isolated `parent`, which gets the values as operands."""
    block = stand_in.parent
    assert block is not None
    used = [result for result in stand_in.results if result.first_use]
    types = [result.type for result in used]
    position = min(len(block.args), len(parent.operands))
    for offset, result in enumerate(used):
        replace_uses(result, block.insert_arg(result.type, position + offset))
    stand_in.detach()
    surgery.insert_operands(parent, position, surgery.stand_ins(types, parent))


def _enclosing_function(op: Operation) -> Operation | None:
    return next((outer for outer in ancestors(op) if signature_of(outer) is not None), None)


def _make_arguments(stand_ins: list[Operation]) -> None:
    for stand_in in stand_ins:
        function = _enclosing_function(stand_in)
        assert function is not None
        entry = function.regions[0].blocks[0]
        for result in stand_in.results:
            if result.first_use:
                replace_uses(result, entry.insert_arg(result.type, len(entry.args)))
        stand_in.detach()
        surgery.set_signature(function, inputs=entry.arg_types)


def _stand_ins_before(op: Operation) -> list[Operation]:
    """The first stand-in of each enclosing block, where it comes before `op`."""
    found: list[Operation] = []
    inner: Operation | None = op
    while inner is not None and inner.parent is not None:
        earlier = takewhile(partial(is_not, inner), inner.parent.ops)
        found += islice(filter(surgery.is_stand_in, earlier), 1)
        inner = inner.parent_op()
    return found[::-1]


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
