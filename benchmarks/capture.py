"""What capture costs, as ratios to stock xDSL. benchmarks/README.md has the figures."""

import io
import tempfile
from functools import cache, partial
from pathlib import Path

from xdsl.passes import PassPipeline
from xdsl.printer import Printer
from xdsl.transforms import get_all_passes

from repro import PassManager, make_reproducer
from workload import (
    BIN,
    PIPELINE,
    argument_parser,
    command,
    compare_cpu,
    module_text,
    parsed,
)

TEN_OPS = (
    "func.func @f(%v0: i32) -> i32 {\n"
    + "".join(f"  %v{n + 1} = arith.muli %v{n}, %v0 : i32\n" for n in range(7))
    + "  func.return %v7 : i32\n}\n"
)


@cache
def text(functions):
    return module_text(args, functions)


@cache
def workload(functions):
    """From xDSL's parser, which shares no attributes between ops. Only forks may change it."""
    return parsed(text(functions))


def manager(pipeline=PIPELINE, verify_each=False, **mode):
    pm = PassManager(pipeline, verify_each=verify_each)
    pm.enable_reproducer(folder / "out.mlir", **mode)
    return pm


def compare_runs(title, ours, theirs, target, functions=50, rounds=None, collect_garbage=False):
    """One full collection more or less is as large as what is measured, so most rows have none."""
    for run in (ours, theirs):
        run(*parsed(text(1)))  # Imports what the run needs.
    sides = [partial(run, *workload(functions)) for run in (ours, theirs)]
    compare_cpu(title, *sides, rounds or args.rounds, target, collect_garbage=collect_garbage)


def opt(program, source, *flags):
    (path := folder / "input.mlir").write_text(source)
    return command(BIN / program, path, "-p", PIPELINE, *flags)


def with_capture(source):
    return opt("repro-opt", source, f"--crash-reproducer={folder}/out.mlir", "--local-reproducer")


def process():
    ours, title = with_capture(text(50)), "repro-opt with local capture"
    compare_cpu(f"{title} / with none", ours, opt("repro-opt", text(50)), args.rounds, 1.05)
    compare_cpu(f"{title} / xdsl-opt", ours, opt("xdsl-opt", text(50)), args.rounds, 0.90)


def small():
    title = "repro-opt with local capture / xdsl-opt, on ten ops"
    compare_cpu(title, with_capture(TEN_OPS), opt("xdsl-opt", TEN_OPS), args.rounds, 1.15)


def modes():
    stock = PassPipeline.parse_spec(get_all_passes(), PIPELINE)
    for name, mode, target in (
        ("crash", {}, 1.07),
        ("always", {"always": True}, 1.07),
        ("local", {"local": True}, 1.10),
    ):
        compare_runs(f"{name} mode / PassPipeline.apply", manager(**mode).run, stock.apply, target)


def collector():
    """Both sides begin just after a full collection, so neither meets one by chance."""
    runs = manager(local=True).run, PassPipeline.parse_spec(get_all_passes(), PIPELINE).apply
    title = "local mode / PassPipeline.apply, with the collector on"
    compare_runs(title, *runs, 1.10, collect_garbage=True)


def anchored():
    pipeline = "func.func(canonicalize,cse)"
    on, off = manager(pipeline, verify_each=True, local=True), PassManager(pipeline)
    title = "local mode on 200 functions / capture off"
    compare_runs(title, on.run, off.run, 1.10, functions=200, rounds=1)


def writer():
    def ours(_, module):
        make_reproducer(PIPELINE, module, folder / "out.mlir")

    def theirs(_, module):
        Printer(io.StringIO(), True).print_op(module)

    compare_runs("make_reproducer / generic Printer", ours, theirs, 0.30)


ROWS = {row.__name__: row for row in (process, small, modes, collector, anchored, writer)}

if __name__ == "__main__":
    args = argument_parser(__doc__, ROWS, rounds=3).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
