"""What capture adds to a run that succeeds in MLIR's Python bindings. It needs the circt wheel."""

import io
import random
import tempfile
import time

import circt
from circt import ir, passmanager

from repro import capture_all
from workload import argument_parser, compare

REPEATS = 20


def hardware(modules):
    rng, lines = random.Random(0), []
    for index in range(modules):
        lines.append(f"hw.module @m{index}(in %v0 : i32, out y : i32) {{")
        for n in range(100):
            name = rng.choice(["add", "mul", "xor"])
            lines.append(f"%v{n + 1} = comb.{name} %v{n}, %v{rng.randint(0, n)} : i32")
        lines.append("hw.output %v100 : i32\n}")
    return "\n".join(lines)


def cpu_seconds(work):
    began = time.process_time()
    for _ in range(REPEATS):
        work()
    return (time.process_time() - began) / REPEATS


if __name__ == "__main__":
    args = argument_parser(__doc__, {}).parse_args()
    with ir.Context() as context, tempfile.TemporaryDirectory() as folder:
        circt.register_dialects(context)
        op = ir.Module.parse(hardware(100)).operation
        # With no passes, all of the run's time is that of capture.
        manager = passmanager.PassManager.parse("builtin.module()")
        with capture_all(folder):
            compare(
                "a captured run of no passes on 10,000 ops / one write of bytecode, in CPU time",
                lambda: cpu_seconds(lambda: manager.run(op)),
                lambda: cpu_seconds(lambda: op.write_bytecode(io.BytesIO())),
                args.rounds,
                1.5,
            )
