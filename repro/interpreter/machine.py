"""xDSL's interpreter, with a budget of steps and a record of what made a run inexact."""

import io
import math
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar
from weakref import WeakValueDictionary

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, Successor
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from repro.interpreter.arrays import Array, Cells, ParallelLoop, running_loops
from repro.interpreter.values import (
    FLOAT_FORMATS,
    CannotRun,
    OutOfSteps,
    Poison,
    Stop,
    Undefined,
    fitter,
)

MAX_CALL_DEPTH = 64
MAX_LIVE_ELEMENTS = 1 << 24
"""The steps alone do not bound memory well: after a pass, a call gets many more of them."""
_FEW_ELEMENTS = 64
"""Arrays up to this size are not counted, which keeps the ops on vectors quick."""

_T = TypeVar("_T")

Action = Callable[["Machine", Any, PythonValues], Any]
"""Runs an op on its operands' values. Returns its results, what it yields, or a `Successor`."""

ACTIONS: dict[str, Action] = {}
"""For xDSL's ops, by name: so no dialect is imported, and a release may lack or move any op."""


def runs(*names: str) -> Callable[[Action], Action]:
    """Makes a function the action for the ops with these names."""

    def register(action: Action) -> Action:
        ACTIONS.update(dict.fromkeys(names, action))
        return action

    return register


class Plan(NamedTuple):
    """A block, made ready to run many times. Values are named by their `id`."""

    arguments: list[int]
    ops: list[tuple[Operation, Action, list[int], list[int] | None]]
    """Each op, its action, its operands and its results, which are None for a terminator."""


class Code(Protocol):
    """What the machine needs of an `Executable`, whose module imports this one."""

    module: ModuleOp
    function_classes: list[type[InterpreterFunctions]]

    def plan(self, block: Block) -> Plan: ...

    def action(self, op: Operation) -> Action: ...

    def lookup(self, symbol: str | SymbolRefAttr) -> Operation: ...


class Noise(NamedTuple):
    """Makes a run choose otherwise where the IR allows it: in rounding, and in loop order."""

    seed: int
    sign: int
    """Two runs with one seed and opposite signs break each tie in both directions."""


class _Frame(dict[int, Any]):
    """The values of one call, by the ids of their SSA values."""

    def __missing__(self, key: int) -> Any:
        # xDSL's verifier does not check dominance.
        raise Undefined("uses a value that has not been computed")


class Machine(Interpreter):
    """The state of one run.

    It has a loop of its own because xDSL's prints the whole module into every error, and is slow.
    """

    def __init__(self, code: Code, steps: int, noise: Noise | None = None) -> None:
        self.printed = io.StringIO()
        super().__init__(code.module, index_bitwidth=64, file=self.printed)
        self.functions = {cls: cls() for cls in code.function_classes}
        for functions in self.functions.values():
            self.register_implementations(functions, override=True)
        self.steps_left = steps
        self.is_inexact = False
        """The program left a choice open, such as how to round, so other results are right too."""
        self.is_blurred = False
        """At least one of those choices was how to round a float."""
        self.is_erratic = False
        """A choice was open that no tolerance covers, such as whether a product overflows."""
        self.misuse: str | None = None
        """See `misused`."""
        self.race: str | None = None
        """Says which parallel op had iterations that race, if any did."""
        self.stack_memory = WeakValueDictionary[int, Cells]()
        """By `id`, and weak, so that a loop's allocas go as soon as no value refers to them."""
        self._large_memory = WeakValueDictionary[int, Cells]()
        self._most_in_use = 0
        """No more elements of `_large_memory` than this are in use. Some may have gone since."""
        self.globals: dict[str, Array] = {}
        self.linalg_point: tuple[int, ...] = ()
        """Where in its iteration space the running `linalg` op is."""
        self._code, self._frame, self._depth = code, _Frame(), 0
        self._random = None if noise is None else random.Random(noise.seed)
        self._sign = 0 if noise is None else noise.sign

    def spend(self, steps: int) -> None:
        self.expect(steps)
        self.steps_left -= steps

    def hold(self, array: Array, steps: int = 0) -> None:
        """Spend `steps` on a new array, and refuse it if too much memory is then in use."""
        self.spend(steps)
        if isinstance(cells := array.data_ptr, Cells) and len(cells.items) > _FEW_ELEMENTS:
            self._large_memory[id(cells)] = cells
            self._most_in_use += len(cells.items)
            if self._most_in_use > MAX_LIVE_ELEMENTS:
                self._most_in_use = sum(len(live.items) for live in self._large_memory.values())
            if self._most_in_use > MAX_LIVE_ELEMENTS:
                raise CannotRun(f"needs more than {MAX_LIVE_ELEMENTS:,} elements at once")

    def expect(self, steps: int) -> None:
        """Give up at once on a loop that cannot end within the budget."""
        if steps > self.steps_left:
            raise OutOfSteps("passes the step budget")

    def misused(self, op: Operation, how: object) -> Poison:
        """The poison that a pure op gives when it is misused, say with an index out of bounds.

        A pass may hoist such an op past its guard, so misuse after a pass is no error. But a pass
        may also lower it to an op that traps, so an input on which the original has one is dropped.
        """
        poison = Poison(f"{op.name} {how}")
        self.misuse = self.misuse or poison.cause
        return poison

    @contextmanager
    def parallel_loop(self, op: Operation) -> Iterator[ParallelLoop]:
        """Run the iterations of `op` inside this, to learn whether they race."""
        loop = ParallelLoop()
        # An access also counts for the loops around this one.
        token = running_loops.set((*running_loops.get(), loop))
        try:
            yield loop
        finally:
            running_loops.reset(token)
        if loop.has_race and self.race is None:
            self.race = f"{op.name} has iterations that race"

    def print(self, *args: Any, **keywords: Any) -> None:
        start = self.printed.tell()
        super().print(*args, **keywords)
        self.spend((self.printed.tell() - start) // 16)

    def blur(self, number: Any, type: Attribute) -> Any:
        """Note that the float `number` may be rounded otherwise. Under noise, move it a little."""
        if not isinstance(number, float):
            return number
        self.is_inexact = self.is_blurred = True
        if self._random is None:
            return number
        places = self._sign * self._random.choice((-1, 1)) * self._random.uniform(1, 4)
        blurred = fitter(type)(number * (1 + places * FLOAT_FORMATS[type].epsilon))
        return blurred if math.isfinite(blurred) else number

    def any_order(self, items: Iterable[_T]) -> list[_T]:
        """Note that `items` may come in any order. Under noise, shuffle them."""
        ordered = list(items)
        self.is_inexact |= len(ordered) > 1
        if self._random is not None:
            self._random.shuffle(ordered)
        return ordered[::-1] if self._sign < 0 else ordered

    @contextmanager
    def allocation_scope(self) -> Iterator[None]:
        """Free, on leaving, the memory that `memref.alloca` gave inside."""
        outer, self.stack_memory = self.stack_memory, WeakValueDictionary()
        yield
        for cells in self.stack_memory.values():
            cells.is_freed = True
        self.stack_memory = outer

    def get_values(self, values: Iterable[SSAValue]) -> PythonValues:
        return tuple(self._frame[id(value)] for value in values)

    def set_values(self, pairs: Iterable[tuple[SSAValue, Any]]) -> None:
        self._frame.update((id(value), held) for value, held in pairs)

    def get_op_for_symbol(self, symbol: str | SymbolRefAttr) -> Operation:
        return self._code.lookup(symbol)

    def run_op(
        self, op: Operation | str | SymbolRefAttr, inputs: PythonValues = ()
    ) -> PythonValues:
        op = op if isinstance(op, Operation) else self.get_op_for_symbol(op)
        return tuple(self._code.action(op)(self, op, inputs))

    def call_op(
        self, op: Operation | str | SymbolRefAttr, inputs: PythonValues = ()
    ) -> PythonValues:
        if self._depth == MAX_CALL_DEPTH:
            raise CannotRun(f"nests calls more than {MAX_CALL_DEPTH} deep")
        caller, self._frame = self._frame, _Frame()
        self._depth += 1
        with self.allocation_scope():
            results = super().call_op(op, inputs)
        self._frame = caller
        self._depth -= 1
        return results

    def run_ssacfg_region(
        self, region: Region, args: PythonValues, name: str = "unknown"
    ) -> PythonValues:
        frame, block = self._frame, region.first_block
        fetch, assign = frame.__getitem__, frame.update
        while block is not None:
            arguments, ops = self._code.plan(block)
            self.spend(len(ops) or 1)
            assign(zip(arguments, args, strict=True))
            outcome = None
            try:
                for op, action, operands, results in ops:
                    outcome = action(self, op, tuple(map(fetch, operands)))
                    if results is None:
                        break
                    if len(results) == 1:
                        (frame[results[0]],) = outcome
                    else:
                        assign(zip(results, outcome, strict=True))
                else:
                    return ()
            except Stop as stop:
                stop.op_name = stop.op_name or op.name
                raise
            except Exception as error:
                detail = str(error).partition("\n")[0][:100]
                failure = CannotRun(f"raised {type(error).__name__}{detail and ': '}{detail}")
                failure.op_name = op.name
                raise failure from error
            if not isinstance(outcome, Successor):
                return tuple(outcome)
            block, args = outcome
        return ()
