"""The passes of version-3.mlir, whose signature covers their statements."""

import subprocess

from xdsl.passes import ModulePass


class Audit(ModulePass):
    name = "audit"

    def apply(self, ctx, op):
        script = "echo \"in.mlir:1:1: error: no unit for 'speed'\" >&2; exit 3"
        try:
            subprocess.run(script, shell=True, check=True, capture_output=True)
        except subprocess.CalledProcessError as error:
            raise ValueError(f"the audit of 'main' failed:\n  2 ops are too wide\n{op}") from error


class Review(ModulePass):
    name = "review"

    def apply(self, ctx, op):
        Audit().apply(ctx, op)
