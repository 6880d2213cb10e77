"""Drop operands, results and arguments, and shrink the input on which a miscompile shows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Block, Operation
from xdsl.irdl import IRDLOperation, VariadicDef

from repro.ir.symbols import signature_of, symbol_name, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, in_chunks

T = TypeVar("T")

_MOST_INPUT_ROUNDS = 100
"""Without a limit, an array whose every element matters would take a round for each."""


def shrink_signatures(problem: Problem) -> None:
    """Drop the results and the unused arguments of functions, and of the calls to them."""
    for function in [op for op in walk(problem.module) if signature_of(op)]:
        signature, entry = signature_of(function), function.regions[0].first_block
        assert signature is not None
        _drop_by_index(problem, function, range(len(signature.outputs)), _drop_function_results)
        unused = [i for i in range(len(signature.inputs)) if not entry or not _is_used(entry, i)]
        _drop_by_index(problem, function, unused, _drop_function_arguments)


def _is_used(block: Block, index: int) -> bool:
    return index < len(block.args) and block.args[index].first_use is not None


def _drop_by_index(
    problem: Problem,
    op: Operation,
    indices: Sequence[int],
    drop: Callable[[Operation, Collection[int]], object],
) -> None:
    """Try dropping `indices` in chunks. `drop` gets positions adjusted for earlier drops."""
    gone: set[int] = set()

    def edit(chunk: list[int]) -> None:
        drop(op, {index - sum(earlier < index for earlier in gone) for index in chunk})

    def try_chunks(chunks: list[list[int]]) -> int | None:
        if (hit := problem.try_edits(partial(edit, chunk) for chunk in chunks)) is not None:
            gone.update(chunks[hit])
        return hit

    in_chunks(indices, lambda chunks: try_chunks(list(chunks)))


def _calls_to(function: Operation) -> list[Operation]:
    top = function.get_toplevel_object()
    callee = SymbolRefAttr(symbol_name(function) or "")
    return (
        [op for op in walk(top) if op.get_attr_or_prop("callee") == callee]
        if isinstance(top, Operation)
        else []
    )


def _without(items: Iterable[T], indices: Collection[int]) -> list[T]:
    return [item for index, item in enumerate(items) if index not in indices]


def _drop_function_results(function: Operation, indices: Collection[int]) -> None:
    signature = signature_of(function)
    assert signature is not None
    surgery.set_signature(function, outputs=_without(signature.outputs, indices))
    for end in surgery.exits(function):
        surgery.drop_operands(end, indices)
    for call in _calls_to(function):
        surgery.drop_results(call, indices)


def _drop_function_arguments(function: Operation, indices: Collection[int]) -> None:
    signature = signature_of(function)
    assert signature is not None
    surgery.set_signature(function, inputs=_without(signature.inputs, indices))
    if (entry := function.regions[0].first_block) is not None:
        for index in sorted(indices, reverse=True):
            surgery.drop_argument(entry, index)
    for call in _calls_to(function):
        surgery.drop_operands(call, indices)


def drop_yielded_values(problem: Problem) -> None:
    """Drop the results of loops and other ops with regions."""

    def edits(op: Operation) -> Iterator[Edit]:
        for index in reversed(range(len(op.results) if op.regions else 0)):
            yield partial(_drop_yielded, op, index, carried=False)
            yield partial(_drop_yielded, op, index, carried=True)

    edit_each_op(problem, lambda op: map(problem.keeping_form, edits(op)))


def drop_values(problem: Problem) -> None:
    """Drop operands, and the block arguments and results that are unused."""

    def edits(op: Operation) -> Iterator[Edit]:
        if signature_of(op) is None:
            for region in op.regions:
                for arg in reversed(region.first_block.args if region.first_block else ()):
                    if not arg.first_use:
                        yield from _argument_edits(op, arg.block, arg.index)
        for region in op.regions:
            for block in list(region.blocks)[1:]:
                for arg in reversed(block.args):
                    if not arg.first_use:
                        yield partial(_drop_branch_argument, block, arg.index)
        if _may_vary(op, "operands"):
            yield from _subsets(partial(surgery.drop_operands, op), range(len(op.operands)))
        if _may_vary(op, "results") and not op.regions:
            unused = [result.index for result in op.results if not result.first_use]
            yield from _subsets(partial(surgery.drop_results, op), unused)

    edit_each_op(problem, lambda op: map(problem.keeping_form, edits(op)))


def _may_vary(op: Operation, part: str) -> bool:
    """Whether the op may have fewer "operands" or "results". If not, no edit would verify."""
    if not isinstance(op, IRDLOperation):
        return True
    return any(isinstance(item, VariadicDef) for _, item in getattr(op.get_irdl_definition(), part))


def _subsets(drop: Callable[[Collection[int]], object], indices: Sequence[int]) -> Iterator[Edit]:
    """Edits that drop all of `indices`, and then each alone."""
    if len(indices) > 1:
        yield partial(drop, indices)
    yield from (partial(drop, [index]) for index in reversed(indices))


def _argument_edits(op: Operation, block: Block, index: int) -> Iterator[Edit]:
    def drop_with_operand(operand: int) -> None:
        surgery.drop_argument(block, index)
        surgery.drop_operands(op, [operand])

    yield partial(surgery.drop_argument, block, index)
    # Operands match block arguments counting from the start in some ops, from the end in others.
    for operand in dict.fromkeys((index, index + len(op.operands) - len(block.args))):
        if 0 <= operand < len(op.operands):
            yield partial(drop_with_operand, operand)


def _drop_yielded(op: Operation, index: int, *, carried: bool) -> None:
    """Drop a result with what yields it; if `carried` round a loop, with its start value too."""
    from_end = len(op.results) - index
    for end in surgery.exits(op):
        surgery.drop_operands(end, [len(end.operands) - from_end])
    if carried:
        surgery.drop_operands(op, [len(op.operands) - from_end])
        for region in op.regions:
            surgery.drop_argument(region.blocks[0], len(region.blocks[0].args) - from_end)
    surgery.drop_results(op, [index])


def _drop_branch_argument(block: Block, index: int) -> None:
    """Drop a block's argument, and what each branch passes for it."""
    for use in sorted(block.uses, key=lambda use: use.index):
        branch = use.operation
        # A branch's operands end with those for each successor in turn.
        from_here = sum(len(target.args) for target in list(branch.successors)[use.index :])
        surgery.drop_operands(branch, [len(branch.operands) - from_here + index])
    surgery.drop_argument(block, index)


def shrink_input(problem: Problem) -> None:
    """For a miscompile, simplify the arguments of the call that shows it."""
    for _ in range(_MOST_INPUT_ROUNDS):
        if not problem.try_simpler_input():
            return
