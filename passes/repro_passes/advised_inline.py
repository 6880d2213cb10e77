"""`advised-inline`: an advisor decides for each `func.call` whether to inline it, callees first.

Nobody is asked about a call that cannot be inlined: to a declaration or a recursive function,
marked `no_inline`, or in a place where the callee's body would not be valid. A private function
is erased once it has been inlined and nothing mentions it any more.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import cf, func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import ConstantLike, HasParent, SymbolTable

from repro.decisions import Advisor, TensorSpec
from repro.ir.symbols import ancestors
from repro_passes.advised import AdvisedPass

# Where LLVM's inliner has the same feature, it has the same name.
FEATURES = (
    TensorSpec("callee_ops"),
    TensorSpec("callee_basic_block_count"),
    TensorSpec("callee_users"),
    TensorSpec("callee_is_private"),
    TensorSpec("caller_ops"),
    TensorSpec("arguments"),
    TensorSpec("nr_ctant_params"),
    TensorSpec("loop_depth"),
)
DECISION = TensorSpec("inlining_decision")

MAX_CALLER_OPS = 100_000
_LOOPS = ("scf.for", "scf.while", "scf.parallel", "affine.for", "affine.parallel")


@dataclass(frozen=True)
class AdvisedInlinePass(AdvisedPass):
    """Inlines the calls that the ONNX `model`, or else a heuristic, chooses."""

    name = "advised-inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables = [inner for inner in op.walk(region_first=True) if inner.has_trait(SymbolTable)]
        with Advisor(FEATURES, DECISION, policy=self.policy()) as advisor:
            for table in tables:
                _Inliner(table, advisor).run()


class _Inliner:
    """Inlines the calls among the functions of one symbol table."""

    def __init__(self, table: Operation, advisor: Advisor) -> None:
        self._table = table
        self._advisor = advisor
        self._functions = {
            op.sym_name.data: op for op in table.regions[0].ops if isinstance(op, func.FuncOp)
        }
        self._sizes = {name: _size(function) for name, function in self._functions.items()}
        self._users = Counter(map(_callee, _calls(table)))

    def run(self) -> None:
        graph = {
            name: [callee for callee in map(_callee, _calls(op)) if callee in self._functions]
            for name, op in self._functions.items()
        }
        order = _post_order(graph, graph, set())
        recursive = _recursive(graph, order)
        inlined: set[str] = set()
        for caller in order:
            for call in _calls(self._functions[caller]):
                name = _callee(call)
                if name in graph and name not in recursive and self._consider(call, caller, name):
                    inlined.add(name)
        self._erase_unused([name for name in reversed(order) if name in inlined])

    def _consider(self, call: func.CallOp, caller: str, name: str) -> bool:
        """Ask the advisor about one call, inline it if so advised, and say whether it was."""
        callee = self._functions[name]
        size = self._sizes[name]
        if self._sizes[caller] + size > MAX_CALLER_OPS or not _can_inline(call, callee):
            return False
        constants = sum(
            isinstance(value.owner, Operation) and value.owner.has_trait(ConstantLike)
            for value in call.arguments
        )
        depth = sum(outer.name in _LOOPS for outer in ancestors(call))
        features = {
            "callee_ops": size,
            "callee_basic_block_count": len(callee.body.blocks),
            "callee_users": self._users[name],
            "callee_is_private": _is_private(callee),
            "caller_ops": self._sizes[caller],
            "arguments": len(call.arguments),
            "nr_ctant_params": constants,
            "loop_depth": depth,
        }
        # The heuristic: the only call to a private function costs nothing to inline. Otherwise the
        # callee must be small, though less so when constants may fold or the call is in a loop.
        only_call = _is_private(callee) and self._users[name] == 1
        default = only_call or size <= (8 + 4 * constants) * (2 if depth else 1)
        if not self._advisor.decide(features, default=default, site=f"@{caller} calls @{name}"):
            return False
        # The call goes, and so does a single block's return. Other returns become branches.
        self._sizes[caller] += size - (2 if _is_straight(callee) else 1)
        self._users[name] -= 1
        self._users.update(map(_callee, _calls(callee)))
        _inline(call, callee)
        return True

    def _erase_unused(self, callers_first: list[str]) -> None:
        if not callers_first:
            return
        mentions = Counter(_mentions(self._table))
        for name in callers_first:
            function = self._functions[name]
            if _is_private(function) and mentions[name] == 1:  # Its own definition.
                mentions.subtract(_mentions(function))
                Rewriter.erase_op(function)


def _callee(call: func.CallOp) -> str:
    return call.callee.root_reference.data


def _size(function: func.FuncOp) -> int:
    return sum(1 for _ in function.body.walk())


def _is_private(function: func.FuncOp) -> bool:
    return function.sym_visibility == StringAttr("private")


def _is_straight(function: func.FuncOp) -> bool:
    """Whether the function is a single block that returns."""
    return len(function.body.blocks) == 1 and function.get_return_op() is not None


def _calls(op: Operation) -> list[func.CallOp]:
    """The calls in `op`, but not those in a nested symbol table, where names mean other things."""
    calls: list[func.CallOp] = []
    for region in op.regions:
        for block in region.blocks:
            for inner in block.ops:
                if isinstance(inner, func.CallOp):
                    calls.append(inner)
                elif inner.regions and not inner.has_trait(SymbolTable):
                    calls += _calls(inner)
    return calls


def _post_order(graph: Mapping[str, list[str]], roots: Iterable[str], seen: set[str]) -> list[str]:
    """The unseen nodes that `roots` reach. It is iterative, as call chains can be long."""
    order: list[str] = []
    path: list[str] = []
    pending = [iter(roots)]
    while pending:
        node = next((node for node in pending[-1] if node not in seen), None)
        if node is not None:
            seen.add(node)
            path.append(node)
            pending.append(iter(graph[node]))
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def _recursive(graph: Mapping[str, list[str]], post_order: list[str]) -> set[str]:
    """The functions on a cycle of calls, by Kosaraju's algorithm."""
    callers: dict[str, list[str]] = {name: [] for name in graph}
    for caller, callees in graph.items():
        for callee in callees:
            callers[callee].append(caller)
    recursive: set[str] = set()
    seen: set[str] = set()
    for name in reversed(post_order):
        component = _post_order(callers, [name], seen)
        if len(component) > 1 or name in graph[name]:
            recursive.update(component)
    return recursive


def _can_inline(call: func.CallOp, callee: func.FuncOp) -> bool:
    entry = callee.body.first_block
    if entry is None or entry.first_op is None:
        return False
    if any(op.get_attr_or_prop("no_inline") is not None for op in (call, callee)):
        return False
    if isinstance(call.parent_op(), func.FuncOp):
        return True
    # Another op's region may allow only one block, and its values are no valid affine symbols.
    return (
        _is_straight(callee)
        and not any(op.has_trait(HasParent) for op in entry.ops if op is not entry.last_op)
        and not any(op.name.startswith("affine.") for op in entry.walk())
    )


def _inline(call: func.CallOp, callee: func.FuncOp) -> None:
    body = callee.body.clone()
    entry, *others = body.blocks
    returns = [block.last_op for block in body.blocks if isinstance(block.last_op, func.ReturnOp)]
    if _is_straight(callee):
        Rewriter.inline_block(entry, InsertPoint.before(call), call.arguments)
        Rewriter.replace_op(call, [], returns[0].arguments)
        Rewriter.erase_op(returns[0])
        return
    head = call.parent_block()
    assert head is not None
    assert head.parent is not None
    tail = head.split_before(call, arg_types=call.result_types)
    for op in returns:
        Rewriter.replace_op(op, cf.BranchOp(tail, *op.arguments))
    Rewriter.inline_block(entry, InsertPoint.at_end(head), call.arguments)
    head.parent.insert_block_before([body.detach_block(block) for block in others], tail)
    Rewriter.replace_op(call, [], tail.args)


def _mentions(root: Operation) -> Iterator[str]:
    """Every string that may name a symbol. Dialects refer to functions in many ways."""
    pending: list[Attribute] = []
    for op in root.walk():
        pending += [*op.attributes.values(), *op.properties.values()]
    while pending:
        match pending.pop():
            case StringAttr(data=text):
                yield text
                # An attribute of an unregistered dialect is kept as its text.
                for quoted, bare in re.findall(r'@(?:"([^"]*)"|([\w$.]+))', text):
                    yield quoted or bare
            case ArrayAttr(data=items):
                pending += items
            case DictionaryAttr(data=entries):
                pending += entries.values()
            case ParametrizedAttribute(parameters=parameters):
                pending += parameters
