"""A module made ready to run: which code runs each op, and why a function cannot be run."""

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

from xdsl.dialects.builtin import (
    ModuleOp,
    SymbolRefAttr,
    TensorType,
    UnrealizedConversionCastOp,
    VectorType,
)
from xdsl.interpreter import InterpreterFunctions, PythonValues
from xdsl.ir import Block, Operation
from xdsl.traits import CallableOpInterface, IsTerminator, Pure, SymbolTable, is_side_effect_free

from repro.compat.interpreter import callable_ops, external_names, op_implementations
from repro.interpreter.arrays import is_array, is_shaped, poison_of
from repro.interpreter.dialects import (
    affine,
    arith,
    control_flow,
    linalg,
    math,
    printf,
    shaped,
    vector,
)
from repro.interpreter.elementwise import action_for
from repro.interpreter.machine import Action, Machine, Plan, first_poison
from repro.interpreter.scalars import SCALARS_ARE_ATTRIBUTES, boxer, is_scalar
from repro.interpreter.stops import CannotRun, Poison, Stop, Undefined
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

FORMULAS = arith.FORMULAS | math.FORMULAS | vector.FORMULAS

STANDARD_FUNCTIONS: list[type[InterpreterFunctions]] = [
    affine.AffineFunctions,
    arith.ArithFunctions,
    control_flow.CfFunctions,
    control_flow.FuncFunctions,
    control_flow.ScfFunctions,
    control_flow.UbFunctions,
    linalg.LinalgFunctions,
    printf.PrintfFunctions,
    shaped.MemRefFunctions,
    shaped.TensorFunctions,
    vector.VectorFunctions,
]

_PURE_OPS = {"arith.select", "affine.apply", "affine.min"} | shaped.PURE_OPS | vector.PURE_OPS
"""A pass may hoist these past their guards, so they give poison if they raise `Undefined`."""

_POISONED_BY_ANY_OPERAND = {"affine.apply", "affine.min", "builtin.unrealized_conversion_cast"}

_DECIDING_OPERANDS = {"scf.if": slice(1), "scf.for": slice(2), "affine.if": slice(None)}
"""For ops that a pass may hoist with their regions: the operands that decide what is run."""


def project_functions() -> list[type[InterpreterFunctions]]:
    """The imported classes of `InterpreterFunctions` that are neither xDSL's nor ours."""
    return [
        cls
        for cls in imported_subclasses(InterpreterFunctions)
        if cls not in STANDARD_FUNCTIONS and not is_from_xdsl(cls)
        if _is_usable(cls)
    ]


def _is_usable(cls: type[InterpreterFunctions]) -> bool:
    """Whether `cls` has registered its ops, and can be made with no arguments."""
    try:
        op_implementations(cls)
        inspect.signature(cls).bind()
    except (ValueError, TypeError):
        return False
    return not inspect.isabstract(cls)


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
        if added := project_functions():
            # A project's functions may call `value_for_attribute`, which needs `BuiltinFunctions`.
            # Once that is imported, each new `Array` is also a `ShapedArray`, as they expect.
            added.insert(0, importlib.import_module("xdsl.interpreters.builtin").BuiltinFunctions)
        # Later classes win, so a project's functions add ops and replace none.
        self.function_classes = [*added, *STANDARD_FUNCTIONS]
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
        if len(self.function_classes) == len(STANDARD_FUNCTIONS):
            return ()
        ops = [op for needed in self.needs(function) for op in walk(needed)]
        classes, names = {op.__class__ for op in ops}, set(map(symbol_name, ops))
        used = {self._implementations[op][0] for op in classes & set(self._implementations)}
        return tuple(
            dict.fromkeys(
                origin_of(cls)
                for cls in project_functions()
                if cls in used or names.intersection(external_names(cls))
            )
        )

    def can_run(self, op: Operation) -> bool:
        if isinstance(op, UnrealizedConversionCastOp) and len(op.operands) != len(op.results):
            return False
        return op.__class__ in FORMULAS or op.__class__ in self._implementations

    def plan(self, block: Block) -> Plan:
        """The actions that run the ops of `block`, chosen once for all runs."""
        if (plan := self._plans.get(id(block))) is None:
            plan = self._plans[id(block)] = Plan(list(map(id, block.args)), [])
            for op in block.ops:
                ends = op.has_trait(IsTerminator, value_if_unregistered=False)
                results = None if ends else list(map(id, op.results))
                plan.ops.append((op, self._action(op, ends), list(map(id, op.operands)), results))
        return plan

    def _action(self, op: Operation, is_terminator: bool) -> Action:
        if op.__class__ in FORMULAS:
            try:
                return action_for(op, FORMULAS[op.__class__])
            except Stop as stop:
                return _refusal(str(stop))
        if not self.can_run(op):
            return _refusal("is not known to the interpreter")
        cls, function = self._implementations[op.__class__]
        if is_terminator:
            return lambda machine, args: function(machine.functions[cls], machine, op, args)[1]

        def run(machine: Machine, args: PythonValues) -> Any:
            return function(machine.functions[cls], machine, op, args)[0]

        action: Action = run
        is_projects = cls not in STANDARD_FUNCTIONS
        if is_projects and not SCALARS_ARE_ATTRIBUTES:
            action = _wrapping_results(op, action)
        if op.name in _PURE_OPS:
            action = _poison_if_misused(op, action)
        if op.name in _DECIDING_OPERANDS:
            action = _poison_if_undecided(op, action)
        is_projects_pure = is_projects and op.has_trait(Pure) and not op.regions
        if is_projects_pure or op.name in _POISONED_BY_ANY_OPERAND:
            action = _passing_poison_on(op, action)
        if any(isinstance(value.type, TensorType | VectorType) for value in op.results):
            action = _making_arrays(op, action)
        return action


def _wrapping_results(op: Operation, action: Action) -> Action:
    """Where scalars are Python numbers, a project's function need not fit them to their types."""
    boxers = [boxer(type) if is_scalar(type) else None for type in op.result_types]

    def run(machine: Machine, args: PythonValues) -> Any:
        pairs = zip(boxers, action(machine, args), strict=True)
        return [
            box(value) if box and isinstance(value, int | float) else value for box, value in pairs
        ]

    return run


def _poison_if_misused(op: Operation, action: Action) -> Action:
    def run(machine: Machine, args: PythonValues) -> Any:
        try:
            return action(machine, args)
        except Undefined as undefined:
            return [machine.misused(op, undefined)] * len(op.results)

    return run


def _poison_if_undecided(op: Operation, action: Action) -> Action:
    deciding = _DECIDING_OPERANDS[op.name]

    def run(machine: Machine, args: PythonValues) -> Any:
        if (poison := first_poison(args[deciding])) is None or not is_side_effect_free(op):
            return action(machine, args)
        return [machine.misused(op, f"depends on poison ({poison.cause})")] * len(op.results)

    return run


def _passing_poison_on(op: Operation, action: Action) -> Action:
    def run(machine: Machine, args: PythonValues) -> Any:
        poison = first_poison(args)
        return action(machine, args) if poison is None else [poison] * len(op.results)

    return run


def _making_arrays(op: Operation, action: Action) -> Action:
    """For an op that gives tensors or vectors: spread poison over them, and pay for their size."""
    # These only hand on an array that has been paid for.
    is_free = op.name in ("tensor.cast", "func.call") or op.name.startswith(("scf.", "affine.for"))

    def run(machine: Machine, args: PythonValues) -> Any:
        results: list[Any] = [
            poison_of(type, value) if isinstance(value, Poison) else value
            for type, value in zip(op.result_types, action(machine, args), strict=True)
        ]
        if not is_free:
            machine.spend(sum(value.size for value in results if is_shaped(value)) // 8)
        return results

    return run


def _refusal(reason: str) -> Action:
    def refuse(machine: Machine, args: PythonValues) -> Any:
        raise CannotRun(reason)

    return refuse


def executables(module: ModuleOp, prefix: str = "") -> Iterator[tuple[str, Executable]]:
    """`module` and each symbol table nested in it, with the prefix of its functions' names."""
    yield prefix, Executable(module)
    tables = (
        op for op in children(module) if op.has_trait(SymbolTable, value_if_unregistered=False)
    )
    for number, table in enumerate(tables):
        yield from executables(table, f"{prefix}@{symbol_name(table) or number}::")  # type: ignore[arg-type]
