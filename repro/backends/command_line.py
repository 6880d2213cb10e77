"""Sort the words of an MLIR tool's command line by what a reproducer does with them."""

import re
from dataclasses import dataclass, field

from repro.backends.tool_program import SHAPES_OUTPUT, Program
from repro.errors import ReproError
from repro.literals import SPLIT_MARKER

_LISTED_PASS = re.compile(r"^ {6}--?([\w.-]++)", re.MULTILINE)
_LISTED_WITH_VALUE = re.compile(r"^  --?([\w.-]++)[= ]<", re.MULTILINE)
_LISTED_WITHOUT_VALUE = re.compile(r"^  --?([\w.-]++)  ", re.MULTILINE)
_PIPELINE_FLAGS = ("pass-pipeline", "p")
# They write files or reports, and change nothing that a pass does.
_INCIDENTAL = re.compile(
    r"(o|color|dump-pass-pipeline|output-split-marker|log-(mlir-)?actions-.*|remarks-output-file"
    r"|mlir-(timing|pass-statistics|print-ir-|pass-pipeline-|generate-reproducer|output-format).*)$"
)
_OFF = ("0", "false", "False", "FALSE")


@dataclass
class CommandLine:
    input: str = "-"
    passes: list[str] = field(default_factory=list)
    """The flags that make up the pipeline."""
    flags: list[str] = field(default_factory=list)
    """Those that may change what the passes do."""
    output_flags: list[str] = field(default_factory=list)
    """Those that matter only if the failure is in printing."""
    verify_each: bool = True
    uses_threads: bool = True
    allows_unregistered: bool = False
    split_marker: str | None = None
    runs_reproducer: bool = False

    def as_written(self) -> str:
        """The pipeline as its flags spell it. MLIR would also nest each pass under its op."""
        items = []
        for flag in self.passes:
            name, _, value = flag.lstrip("-").partition("=")
            if name in _PIPELINE_FLAGS:
                return value
            items.append(f"{name}{{{value}}}" if value else name)
        return f"builtin.module({','.join(items)})"

    def settings(self) -> list[str]:
        """The flags that the file has keys for."""
        return [
            *["--verify-each=0"] * (not self.verify_each),
            *["--mlir-disable-threading"] * (not self.uses_threads),
            *["--allow-unregistered-dialect"] * self.allows_unregistered,
        ]


def read_command_line(program: Program, words: list[str]) -> CommandLine:
    """`words` follow the program. Its `--help` tells its passes, and which flags take a value."""
    listing = program.ask("--help")
    passes = {*_LISTED_PASS.findall(listing), *_PIPELINE_FLAGS}
    take_values = {*_LISTED_WITH_VALUE.findall(listing), *_PIPELINE_FLAGS, "o"}
    take_values -= set(_LISTED_WITHOUT_VALUE.findall(listing)) - {"p"}
    line, inputs, rest = CommandLine(), [], iter(words)
    for word in rest:
        if word == "-" or not word.startswith("-"):
            inputs.append(word)
            continue
        name, has_value, value = word.lstrip("-").partition("=")
        if name in take_values and not has_value:
            word = f"{word}={(value := next(rest, ''))}"
        is_on = value not in _OFF
        match name:
            case "" | "no-implicit-module":
                pass
            case "verify-each":
                line.verify_each = is_on
            case "mlir-disable-threading":
                line.uses_threads = not is_on
            case "allow-unregistered-dialect":
                line.allows_unregistered = is_on
            case "split-input-file":
                line.split_marker = value or SPLIT_MARKER
            case "run-reproducer":
                line.runs_reproducer = is_on
            case _ if name in passes:
                line.passes.append(word)
            case _ if not _INCIDENTAL.match(name):
                (line.output_flags if SHAPES_OUTPUT.match(word) else line.flags).append(word)
    if len(inputs) > 1:
        raise ReproError(
            f"cannot tell which of {', '.join(map(repr, inputs))} is the input of {program.name}; "
            "write a flag's value as --flag=value"
        )
    line.input = inputs[0] if inputs else "-"
    return line
