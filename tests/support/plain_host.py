"""A program that applies a pipeline by itself, and has never heard of us. It is also a script."""

import sys
import time
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.passes import ModulePass, PassPipeline

from repro_passes.crash import CrashPass
from repro_passes.create_invalid_ir import CreateInvalidIRPass

PATH = __file__
DAWDLE_SECONDS = 0.05
ENDINGS = {
    "exception": CrashPass("raise"),
    "invalid-ir": CreateInvalidIRPass(),
    "segfault": CrashPass("segfault"),
    "hang": CrashPass("hang"),
}


@dataclass(frozen=True)
class Dawdle(ModulePass):
    name = "dawdle"

    def apply(self, ctx, op):
        time.sleep(DAWDLE_SECONDS)


@irdl_attr_definition
class Handle(Data[object]):
    """Holds a live object, which no file can."""

    name = "host.handle"

    @classmethod
    def parse_parameter(cls, parser):
        raise NotImplementedError

    def print_parameter(self, printer):
        printer.print_string("<live>")


def build():
    ctx = Context()
    ctx.load_dialect(Builtin)
    ctx.load_dialect(Func)
    return ctx, ModuleOp([], {"handle": Handle(iter(()))})


def passes(ending):
    return Dawdle(), ENDINGS[ending]


def compile_until(ending):
    PassPipeline(passes(ending), lambda _, module, __: module.verify()).apply(*build())


if __name__ == "__main__":
    compile_until(sys.argv[1])
