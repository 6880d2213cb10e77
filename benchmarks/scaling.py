"""Time and memory for one input of ten times the size, against ten of the first size.

Linear growth gives 1. benchmarks/README.md has the figures.
"""

import logging
import tempfile
from functools import cache, partial
from pathlib import Path

from xdsl.dialects import builtin as b

from repro import PassManager, make_reproducer, read_reproducer
from repro.triage import extract, show
from workload import (
    BIN,
    PIPELINE,
    allocated,
    argument_parser,
    command_memory,
    command_seconds,
    compare_cpu,
    module_text,
    parsed,
    report,
)

AT_MOST = 1.3
TRAILER = """\
{-#
  external_resources: {
    mlir_reproducer: { pipeline: "builtin.module(%s)", verify_each: false }
  }
#-}
"""
EMPTY = "builtin.module {\n}\n" + TRAILER % "cse"


def saved(text):
    (path := folder / f"{len(text)}.txt").write_text(text)
    return path


def grows(title, work_for, size, memory=allocated):
    small, large = work_for(size), work_for(10 * size)
    small()  # Imports what it needs.
    title += f", {10 * size:,} / 10 x {size:,}"
    ten_small = lambda: [small() for _ in range(10)]  # noqa: E731
    compare_cpu(f"time, {title}", large, ten_small, args.rounds, AT_MOST, collect_garbage=False)
    report(f"memory, {title}", [(memory(large), 10 * memory(small))], AT_MOST, "bytes")


def extracting(text):
    return partial(extract, saved(text), folder / "extracted" / "x.mlir")


def ops():
    """Capture alone, around idle passes, so that the growth of real ones is left out."""
    manager = PassManager(",".join(["test-module-pass"] * 12), verify_each=False)
    manager.enable_reproducer(folder / "out.mlir", local=True)

    @cache
    def module_of(functions):
        return parsed(module_text(args, functions))

    def loading(functions):
        make_reproducer(PIPELINE, module_of(functions)[1], path := folder / f"{functions}.mlir")
        return read_reproducer(path).load

    grows("capture, by functions", lambda n: partial(manager.run, *module_of(n)), 20)
    grows("loading, by functions", loading, 20)


def locations():
    def round_trip(count):
        first = b.FileLineColLoc(b.StringAttr("m.py"), b.IntAttr(1), b.IntAttr(1))
        module = b.ModuleOp([])
        for _ in range(count):
            first, module.location = (
                module.location,
                b.FusedLoc((first, module.location), b.NoneAttr()),
            )

        def work():
            make_reproducer("cse", module, path := folder / f"{count}.mlir")
            read_reproducer(path).load()

        return work

    grows("writing and loading, by locations that share parts", round_trip, 300)


def blocks():
    def words(count):
        body = "".join(f"cf.br ^b{n}\n^b{n}:\n" for n in range(count))
        text = f"func.func @f() {{\n{body}func.return\n}}\n" + TRAILER % "test-pass-failure"
        return BIN / "repro", "reduce", "-j1", saved(text), "-o", folder / f"{count}.mlir"

    grows(
        "repro reduce with start-up, by blocks",
        lambda count: partial(command_seconds, *words(count)),
        1000,
        lambda work: command_memory(*work.args)[0],
    )


def logs():
    def stamped(text):
        return "".join(f"2026-01-01 12:00:00 INFO {line}\n" for line in text.splitlines())

    def many(count):
        return extracting(stamped("compiled a kernel\n" * 100 + EMPTY) * count)

    def wrapped(size):
        blobs = f'{{-#\n dialect_resources: {{ builtin: {{\n b: "0x{"AB" * size}"\n }} }},\n'
        lines = EMPTY.replace("{-#\n", blobs).splitlines()
        return extracting(
            "\n".join(x[at : at + 120] for x in lines for at in range(0, len(x), 120))
        )

    def prefixed(words):
        prefix = "1 " + "ab   " * words
        return extracting(f"{prefix}!\n" + "".join(f"{prefix}| {x}\n" for x in EMPTY.splitlines()))

    def long_line(length):
        path = saved('"\\' * length + "\n" + EMPTY)
        return lambda: (show(path), extract(path, folder / "extracted" / "x.mlir"))

    grows("extract, by reproducers in a log", many, 30)
    grows("extract, by bytes of a wrapped blob", wrapped, 100_000)
    grows("extract, by words in the lines' prefix", prefixed, 20)
    grows("show and extract, by escaped quotes in a line", long_line, 100_000)


ROWS = {row.__name__: row for row in (ops, locations, blocks, logs)}

if __name__ == "__main__":
    args = argument_parser(__doc__, ROWS, rounds=1).parse_args()
    logging.getLogger("repro").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
