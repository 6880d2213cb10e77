"""A small runtime that compiles kernels on many threads, and keeps what goes wrong or slowly.

Usage: python examples/runtime.py FOLDER
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser

from repro import ArtifactDumper, PassManager, PipelineFailure

KERNELS = {
    "add": "arith.addi %a, %b",
    "multiply": "arith.muli %a, %b",
    "choose": "arith.select %flag, %a, %b",
}


class Runtime:
    def __init__(self, folder):
        self.dumper = ArtifactDumper(folder, retain="errors", max_count=100)
        self.stages = [
            PassManager(
                pipeline, failure_note="Attach that folder to a ticket for the compiler team."
            )
            for pipeline in ("canonicalize,cse", "convert-arith-to-riscv,dce")
        ]
        for stage in self.stages:
            stage.enable_reproducer(self.dumper, local=True, slower_than=30)

    def compile(self, name, source):
        ctx = Context()
        for dialect in (builtin.Builtin, func.Func, arith.Arith):
            ctx.load_dialect(dialect)
        # The stages find this transaction by themselves, so their reproducers stay together.
        with self.dumper.transaction(name) as transaction:
            transaction.write_artifact("source", "mlir", source)
            module = Parser(ctx, source).parse_module()
            for stage in self.stages:
                stage.run(ctx, module)
        return module


def serve(runtime, name):
    source = f"""
    func.func @{name}(%flag: i1, %a: i32, %b: i32) -> i32 {{
      %result = {KERNELS[name]} : i32
      func.return %result : i32
    }}"""
    try:
        runtime.compile(name, source)
    except PipelineFailure as failure:
        return f"{name}: {failure}"
    return f"{name}: compiled"


if __name__ == "__main__":
    runtime = Runtime(sys.argv[1])
    print(runtime.dumper)
    with ThreadPoolExecutor() as pool:
        print(*pool.map(lambda name: serve(runtime, name), KERNELS), sep="\n")
