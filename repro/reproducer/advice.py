"""The commands that we print for a file."""

import re
import shlex
from collections.abc import Sequence

from repro.display import one_line, shell_command, shorten
from repro.errors import UntrustedError
from repro.pipeline.project.config import config_for_messages, without_table_flags
from repro.pipeline.tool_trust import text_for_tool
from repro.reproducer.model import ReproducerFile
from repro.system.literals import STRING_OR_COMMENT
from repro.system.origins import UNSAVED

_PLAIN_WORD = re.compile(r"[\w@%+=:,./~-]+")
_UNREGISTERED = "unknown<"
"""How MLIR begins the name of a pass that no pipeline can name."""
_UNRUNNABLE = "a pass that is written in Python or was never registered"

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


def as_argument(name: str) -> str:
    """A file's name as a command's argument, where it must not look like a flag."""
    return "-" if name == "<stdin>" else f"./{name}" if name.startswith("-") else name


def needs_unsaved_code(file: ReproducerFile) -> bool:
    """Whether the file uses a class that was defined in a notebook, or by `python -c`."""
    return UNSAVED in file.origins()


def needed_flags(file: ReproducerFile) -> list[str]:
    """The file's `--driver` and `--load`s, less those that `[tool.repro]` gives."""
    flags = file.load_flags()
    if flags and file.ir.project.driver is None and config_for_messages().driver:
        # Such a file's `--driver` is only our guess at what makes its context.
        flags = [flag for flag in flags if not flag.startswith("--driver=")]
    return without_table_flags(flags)


def replay_advice(
    file: ReproducerFile,
    name: str,
    own_tool: Sequence[str] | None = None,
    *,
    elsewhere: bool = False,
) -> str:
    """How to replay the file. `own_tool` is a project's own command to name, not `repro-opt`.

    A command that will be run `elsewhere` cannot count on this folder's `[tool.repro]`.
    """
    if file.needs_tool():
        return tool_advice(file, name)
    if needs_unsaved_code(file):
        return (
            f"repro.triage.replay({name!r}), in the notebook or program that defines its classes\n"
            "For a shell, copy those classes to a file and give that to --load"
        )
    flags = file.load_flags() if elsewhere else needed_flags(file)
    program, flags = (["repro-opt"], flags) if own_tool is None else (own_tool, [])
    # `needs_trust` is known only once the passes are built, so a file that was just read lacks it.
    trust = ["--trust"] if file.pipeline.needs_trust else []
    return shell_command([*program, "--run-reproducer", *flags, *trust, as_argument(name)])


def tool_flags(file: ReproducerFile) -> tuple[list[str], str | None]:
    """The flags that run the file with its tool, and what the user must do first, if anything."""
    # No shell reads these words, so `~` needs no quotes, which would be quoted again in a command.
    words = [w if _PLAIN_WORD.fullmatch(w) else shlex.quote(w) for w in file.tool]
    tool, caveat = (" ".join(words), None) if words else tool_to_read(file.ir.skeleton)
    flags = [f"--tool={tool}"]
    if file.runner:
        flags.append(f"--runner={file.runner}")
    if file.is_miscompile:
        flags.append("--trust")
    return flags, caveat


def tool_advice(file: ReproducerFile, name: str, command: str = "replay", *more: str) -> str:
    """`more` are flags. Comments after the command say what the user must know first."""
    flags, caveat = tool_flags(file)
    lines = [shell_command(["repro", command, *flags, as_argument(name), *more]), caveat]
    if unknown := [s.name for s in file.pipeline.steps if s.name.startswith(_UNREGISTERED)]:
        lines.append(f"This stops at '{one_line(unknown[0])}', as no tool can run {_UNRUNNABLE}")
    return "\n# ".join(filter(None, lines))


def next_command(file: ReproducerFile, name: str, needs_trust: bool = False) -> str:
    """For a file that the user has just made: reduce it, or profile it if it did not fail."""
    if needs_unsaved_code(file):
        return replay_advice(file, name)
    action, *flags = ["reduce", "-o", "reduced.mlir"] if file.failure else ["profile"]
    if file.needs_tool() or file.pipeline.from_mlir:
        if _fails_beyond_any_tool(file):
            show = shell_command(["repro", "show", "--ir", as_argument(name)])
            return f"{show}\n# No tool can run {_UNRUNNABLE}, so this only prints the input"
        return tool_advice(file, name, action, *flags, *trust_for_tool(file))
    flags += [*needed_flags(file), "--trust"] if needs_trust else needed_flags(file)
    return shell_command(["repro", action, as_argument(name), *flags])


def _fails_beyond_any_tool(file: ReproducerFile) -> bool:
    """A tool does run the passes before the first that it lacks, and one of those may fail."""
    failure, steps = file.failure, file.pipeline.steps
    # In MLIR's bindings, a pass written in C++ fails with an `MLIRError`.
    if file.tool and failure and failure.kind == "exception" and failure.type != "MLIRError":
        return True
    return any(step.name.startswith(_UNREGISTERED) for step in (steps[:1] if failure else steps))


def trust_for_tool(file: ReproducerFile) -> list[str]:
    """The flag that a tool needs for this pipeline, if any. Never advise it for a stranger's."""
    try:
        text_for_tool(file.pipeline, trust=False)
    except UntrustedError:
        return ["--trust"]
    return []


def tool_to_read(ir: str) -> tuple[str, str | None]:
    """The `--tool` that has the dialects in `ir`, and what the user must know if not `mlir-opt`."""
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
