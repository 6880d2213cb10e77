"""How quickly a replay starts, as ratios to stock xDSL. benchmarks/README.md has the figures."""

import contextlib
import json
import random
import tempfile
from pathlib import Path

from xdsl.dialects import builtin as b
from xdsl.dialects.test import TestOp
from xdsl.parser import Parser

from repro import make_reproducer, read_reproducer
from repro.triage import show
from workload import (
    BIN,
    PIPELINE,
    argument_parser,
    command,
    compare_cpu,
    context,
    module_text,
    parsed,
)


def written(module):
    """A reproducer's path, and its IR as text that xDSL reads."""
    make_reproducer(PIPELINE, module, path := folder / "reproducer.mlir")
    return path, show(path, format="ir")


def compare_loading(title, modules, target):
    cases = []
    for module in modules:
        path, text = written(module)
        reproducer = read_reproducer(path)
        reproducer.load()  # This and the next import the dialects.
        with contextlib.suppress(Exception):  # xDSL cannot read all that it can build.
            Parser(context(True), text).parse_module()
            cases.append((reproducer, text))
    compare_cpu(
        f"{title} ({len(cases)} of {len(modules)} modules) / xDSL's parser",
        lambda: [reproducer.load() for reproducer, _ in cases],
        lambda: [Parser(context(True), text).parse_module() for _, text in cases],
        args.rounds,
        target,
    )


def load():
    compare_loading("load() on the workload", [parsed(module_text(args, 50))[1]], 0.35)


def corpus():
    if args.corpus is None:
        print("load() on the corpus: skipped, as it needs --corpus")
        return
    cases = json.loads((args.corpus / "pipelines.json").read_text())
    modules = []
    for file, chunk in dict.fromkeys((case["file"], case["chunk"]) for case in cases):
        text = (args.corpus / "files" / file).read_text()
        text = text if chunk is None else text.split("// -----")[chunk]
        modules.append(Parser(context(True), text).parse_module())
    compare_loading("load() on the corpus", modules, None)


def replay():
    path, text = written(parsed(module_text(args, 50))[1])
    (plain := folder / "plain.mlir").write_text(text)
    compare_cpu(
        "repro-opt --run-reproducer / xdsl-opt",
        command(BIN / "repro-opt", "--run-reproducer", path),
        command(BIN / "xdsl-opt", plain, "-p", PIPELINE),
        args.rounds,
        0.60,
    )


def array():
    def holding(name, attribute):
        module = b.ModuleOp([TestOp(attributes={"numbers": attribute})])
        make_reproducer("cse", module, path := folder / f"{name}.mlir")
        return path

    data = b.BytesAttr(random.Random(0).randbytes(4_000_000))
    whole = holding("whole", b.DenseArrayBase(b.i32, data))
    tenth = holding("tenth", b.DenseArrayBase(b.i32, b.BytesAttr(data.data[:400_000])))
    constant = holding("dense", b.DenseIntOrFPElementsAttr(b.TensorType(b.i32, [10**6]), data))
    compare_cpu(
        "repro replay of a dense array of a million i32 / of a dense constant",
        *(command(BIN / "repro", "replay", path) for path in (whole, constant)),
        args.rounds,
        None,
    )
    read_reproducer(tenth).load()  # Imports what loading needs.
    compare_cpu(
        "reading and loading that array / ten of a tenth of its size",
        lambda: read_reproducer(whole).load(),
        lambda: [read_reproducer(tenth).load() for _ in range(10)],
        args.rounds,
        1.3,
    )


ROWS = {row.__name__: row for row in (load, corpus, replay, array)}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS, rounds=3)
    parser.add_argument("--corpus", type=Path, help="real cases; see tests/README.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
