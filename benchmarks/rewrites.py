"""What following rewrites costs, and the HTML page. docs/performance.md has the figures."""

import gc
import resource
import tempfile
import time
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

from repro import make_reproducer
from repro.backends.trial import Outcome, run_trial
from repro.backends.xdsl import XdslBackend
from repro.instruments.loops import LoopWatch, RaiseWatch
from repro.instruments.rewrites import Tracker
from repro.reproducer.reading import read_file
from workload import BIN, PIPELINE, argument_parser, command_seconds, compare, module_text


def reproducer(pipeline):
    ctx = Context()
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    module = Parser(ctx, module_text(args, 50)).parse_module()
    make_reproducer(pipeline, module, path := folder / "r.mlir")
    return path


def tracking(title, pipeline):
    """Each side runs in a fork of its own, so that one has xDSL patched and the other not."""
    backend, file = XdslBackend(None, (), False), read_file(reproducer(pipeline))
    steps, module = backend.prepare(file), backend.load(file)

    def cpu_seconds(is_tracked):
        def work(send):
            gc.disable()
            tracker = Tracker([LoopWatch(send), RaiseWatch()]) if is_tracked else None
            began = time.process_time()
            record = backend.execute(module, steps, False, send, tracker=tracker)
            return Outcome(record, time.process_time() - began)

        outcome = run_trial(work, None).checked()
        assert outcome.failure is None, outcome.failure
        return outcome.value

    cpu_seconds(True)  # Later forks inherit what this one imports.
    compare(title, lambda: cpu_seconds(True), lambda: cpu_seconds(False), args.rounds, 1.15)


def cpu_of_command(*command):
    def so_far():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began = so_far()
    command_seconds(*command)
    return so_far() - began


def page():
    path, html = reproducer(PIPELINE), folder / "trace.html"
    compare(
        "trace --html, against one run",
        lambda: cpu_of_command(BIN / "repro", "trace", path, "--html", html),
        lambda: cpu_of_command(BIN / "repro-opt", "--run-reproducer", path),
        max(1, args.rounds // 2),
        3,
    )
    print(f"the page: {html.stat().st_size / 1e6:.2f} MB (at most 10)")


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
}

if __name__ == "__main__":
    args = argument_parser(__doc__, ROWS).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()
