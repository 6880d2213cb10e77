"""Run one step on every op that its anchor matches.

xDSL's passes take a module, so any other op is moved into a scratch module while the pass runs,
beside declarations of the symbols that it uses.
"""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from repro.compat.links import ops_in
from repro.compat.snapshot import Snapshot
from repro.ir.symbols import (
    ancestors,
    children,
    declarations_for,
    describe_op,
    enclosing_symbol_table,
    first_outside_value,
    is_isolated,
    op_name,
    symbol_name,
    walk,
)
from repro.ir.text.writer import write_ir
from repro.pipeline.model import HoldsStep, Step

Symbols = list[tuple[str, dict[str, Attribute]]]


class Loan(NamedTuple):
    """An op that is in a scratch module while a pass runs, and the place that it came from."""

    scratch: ModuleOp
    declared: frozenset[str | None]
    block: Block
    following: Operation | None


loans: ContextVar[tuple[Loan, ...]] = ContextVar("loans", default=())


def ops_of(block: Block) -> list[Operation]:
    """The block's ops, including, where it belongs, one that is now in a scratch module."""
    ops = ops_in(block)
    for loan in loans.get():
        if loan.block is block:
            at = ops.index(loan.following) if loan.following else len(ops)
            ops[at:at] = (
                op for op in children(loan.scratch) if symbol_name(op) not in loan.declared
            )
    return ops


@dataclass(frozen=True)
class StepAsPass(ModulePass, HoldsStep):
    """An anchored step in the form of a pass, so that xDSL's `PassPipeline` can hold it."""

    name = "anchored-step"

    step: Step

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_step(self.step, ctx, matches(self.step.anchor, op))


def matches(anchor: tuple[str, ...], module: Operation) -> list[Operation]:
    found = [module]
    for name in anchor:
        found = [
            child
            for parent in found
            for child in children(parent)
            if (is_isolated(child) if name == "any" else op_name(child) == name)
        ]
    return found


def apply_step(
    step: Step,
    ctx: Context,
    targets: Sequence[Operation],
    on_target: Callable[[Operation], None] = lambda target: None,
) -> None:
    assert step.pass_ is not None
    parent, table = None, {}
    for target in targets:
        on_target(target)
        if isinstance(target, ModuleOp):
            step.pass_.apply(ctx, target)
            continue
        if target.parent is not parent:
            parent, table = target.parent, enclosing_symbol_table(target)
        for replacement in _apply_in_scratch_module(step.pass_, ctx, target, table):
            if (name := symbol_name(replacement)) in table:
                table[name] = replacement


def _apply_in_scratch_module(
    pass_: ModulePass, ctx: Context, target: Operation, table: Mapping[str, Operation]
) -> list[Operation]:
    """Returns what stands in the target's place afterwards."""
    is_linked = target.operands or target.successors or any(r.uses for r in target.results)
    if is_linked or (not is_isolated(target) and first_outside_value(target)):
        raise PassFailedException(
            f"{op_name(target)} shares values with the IR around it, so it cannot be an anchor"
        )
    block, following = target.parent, target.next_op
    assert block is not None
    declarations = declarations_for(target, table)
    before = [(Snapshot(declaration), _symbols_in(declaration)) for declaration in declarations]
    attributes = _module_attributes(target)
    target.detach()
    scratch = ModuleOp([target, *declarations], attributes)
    kept = [target]
    declared = frozenset(map(symbol_name, declarations))
    lent = loans.set((*loans.get(), Loan(scratch, declared, block, following)))
    try:
        pass_.apply(ctx, scratch)
        others = children(scratch)
        for snapshot, symbols in before:
            others.remove(_find_unchanged(snapshot, symbols, others))
        if scratch.attributes != attributes:
            raise _beyond_anchor("changed the attributes of the module")
        if len(others) > 1:
            added = min(others, key=lambda op: symbol_name(op) == symbol_name(target))
            raise _beyond_anchor(f"added {describe_op(added)} beside its anchor")
        kept = others
    finally:
        loans.reset(lent)
        if kept == [target] and target.parent is None:
            name = symbol_name(target)
            kept = [op for op in children(scratch) if symbol_name(op) == name][:1] or kept
        for op in kept:
            if op.parent is not None:
                op.detach()
            if following is None:
                block.add_op(op)
            else:
                block.insert_op_before(op, following)
    return kept


def _module_attributes(op: Operation) -> dict[str, Attribute]:
    return next(
        (dict(outer.attributes) for outer in ancestors(op) if isinstance(outer, ModuleOp)), {}
    )


def _find_unchanged(before: Snapshot, symbols: Symbols, candidates: list[Operation]) -> Operation:
    """The declaration, or an equal copy: a pass such as `mlir-opt` rebuilds every op."""
    [declaration] = before.roots
    for op in candidates:
        if symbol_name(op) == symbol_name(declaration):
            # A declaration that has kept its body, as a gpu.module does, may be optimized by the
            # pass like any code. Only its symbols need be the same.
            if len(before.ops["op"]) > 1 and _symbols_in(op) == symbols:
                return op
            now = Snapshot(op)
            if now.same_as(before) or write_ir(now, {}).text == write_ir(before, {}).text:
                return op
    raise _beyond_anchor(f"changed {describe_op(declaration)}, which is outside its anchor")


def _symbols_in(root: Operation) -> Symbols:
    """All that the anchor can see of `root`."""
    return [(op.name, op.properties | op.attributes) for op in walk(root) if symbol_name(op)]


def _beyond_anchor(deed: str) -> PassFailedException:
    return PassFailedException(f"the pass {deed}; run this pass at module level")
