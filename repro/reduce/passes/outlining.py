"""Make a function of what is deep inside other ops.

Unwrapping leaves results unused, and most passes then delete the op before they meet the bug.
A function returns them.
"""

from collections.abc import Iterator
from functools import partial

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, UnregisteredOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from repro.ir.symbols import children, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op


def outline_ops(problem: Problem) -> None:
    module = problem.module

    def edits(op: Operation) -> Iterator[Edit]:
        if op.parent is None or surgery.is_stand_in(op) or surgery.signature_of(op):
            return
        if not surgery.is_terminator(op):
            yield partial(_outline, module, [op])
            return
        body = [other for other in op.parent.ops if not (other is op or surgery.is_stand_in(other))]
        if len(body) > 1:
            yield partial(_outline, module, body)

    edit_each_op(problem, edits)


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
