"""A just-in-time compiler that knows nothing of xdsl-repro. Long loops take it long to compile."""

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, scf
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.transforms.dead_code_elimination import DeadCodeElimination
from xdsl.transforms.scf_for_loop_unroll import ScfForLoopUnrollPass

POWER = """
func.func @power(%x: i32) -> i32 {
  %first = arith.constant 1 : index
  %last = arith.constant EXPONENT : index
  %power = scf.for %i = %first to %last step %first iter_args(%so_far = %x) -> (i32) {
    %next = arith.muli %so_far, %x : i32
    scf.yield %next : i32
  }
  func.return %power : i32
}
"""

if __name__ == "__main__":
    ctx = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith, scf.Scf):
        ctx.load_dialect(dialect)
    pipeline = PassPipeline((DeadCodeElimination(), ScfForLoopUnrollPass()))
    for exponent in (2, 8, 10_000):
        module = Parser(ctx, POWER.replace("EXPONENT", str(exponent))).parse_module()
        pipeline.apply(ctx, module)
        print(f"compiled x ** {exponent}")
