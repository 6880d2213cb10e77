"""A module made ready to run: which code runs each op, and why a function cannot be run."""

import importlib
import inspect
from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any

from xdsl.dialects.builtin import (
    IntegerAttr,
    ModuleOp,
    ShapedType,
    SymbolRefAttr,
    TensorType,
    VectorType,
)
from xdsl.interpreter import InterpreterFunctions, PythonValues, Successor
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr
from xdsl.traits import CallableOpInterface, IsTerminator, Pure, SymbolTable, is_side_effect_free

from repro.compat.interpreter import callable_ops, external_names, indexing_maps, op_implementations
from repro.interpreter.arrays import is_array, is_shaped, poison_of
from repro.interpreter.dialects import arith, control_flow, linalg, shaped
from repro.interpreter.elementwise import action_for
from repro.interpreter.machine import ACTIONS, Action, Machine, Plan
from repro.interpreter.values import (
    SCALARS_ARE_ATTRIBUTES,
    CannotRun,
    Poison,
    Stop,
    Undefined,
    boxer,
    first_poison,
    is_scalar,
)
from repro.ir.symbols import (
    children,
    op_name,
    referenced_symbols,
    signature_of,
    symbol_name,
    symbol_table,
    walk,
)
from repro.system.origins import imported_subclasses, is_from_xdsl, origin_of

_PURE_OPS = {"arith.select", "affine.apply", "affine.min"} | shaped.PURE_OPS
"""A pass may hoist these past their guards, so they give poison if they raise `Undefined`."""

_CAST = "builtin.unrealized_conversion_cast"
_POISONED_BY_ANY_OPERAND = {"affine.apply", "affine.min", _CAST}

_DECIDING_OPERANDS = {"scf.if": slice(1), "scf.for": slice(2), "affine.if": slice(None)}
"""For ops that a pass may hoist with their regions: the operands that decide what is run."""


def _is_projects(cls: type[InterpreterFunctions]) -> bool:
    """Whether `cls` is neither xDSL's nor ours, has registered its ops, and needs no arguments."""
    if cls is control_flow.CallFunctions or is_from_xdsl(cls) or inspect.isabstract(cls):
        return False
    try:
        op_implementations(cls)
        inspect.signature(cls).bind()
    except (ValueError, TypeError):
        return False
    return True


def _is_ours(op: Operation) -> bool:
    """Whether we run the op ourselves. A project's functions add ops, and replace none."""
    return (op.name in ACTIONS or op.name in arith.FORMULAS) and is_from_xdsl(op.__class__)


def is_function(op: Operation) -> bool:
    return op.has_trait(CallableOpInterface, value_if_unregistered=False) or (
        bool(op.regions) and op.get_attr_or_prop("function_type") is not None
    )


def has_body(function: Operation) -> bool:
    return any(block.first_op for region in function.regions for block in region.blocks)


def call_types(function: Operation) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The types of the arguments, and those of the results."""
    if (declared := signature_of(function)) is not None:
        return declared.inputs.data, declared.outputs.data
    if (interface := function.get_trait(CallableOpInterface)) is None:
        return (), ()
    arguments = interface.get_argument_types(function)
    return tuple(arguments), tuple(interface.get_result_types(function))


class Executable:
    """The functions of one symbol table, ready to run. Make a new one after the IR changes."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self._projects = list(filter(_is_projects, imported_subclasses(InterpreterFunctions)))
        self.function_classes: list[Any] = [*self._projects, control_flow.CallFunctions]
        if self._projects:
            # A project's functions may call `value_for_attribute`, which needs `BuiltinFunctions`.
            # Once that is imported, each new `Array` is also a `ShapedArray`, as they expect.
            builtin = importlib.import_module("xdsl.interpreters.builtin")
            self.function_classes.insert(0, builtin.BuiltinFunctions)
        self._implementations = {
            op_class: (cls, function)
            for cls in self.function_classes
            for op_class, function in op_implementations(cls).items()
        }
        self._callables = {op for cls in self.function_classes for op in callable_ops(cls)}
        self._externals = {name for cls in self.function_classes for name in external_names(cls)}
        self._symbols = symbol_table(module)
        self._plans: dict[int, Plan] = {}
        self._references: dict[int, list[Operation]] = {}

    def functions(self) -> list[Operation]:
        return [op for op in self._symbols.values() if is_function(op) and has_body(op)]

    def lookup(self, symbol: str | SymbolRefAttr) -> Operation:
        if isinstance(symbol, SymbolRefAttr) and symbol.nested_references:
            raise CannotRun(f"names {symbol}, which is in another symbol table")
        name = symbol if isinstance(symbol, str) else symbol.root_reference.data
        if name not in self._symbols:
            raise CannotRun(f"names @{name}, which is not defined")
        return self._symbols[name]

    def needs(self, function: Operation) -> list[Operation]:
        """`function`, and the functions and globals that it names, however indirectly."""
        needed, seen = [function], {id(function)}
        for op in needed:
            if id(op) not in self._references:
                names = referenced_symbols(op)
                self._references[id(op)] = [self._symbols[n] for n in names if n in self._symbols]
            needed += (other for other in self._references[id(op)] if id(other) not in seen)
            seen.update(map(id, self._references[id(op)]))
        return needed

    def obstacle(self, function: Operation) -> str | None:
        """Why `function` cannot be run, if that shows without running it."""
        arguments, results = call_types(function)
        for type in (*arguments, *results):
            if not is_scalar(type) and not is_array(type):
                return f"its signature has the type {type}"
        for needed in filter(is_function, self.needs(function)):
            if not has_body(needed) and symbol_name(needed) not in self._externals:
                return f"@{symbol_name(needed)} has no body"
            if needed.__class__ not in self._callables:
                return f"the interpreter lacks {op_name(needed)}"
            for op in walk(needed):
                if op is not needed and not self.can_run(op):
                    return f"the interpreter lacks {op_name(op)}"
        return None

    def origins(self, function: Operation) -> tuple[str, ...]:
        """What to `--load` for the project's own interpreter functions that `function` needs."""
        if not self._projects:
            return ()
        ops = [op for needed in self.needs(function) for op in walk(needed) if not _is_ours(op)]
        classes, names = {op.__class__ for op in ops}, set(map(symbol_name, ops))
        used = {self._implementations[op][0] for op in classes & set(self._implementations)}
        used.update(cls for cls in self._projects if names.intersection(external_names(cls)))
        return tuple(dict.fromkeys(origin_of(cls) for cls in self._projects if cls in used))

    def can_run(self, op: Operation) -> bool:
        if op.name == _CAST and len(op.operands) != len(op.results):
            return False
        return _is_ours(op) or op.__class__ in self._implementations

    def plan(self, block: Block) -> Plan:
        """The actions that run the ops of `block`, chosen once for all runs."""
        if (plan := self._plans.get(id(block))) is None:
            plan = self._plans[id(block)] = Plan(list(map(id, block.args)), [])
            for op in block.ops:
                ends = op.has_trait(IsTerminator, value_if_unregistered=False)
                results = None if ends else list(map(id, op.results))
                plan.ops.append((op, self.action(op), list(map(id, op.operands)), results))
        return plan

    def action(self, op: Operation) -> Action:
        if not self.can_run(op):
            return partial(_refuse, "is not known to the interpreter")
        if not _is_ours(op):
            action = _projects_action(op, *self._implementations[op.__class__])
        elif op.name in arith.FORMULAS:
            try:
                return action_for(op, arith.FORMULAS[op.name])
            except Stop as stop:
                return partial(_refuse, str(stop))
        else:
            action = ACTIONS[op.name]
        if op.name in _PURE_OPS:
            action = partial(_poison_if_misused, action)
        if op.name in _DECIDING_OPERANDS:
            action = partial(_poison_if_undecided, action)
        if op.name in _POISONED_BY_ANY_OPERAND:
            action = partial(_passing_poison_on, action)
        if any(isinstance(type, TensorType | VectorType) for type in op.result_types):
            action = partial(_making_arrays, action)
        return action


def _projects_action(op: Operation, cls: type[InterpreterFunctions], function: Any) -> Action:
    # Where scalars are Python numbers, a project's function need not fit them to their types.
    boxers = [boxer(type) if is_scalar(type) else None for type in op.result_types]

    def run(machine: Machine, op: Operation, args: PythonValues) -> Any:
        results, end = function(machine.functions[cls], machine, op, args)
        if end is not None:
            return end if isinstance(end, Successor) else end.values
        if SCALARS_ARE_ATTRIBUTES:
            return results
        pairs = zip(boxers, results, strict=True)
        return [box(each) if box and isinstance(each, int | float) else each for box, each in pairs]

    is_pure = op.has_trait(Pure) and not op.regions and not op.has_trait(IsTerminator)
    return partial(_passing_poison_on, run) if is_pure else run


def _poison_if_misused(action: Action, machine: Machine, op: Operation, args: PythonValues) -> Any:
    try:
        return action(machine, op, args)
    except Undefined as undefined:
        return [machine.misused(op, undefined)] * len(op.results)


def _poison_if_undecided(action: Action, machine: Machine, op: Operation, args: Any) -> Any:
    poison = first_poison(args[_DECIDING_OPERANDS[op.name]])
    if poison is None or not is_side_effect_free(op):
        return action(machine, op, args)
    return [machine.misused(op, f"depends on poison ({poison.cause})")] * len(op.results)


def _passing_poison_on(action: Action, machine: Machine, op: Operation, args: PythonValues) -> Any:
    poison = first_poison(args)
    return action(machine, op, args) if poison is None else [poison] * len(op.results)


def _making_arrays(action: Action, machine: Machine, op: Operation, args: PythonValues) -> Any:
    """For an op that gives tensors or vectors: spread poison over them, and pay for their size."""
    results: list[Any] = [
        poison_of(type, value) if isinstance(value, Poison) else value
        for type, value in zip(op.result_types, action(machine, op, args), strict=True)
    ]
    # These only hand on an array that has been paid for.
    if not op.name.startswith(("tensor.cast", "func.call", "scf.", "affine.for")):
        for array in filter(is_shaped, results):
            machine.hold(array, array.size // 8)
    return results


def _refuse(reason: str, machine: Machine, op: Operation, args: PythonValues) -> Any:
    raise CannotRun(reason)


def executables(module: ModuleOp, prefix: str = "") -> Iterator[tuple[str, Executable]]:
    """`module` and each symbol table nested in it, with the prefix of its functions' names."""
    yield prefix, Executable(module)
    tables = (
        op for op in children(module) if op.has_trait(SymbolTable, value_if_unregistered=False)
    )
    for number, table in enumerate(tables):
        yield from executables(table, f"{prefix}@{symbol_name(table) or number}::")  # type: ignore[arg-type]


def least_steps(executable: Executable, function: Operation) -> int:
    """The fewest steps that a call can take, as far as loops with constant bounds show.

    Counts only entry blocks, and only the regions that are sure to run.
    """
    known: dict[Operation, int] = {}

    def inside(op: Any) -> int:
        if op not in known:
            known[op] = 0  # What a recursive call counts for.
            entry = op.regions[0].first_block
            known[op] = sum(map(steps_of, entry.ops)) if entry else 0
        return known[op]

    def steps_of(op: Any) -> int:
        try:
            if op.name == "func.call":
                return 1 + inside(executable.lookup(op.callee))
            return 1 + (trips * inside(op) if op.regions and (trips := _trips(op)) else 0)
        except Exception:  # The IR may be invalid. Running the call will say what is wrong.
            return 1

    return inside(function)


def _trips(op: Any) -> int:
    """How often a loop runs its body. 0 if that is not known, or if `op` is no loop."""
    if op.name == "scf.for":
        return _count(*map(_constant, (op.lb, op.ub, op.step)))
    if op.name == "scf.parallel":
        axes = zip(op.lowerBound, op.upperBound, op.step, strict=True)
        return prod(_count(*map(_constant, axis)) for axis in axes)
    if op.name == "affine.for":
        bounds = (*op.lowerBoundMap.data.results, *op.upperBoundMap.data.results)
        if len(bounds) == 2 and all(isinstance(bound, AffineConstantExpr) for bound in bounds):
            return _count(bounds[0].value, bounds[1].value, op.step.value.data)
    if op.name.startswith("linalg."):
        shapes = [t.get_shape() if isinstance(t, ShapedType) else () for t in op.operand_types]
        if all(size >= 0 for shape in shapes for size in shape):
            return prod(linalg.loop_sizes(indexing_maps(op), shapes))
    return 0


def _count(lower: int | None, upper: int | None, step: int | None) -> int:
    if lower is None or upper is None or step is None or step <= 0:
        return 0
    return max(0, -((lower - upper) // step))


def _constant(value: SSAValue) -> int | None:
    op: Any = value.owner
    name = op.name if isinstance(op, Operation) else None
    if name == "arith.constant" and isinstance(op.value, IntegerAttr):
        return int(op.value.value.data)
    if name in ("memref.dim", "tensor.dim") and isinstance(op.source.type, ShapedType):
        size = dict[int | None, int](enumerate(op.source.type.get_shape())).get(_constant(op.index))
        return size if size is not None and size >= 0 else None
    return None
