"""What following rewrites costs, and the HTML page. benchmarks/README.md has the figures."""

import contextlib
import gc
import io
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

from repro import make_reproducer, read_reproducer
from repro.backends.attempt import attempt
from repro.backends.xdsl.backend import XdslBackend
from repro.cli import ReproducerMixin
from repro.reproducer.reading import read_file
from repro.run.rewrites.loops import LoopWatch, RaiseWatch
from repro.triage import replay
from workload import (
    BIN,
    PIPELINE,
    argument_parser,
    command_cpu_seconds,
    command_seconds,
    compare,
    module_text,
)

LOOP = """\
from xdsl.dialects.arith import DivSIOp, DivUIOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import *
from xdsl.transforms.canonicalize import CanonicalizationRewritePattern

class ToSigned(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: DivUIOp, rewriter):
        rewriter.replace(op, DivSIOp(op.lhs, op.rhs))

class ToUnsigned(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: DivSIOp, rewriter):
        rewriter.replace(op, DivUIOp(op.lhs, op.rhs))

class Simplify(ModulePass):
    name = "simplify"

    def apply(self, ctx, op):
        patterns = [CanonicalizationRewritePattern(), ToSigned(), ToUnsigned()]
        PatternRewriteWalker(GreedyRewritePatternApplier(patterns)).rewrite_module(op)
"""


def reproducer(pipeline):
    ctx = Context()
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    module = Parser(ctx, module_text(args, 50)).parse_module()
    make_reproducer(pipeline, module, path := folder / "r.mlir")
    return path


def tracking(title, pipeline):
    """Each side runs in a fork of its own, so that one has xDSL patched and the other not."""
    backend, file = XdslBackend.start(None, (), False), read_file(reproducer(pipeline))
    steps, ir = backend.prepare(file), backend.open(file)

    def cpu_seconds(is_tracked):
        def run():
            gc.disable()
            listeners = [LoopWatch(), RaiseWatch()] if is_tracked else []
            began = time.process_time()
            record = ir.advance(ir.runner(steps, False, listeners))
            assert record.failure is None, record.failure
            return time.process_time() - began

        return attempt(run).checked().value

    cpu_seconds(True)  # Later forks inherit what this one imports.
    compare(title, lambda: cpu_seconds(True), lambda: cpu_seconds(False), args.rounds, 1.15)


def page():
    path, html = reproducer(PIPELINE), folder / "trace.html"
    compare(
        "trace --html, against one run",
        lambda: command_cpu_seconds(BIN / "repro", "trace", path, "--html", html),
        lambda: command_cpu_seconds(BIN / "repro-opt", "--run-reproducer", path),
        max(1, args.rounds // 2),
        3,
    )
    print(f"the page: {html.stat().st_size / 1e6:.2f} MB (at most 10)")


def loop():
    """The first of ten functions gains an op on which two patterns undo each other."""
    (passes := folder / "loop.py").write_text(LOOP)
    text = module_text(args, 10).replace(
        "func.return", '%q = arith.divui %x, %y : i32\n"test.op"(%q) : (i32) -> ()\nfunc.return', 1
    )
    (source := folder / "input.mlir").write_text(text)
    path, load = folder / "hang.mlir", f"--load={passes}"
    flags = ["-p", "cse,simplify", "--timeout=5", f"--crash-reproducer={path}", load]
    command_seconds(BIN / "repro-opt", source, *flags, status=124, says="endless loop")
    reduce = (BIN / "repro", "reduce", path, "-o", folder / "small.mlir", load, "--timeout=60")
    began = time.perf_counter()
    cpu, ops = command_cpu_seconds(*reduce), read_reproducer(folder / "small.mlir").load()[1].walk()
    took = time.perf_counter() - began
    print(f"reducing a loop: {len(list(ops))} ops in {took:.1f} s (at most 10; {cpu:.1f} s of CPU)")


def corpus():
    """For how many real failures one `repro replay` names a pattern."""
    if args.corpus is None:
        return
    named, failures = Counter(), Counter()
    for name in ("crashes", "hangs"):
        for case in json.loads((args.corpus / f"{name}.json").read_text()):
            text = (args.corpus / "files" / case["file"]).read_text()
            source, path = folder / "input.mlir", folder / "failure.mlir"
            source.write_text(
                text if case["chunk"] is None else text.split("// -----")[case["chunk"]]
            )
            flags = [f"--crash-reproducer={path}", "--timeout=3"]
            flags += ["--allow-unregistered-dialect"] * case["allow_unregistered"]
            path.unlink(missing_ok=True)
            with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
                ReproducerMixin(args=[str(source), "-p", case["pipeline"], *flags]).run()
            result = replay(path)
            assert result.verdict == "same", result
            failures[result.observed.kind] += 1
            if result.blame and len(result.blame.patterns) == 1:
                named[result.observed.kind] += 1
            else:
                print(f"  {result.observed.signature}: {result.blame and result.blame.summary}")
    for kind, count in failures.items():
        print(f"{kind}: one pattern is named for {named[kind]} of {count}")


ROWS = {
    "pipeline": lambda: tracking("tracking the whole pipeline", PIPELINE),
    "canonicalize": lambda: tracking("tracking canonicalize", "canonicalize"),
    "all-fire": lambda: tracking(
        "tracking a pass that rewrites each op", "convert-arith-to-varith"
    ),
    "none-fire": lambda: tracking(
        "tracking a pass with one idle pattern", "reconcile-unrealized-casts"
    ),
    "page": page,
    "loop": loop,
    "corpus": corpus,
}

if __name__ == "__main__":
    parser = argument_parser(__doc__, ROWS)
    parser.add_argument("--corpus", type=Path, help="see tests/README.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
