"""Which opt tool can read a reproducer that MLIR wrote, going by the dialects in its IR."""

import re

from repro.display import one_line, shorten
from repro.system.literals import STRING_OR_COMMENT

# Those of `mlir-opt --show-dialects`, and those that earlier and later releases have.
_UPSTREAM = re.compile(
    r"acc|affine|amdgpu|amx|arith|arm_(neon|sme|sve)|async|bufferization|builtin|cf|complex|dlti"
    r"|emitc|func|gpu|index|irdl|linalg|llvm|math|memref|mesh|ml_program|mpi|nvgpu|nvvm|omp|pdl"
    r"|pdl_interp|polynomial|ptr|quant|rocdl|scf|shape|shard|smt|sparse_tensor|spirv|std|tensor"
    r"|test\w*|tosa|transform|ub|vector|wasmssa|x86|x86vector|xegpu|xevm"
)
_TRITON = re.compile(r"tt|ttg|ttng|triton_\w+")
_OP = re.compile(r'^[ \t]*+(?:%[^=\n]*+=[ \t]*+)?"?([a-z_]\w*+)\.[a-z_]', re.MULTILINE)
_TYPE_OR_ATTRIBUTE = re.compile(rf"{STRING_OR_COMMENT}|[!#]([a-z_]\w*+)[.<]")


def tool_to_read(ir: str) -> tuple[str, str | None]:
    """The value for `--tool`, and what the user must know if that is not `mlir-opt`."""
    used = {*_OP.findall(ir), *_TYPE_OR_ATTRIBUTE.findall(ir)} - {""}
    foreign = sorted(name for name in used if not _UPSTREAM.fullmatch(name))
    if not foreign:
        return "mlir-opt", None
    if any(map(_TRITON.fullmatch, foreign)):
        return "triton-opt", (
            "Triton's wheel can replay nothing: triton-opt comes from building Triton's source, "
            "at the version that wrote this file"
        )
    names = one_line(shorten(", ".join(foreign), lines=1))
    return "TOOL", f"TOOL is the opt tool, or python:PACKAGE, of the project that defines {names}"
