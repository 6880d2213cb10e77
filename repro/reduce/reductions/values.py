"""Drop operands, results and arguments, and shrink the input on which a miscompile shows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xdsl.dialects.builtin import FunctionType, SymbolRefAttr
from xdsl.ir import Block, Operation
from xdsl.irdl import IRDLOperation, VariadicDef

from repro.ir.symbols import signature_of, symbol_name, walk
from repro.reduce import surgery
from repro.reduce.problem import Edit, Problem, edit_each_op, in_chunks

T = TypeVar("T")
_Drop = Callable[[Collection[int]], object]

_MOST_INPUT_ROUNDS = 100
"""Without a limit, an array whose every element matters would take a round for each."""


def shrink_signatures(problem: Problem) -> None:
    """Drop the results and the unused arguments of functions, and of the calls to them."""
    for function in [op for op in walk(problem.module) if signature_of(op)]:
        signature, entry = _signature(function), function.regions[0].first_block
        results = range(len(signature.outputs))
        _drop_by_index(problem, results, partial(_drop_outputs, problem.module, function))
        used = {arg.index for arg in entry.args if arg.first_use} if entry else set()
        unused = _without(range(len(signature.inputs)), used)
        _drop_by_index(problem, unused, partial(_drop_inputs, problem.module, function))


def _drop_by_index(problem: Problem, indices: Sequence[int], drop: _Drop) -> None:
    """Try dropping `indices` in chunks. `drop` gets positions adjusted for earlier drops."""
    gone: set[int] = set()

    def edit(chunk: list[int]) -> None:
        drop({index - sum(earlier < index for earlier in gone) for index in chunk})

    def try_chunks(offered: Iterable[list[int]]) -> int | None:
        chunks = list(offered)
        if (hit := problem.try_edits(partial(edit, chunk) for chunk in chunks)) is not None:
            gone.update(chunks[hit])
        return hit

    in_chunks(indices, try_chunks)


def _signature(function: Operation) -> FunctionType:
    signature = signature_of(function)
    assert signature is not None
    return signature


def _calls_to(module: Operation, function: Operation) -> list[Operation]:
    callee = SymbolRefAttr(symbol_name(function) or "")
    return [op for op in walk(module) if op.get_attr_or_prop("callee") == callee]


def _without(items: Iterable[T], indices: Collection[int]) -> list[T]:
    return [item for index, item in enumerate(items) if index not in indices]


def _drop_outputs(module: Operation, function: Operation, indices: Collection[int]) -> None:
    surgery.set_signature(function, outputs=_without(_signature(function).outputs, indices))
    for end in surgery.exits(function):
        surgery.drop_operands(end, indices)
    for call in _calls_to(module, function):
        surgery.drop_results(call, indices)


def _drop_inputs(module: Operation, function: Operation, indices: Collection[int]) -> None:
    surgery.set_signature(function, inputs=_without(_signature(function).inputs, indices))
    if (entry := function.regions[0].first_block) is not None:
        for index in sorted(indices, reverse=True):
            surgery.drop_argument(entry, index)
    for call in _calls_to(module, function):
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


def _subsets(drop: _Drop, indices: Sequence[int]) -> Iterator[Edit]:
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
