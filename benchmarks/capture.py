"""What capture costs, as ratios to stock xDSL. docs/performance.md has the figures."""

import io
import tempfile
import tracemalloc
from functools import cache
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.printer import Printer
from xdsl.transforms import get_all_passes

from repro import PassManager, make_reproducer
from workload import BIN, PIPELINE, argument_parser, command_seconds, compare, module_text, seconds

TEN_OPS = (
    "func.func @f(%v0: i32) -> i32 {\n"
    + "".join(f"  %v{n + 1} = arith.muli %v{n}, %v0 : i32\n" for n in range(7))
    + "  func.return %v7 : i32\n}\n"
)


@cache
def text(functions):
    return module_text(args, functions)


def fresh(functions):
    """Parsed anew: a clone shares its attributes with the original, which real input does not."""
    ctx = Context()
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    return ctx, Parser(ctx, text(functions)).parse_module()


def timed(run, functions=50):
    def measure():
        ctx, module = fresh(functions)
        return seconds(lambda: run(ctx, module))

    return measure


def manager(pipeline=PIPELINE, verify_each=False, **mode):
    pm = PassManager(pipeline, verify_each=verify_each)
    pm.enable_reproducer(folder / "out.mlir", **mode)
    return pm


def whole_process(title, source, rounds, target):
    (path := folder / "input.mlir").write_text(source)
    capture = (f"--crash-reproducer={folder / 'out.mlir'}", "--local-reproducer")
    compare(
        title,
        lambda: command_seconds(BIN / "repro-opt", path, "-p", PIPELINE, *capture),
        lambda: command_seconds(BIN / "xdsl-opt", path, "-p", PIPELINE),
        rounds,
        target,
    )


def process():
    whole_process("repro-opt in local mode / xdsl-opt", text(50), args.rounds, 0.90)


def small():
    whole_process("the same on ten ops", TEN_OPS, 3 * args.rounds, 1.15)


def modes():
    stock = PassPipeline.parse_spec(get_all_passes(), PIPELINE)
    for name, mode, target in (
        ("crash", {}, 1.07),
        ("always", {"always": True}, 1.07),
        ("local", {"local": True}, 1.10),
    ):
        title = f"{name} mode / PassPipeline.apply"
        compare(title, timed(manager(**mode).run), timed(stock.apply), 2 * args.rounds, target)


def anchored():
    pipeline = "func.func(canonicalize,cse)"
    on, off = manager(pipeline, verify_each=True, local=True), PassManager(pipeline)
    title = "local mode on 200 functions / capture off"
    compare(title, timed(on.run, 200), timed(off.run, 200), args.rounds // 2 + 1, 1.10)


def writer():
    ours = timed(lambda _, module: make_reproducer(PIPELINE, module, folder / "out.mlir"))
    theirs = timed(lambda _, module: Printer(io.StringIO(), True).print_op(module))
    compare("make_reproducer / generic Printer", ours, theirs, args.rounds, 0.30)


def scaling():
    """Capture alone, around twelve idle passes, so that the growth of real ones is left out."""
    pm = manager(",".join(["test-module-pass"] * 12), local=True)
    modules = {functions: fresh(functions) for functions in (50, 500)}
    ops = {functions: sum(1 for _ in module.walk()) for functions, (_, module) in modules.items()}

    def time_per_op(functions):
        return lambda: seconds(lambda: pm.run(*modules[functions])) / ops[functions] * 1e6

    def memory_per_op(functions):
        def measure():
            tracemalloc.start()
            pm.run(*modules[functions])
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            return peak / ops[functions]

        return measure

    compare(
        "time per op, 500 / 50 functions", time_per_op(500), time_per_op(50), args.rounds, 1.3, "us"
    )
    compare("memory per op, 500 / 50", memory_per_op(500), memory_per_op(50), 1, 1.3, "bytes")


ROWS = {row.__name__: row for row in (process, small, modes, anchored, writer, scaling)}

if __name__ == "__main__":
    args = argument_parser(__doc__, ROWS).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
