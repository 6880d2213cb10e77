"""A user's passes and dialect. Tests import this, and give it to `--load` as a file."""

import enum
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    prop_def,
    result_def,
)
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

PATH = __file__


@irdl_attr_definition
class CoinType(ParametrizedAttribute, TypeAttribute):
    name = "mint.coin"


@irdl_op_definition
class StrikeOp(IRDLOperation):
    name = "mint.strike"
    motto = prop_def(StringAttr)
    coin = result_def(CoinType)


Mint = Dialect("mint", [StrikeOp], [CoinType])


class ShortenMotto(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: StrikeOp, rewriter):
        op.motto = StringAttr(op.motto.data.split()[0])


REPRO_REDUCTIONS = [ShortenMotto()]


class Colour(enum.Enum):
    RED = 1
    GREEN = "green"


@dataclass(frozen=True)
class Options(ModulePass):
    name = "options"

    text: str = "default"
    count: int = 0
    ratio: float = 0.0
    flag: bool = False
    sizes: tuple[int, ...] | None = None
    words: tuple[str, ...] = ()
    either: int | tuple[int, ...] = 0
    maybe: int | None = 5
    mode: Literal["fast", "slow"] = "fast"
    colour: Colour = Colour.RED
    items: list[int] | None = None
    anything: Any = None

    def apply(self, ctx, op):
        pass


@dataclass(frozen=True)
class Call(ModulePass):
    name = "call"

    function: Callable = print

    def apply(self, ctx, op):
        self.function(ctx, op)


@dataclass(frozen=True)
class ReadsTable(ModulePass):
    name = "reads-table"

    table_path: str

    def apply(self, ctx, op):
        open(self.table_path).close()


def names(module):
    return [op.name for op in module.walk()]


@dataclass(frozen=True)
class TwoBugs(ModulePass):
    name = "two-bugs"

    def apply(self, ctx, op):
        assert "arith.muli" not in names(op)
        assert "arith.subi" not in names(op)


@dataclass(frozen=True)
class Misbehave(ModulePass):
    """Goes wrong on `on`; if that is gone but `lurking` is there, it goes wrong worse."""

    name = "misbehave"

    how: str
    on: str = "builtin.module"
    lurking: str = ""

    def apply(self, ctx, op):
        if self.on in names(op):
            getattr(self, self.how)(op)
        elif "func.func" in names(op) and self.lurking:
            getattr(self, self.lurking)(op)

    def fail(self, op):
        raise ValueError("misbehaving")

    def interrupt(self, op):
        raise KeyboardInterrupt

    def leave(self, op):
        raise SystemExit(7)

    def recurse(self, op):
        self.recurse(op)

    def starve(self, op):
        bytearray(1 << 50)

    def hoard(self, op):
        hoard = []
        while True:
            hoard.append(bytearray(1 << 30))

    def segfault(self, op):
        os.kill(os.getpid(), signal.SIGSEGV)

    def spin_natively(self, op):
        with open("pid", "w") as stream:
            stream.write(f"{os.getpid()}\n")
        sum(range(1 << 60))

    def dawdle(self, op):
        time.sleep(0.25)

    def every_other_time(self, op):
        with open("runs", "a") as stream:
            stream.write(".")
        assert os.path.getsize("runs") % 2 == 0


@dataclass(frozen=True)
class Miscompile(ModulePass):
    name = "miscompile"

    def apply(self, ctx, op):
        for inner in list(op.walk()):
            if isinstance(inner, arith.MuliOp):
                Rewriter.replace_op(inner, arith.DivSIOp(inner.lhs, inner.rhs))


@dataclass(frozen=True)
class RejectsBigConstants(ModulePass):
    name = "rejects-big-constants"

    def apply(self, ctx, op):
        for inner in op.walk():
            if isinstance(inner, arith.ConstantOp) and not isinstance(inner.value, IntegerAttr):
                assert 13 not in inner.value.get_values()
