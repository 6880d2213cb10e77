"""What `repro run` costs a program that applies its passes one by one."""

import sys
import tempfile
from pathlib import Path

from workload import BIN, PIPELINE, argument_parser, command_cpu_seconds, compare, module_text

PROGRAM = f"""
import sys
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.transforms import get_all_passes

ctx = Context()
for name, factory in get_all_dialects().items():
    ctx.register_dialect(name, factory)
module = Parser(ctx, open(sys.argv[1]).read()).parse_module()
for name in {PIPELINE.split(",")}:
    get_all_passes()[name]()().apply(ctx, module)
"""


if __name__ == "__main__":
    args = argument_parser(__doc__, {}).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "input.mlir")).write_text(module_text(args, 50))
        program = (sys.executable, "-c", PROGRAM, source)
        compare(
            "repro run, twelve passes one by one / the bare program, in CPU time",
            lambda: command_cpu_seconds(
                BIN / "repro", "run", "-o", Path(folder, "out"), "--", *program
            ),
            lambda: command_cpu_seconds(*program),
            args.rounds,
            1.25,
        )
