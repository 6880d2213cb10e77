"""What a model's weights cost in time and memory. benchmarks/README.md has the figures."""

import contextlib
import os
import random
import sys
import tempfile
from pathlib import Path

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import arith
from xdsl.dialects import builtin as b

from repro import PassManager, PipelineFailure, make_reproducer
from workload import BIN, allocated, argument_parser, command_memory, compare, compare_cpu, context

MB = 1_000_000


def dense(data):
    return b.DenseIntOrFPElementsAttr(b.TensorType(b.f32, [len(data) // 4]), b.BytesAttr(data))


def blob(data):
    table = b.Builtin.get_interface(OpAsmDialectInterface)
    table.parse_resource(key := table.declare_resource("weights"), "0x04000000" + data.hex())
    return b.DenseResourceAttr.from_params(key, b.TensorType(b.f32, [len(data) // 4]))


def model(kind, data):
    return b.ModuleOp([arith.ConstantOp(attribute := kind(data), attribute.type)])


def manager(pipeline, path):
    pm = PassManager(pipeline)
    pm.enable_reproducer(path, local=True)
    return pm


def capture_of(kind):
    data = random.Random(0).randbytes(args.megabytes * MB)
    module, pm = model(kind, data), manager("test-module-pass", folder / "out.mlir")
    pm.run(context(), model(kind, data[:4000]))  # Imports what the run needs.

    def write_as_hex():
        (path := folder / "plain.hex").write_text(data.hex())
        path.unlink()

    title = f"a successful run with {args.megabytes} MB as {kind.__name__}"
    compare_cpu(
        f"{title} / writing hex", lambda: pm.run(context(), module), write_as_hex, args.rounds, 3
    )
    more = allocated(lambda: pm.run(context(), module))
    print(f"{title}: {more / MB:.1f} MB more memory (at most 50)")


def capture():
    for kind in (dense, blob):
        capture_of(kind)


def peaks(kind, size):
    """The size of a reproducer with such weights, and each command's peak memory on it."""
    files, log = folder / f"{kind.__name__}-{size}", folder / "log.txt"
    with contextlib.suppress(PipelineFailure):
        module = model(kind, random.Random(0).randbytes(size))
        manager("test-pass-failure", path := files / "0.mlir").run(context(), module)
    for copy in (1, 2):
        os.link(path, files / f"{copy}.mlir")
    log.write_bytes(b"Compiling the model.\n" + path.read_bytes() + b"The build failed.\n")
    found = {}
    for name, *words, says in (
        ("show", path, "test-pass-failure"),
        ("extract", log, "-o", extracted := folder / "extracted.mlir", ""),
        ("triage", files, "test-pass-failure"),
    ):
        found[name], output = command_memory(BIN / "repro", name, *words)
        if says not in output or (name == "extract" and extracted.stat().st_size < 2 * size):
            sys.exit(f"repro {name} did not do its work: {output}")
    return path.stat().st_size, found


def memory():
    for kind in (dense, blob):
        _, start_up = peaks(kind, 4000)
        file_size, large = peaks(kind, args.megabytes * MB)
        for name, peak in large.items():
            print(
                f"peak memory of {name} beyond start-up / the file, as {kind.__name__}: "
                f"{(peak - start_up[name]) / file_size:.2f} (at most 2; {peak / MB:.0f} MB, "
                f"{start_up[name] / MB:.0f} MB at start-up, a file of {file_size / MB:.0f} MB)",
                flush=True,
            )


def trace():
    path, page = folder / "traced.mlir", folder / "trace.html"

    def peak(*words, says):
        most, output = command_memory(BIN / "repro", *words)
        if says not in output:
            sys.exit(f"repro {words[0]} did not do its work: {output}")
        return most / MB

    for kind in (dense, blob):
        make_reproducer("cse", model(kind, random.Random(0).randbytes(20 * MB)), path)
        compare(
            f"peak memory of trace --html / replay, with 20 MB as {kind.__name__}",
            lambda: peak("trace", path, "--html", page, says=page.name),
            lambda: peak("replay", path, says="succeeds"),
            args.rounds,
            2,
            "MB",
        )


ROWS = {row.__name__: row for row in (capture, memory, trace)}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS, rounds=3)
    parser.add_argument("--megabytes", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
