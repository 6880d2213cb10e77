"""Delete ops, take them out of the ops around them, and make functions of what is deep inside."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, UnregisteredOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from repro.compat.links import replace_uses
from repro.ir.symbols import (
    ancestors,
    children,
    count_ops,
    describe_op,
    op_name,
    signature_of,
    walk,
)
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, edit_in_chunks

_MOST_SUSPECTS = 3


def delete_ops(problem: Problem, start: int = 0, stop: int | None = None) -> None:
    """Delete ops level by level from the top, so that whole functions go before their insides.

    `start` and `stop` choose some of the levels. The module's own ops are level 0.
    """
    for depth in islice(count(1), start, stop):
        level: list[Operation] = [problem.module]
        for _ in range(depth):
            level = [child for op in level for child in children(op)]
        if not level:
            return
        edit_in_chunks(problem, list(filter(_is_deletable, level)), surgery.delete)
        # A function that is still called cannot go, but its body can.
        functions = [op for op in level if op.parent and _has_removable_body(op)]
        edit_in_chunks(problem, functions, _make_declarations)


def _is_deletable(op: Operation) -> bool:
    return not surgery.is_terminator(op) and not (surgery.is_stand_in(op) and surgery.is_used(op))


def _has_removable_body(op: Operation) -> bool:
    return op.get_attr_or_prop("function_type") is not None and any(r.blocks for r in op.regions)


def _make_declarations(functions: list[Operation]) -> None:
    for function in functions:
        for region in function.regions:
            surgery.delete_blocks(list(region.blocks))
        if op_name(function) == "func.func":
            function.properties["sym_visibility"] = StringAttr("private")


def bypass_ops(problem: Problem) -> None:
    """Delete a used op without a stand-in, which may not be allowed there, or may hide the bug.

    Its users get one of its operands, or the results of an earlier op like it, or are deleted too.
    """

    def edits(op: Operation) -> Iterator[Edit]:
        if op.parent is None or not surgery.is_used(op) or surgery.is_stand_in(op):
            return
        for operand in dict.fromkeys(op.operands):
            if op.result_types == (operand.type,):
                yield partial(_forward, op, operand)
        if twin := _earlier_twin(op):
            yield partial(_forward, op, *twin.results)
        yield partial(_delete_with_users, op)

    edit_each_op(problem, edits)


def _earlier_twin(op: Operation) -> Operation | None:
    """The nearest earlier op in the block with the same class and result types."""
    twin = op.prev_op
    while twin is not None and (type(twin), twin.result_types) != (type(op), op.result_types):
        twin = twin.prev_op
    return twin


def _forward(op: Operation, *values: SSAValue) -> None:
    for result, value in zip(op.results, values, strict=True):
        replace_uses(result, value)
    surgery.delete([op])


def _delete_with_users(op: Operation) -> bool:
    """Delete `op` and all that depends on it. False if that is `op` alone, which was tried."""
    doomed, seen = [op], {op}
    for each in doomed:
        for user in (use.operation for result in each.results for use in result.uses):
            if user not in seen and not surgery.is_terminator(user):
                seen.add(user)
                doomed.append(user)
    surgery.delete(doomed)
    return len(doomed) > 1


def unwrap_ops(problem: Problem) -> None:
    """Replace an op by the ops in one of its regions, or empty that region."""

    def edits(op: Operation) -> Iterator[Edit]:
        if op.parent is None:
            return
        for region in op.regions:
            block = region.first_block
            if block is None:
                continue
            # A function that provides values stays: its arguments read better than stand-ins.
            needs_values = any(arg.first_use for arg in block.args) or any(
                map(surgery.is_stand_in, block.ops)
            )
            if block is region.last_block and not (needs_values and signature_of(op)):
                yield partial(_unwrap, op, block)
            if not isinstance(op, ModuleOp) and not signature_of(op):
                yield partial(surgery.delete_blocks, list(region.blocks))
        # An unregistered op may only look like a terminator, unless its name says that it is one.
        is_guess = isinstance(op, UnregisteredOp) and not op_name(op).endswith(
            (".return", ".yield")
        )
        if is_guess and surgery.is_terminator(op):
            yield partial(surgery.delete, [op])

    edit_each_op(problem, edits)


def _unwrap(op: Operation, block: Block) -> None:
    body = [child for child in block.ops if not surgery.is_terminator(child)]
    for child in body:
        child.detach()
    surgery.insert_before(op, *body)
    surgery.replace_by_stand_ins(block.args, body[0] if body else op)
    surgery.delete([op])


def outline_ops(problem: Problem) -> None:
    """Replace the whole module by a function that holds one op, or the ops of one block.

    Unwrapping would leave their results unused, and most passes then delete the ops before they
    meet the bug. A function returns the results.
    """
    module = problem.module

    def edits(op: Operation) -> Iterator[Edit]:
        if op.parent is None or surgery.is_stand_in(op) or signature_of(op):
            return
        if not surgery.is_terminator(op):
            yield partial(_outline, module, [op])
            return
        body = [other for other in op.parent.ops if not (other is op or surgery.is_stand_in(other))]
        if len(body) > 1:
            yield partial(_outline, module, body)

    edit_each_op(problem, edits)


def outline_failing_op(problem: Problem) -> None:
    """A short cut past the many tries of `delete_ops`: often the op that failed is enough alone.

    Without locations, all ops of its name are suspects. An op outside any function is passed over,
    as it may need none.
    """
    module, name = problem.module, problem.failing_op
    named = (op for op in walk(module) if describe_op(op) == name) if name else ()
    inside = (op for op in named if any(map(signature_of, ancestors(op))))
    suspects = islice((op for op in inside if not surgery.is_terminator(op)), _MOST_SUSPECTS)
    # The module, a function and its return stay in any case.
    gaining = (op for op in suspects if count_ops(module) > count_ops(op) + 3)
    problem.try_edits(partial(_outline, module, [op]) for op in gaining)


def _outline(module: ModuleOp, body: list[Operation]) -> None:
    """Leave in the module only a function that holds `body`."""
    inside = {inner for op in body for inner in walk(op)}
    entry = Block()
    arguments: dict[SSAValue, SSAValue] = {}
    for user in (inner for op in body for inner in walk(op)):
        for index, value in enumerate(user.operands):
            owner = value.owner
            if (owner.parent_op() if isinstance(owner, Block) else owner) not in inside:
                if value not in arguments:
                    arguments[value] = entry.insert_arg(value.type, len(entry.args))
                user.operands[index] = arguments[value]
    results = [
        r for op in body for r in op.results if any(u.operation not in inside for u in r.uses)
    ]
    for op in body:
        op.detach()
        entry.add_op(op)
    surgery.delete(children(module))
    function, end = (
        UnregisteredOp.with_name(cls.name) if isinstance(body[0], UnregisteredOp) else cls
        for cls in (FuncOp, ReturnOp)
    )
    entry.add_op(end.create(operands=results))
    signature = FunctionType.from_lists(entry.arg_types, [result.type for result in results])
    properties = {"sym_name": StringAttr("f"), "function_type": signature}
    module.body.block.add_op(function.create(properties=properties, regions=[Region(entry)]))
