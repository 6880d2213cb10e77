"""A lit test as a reproducer: the pipeline and settings of its RUN line, which is never run."""

import os
import re
import shlex
from dataclasses import replace

from repro.display import one_line, shell_command
from repro.errors import ReproError
from repro.ir.text.model import IRText, Project
from repro.pipeline.model import EMITTER, Option, Pipeline, PipelineError, Step
from repro.pipeline.syntax import parse_pipeline
from repro.reproducer.model import ReproducerFile
from repro.system.literals import SPLIT_MARKER, quote

_RUN_LINE = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)", re.MULTILINE)
_COMMAND = re.compile(r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[<>]&|[^|;&'"\\])++""")
_PREFIX = re.compile(r"not|--crash|env|\w+=.*")
_LONG_NAMES = {"p": "passes", "t": "target"}
_TAKE_VALUES = ("passes", "pass-pipeline", "target", "driver", "load", "o")
# These change nothing that the passes do. A file cannot grant itself --trust.
_INCIDENTAL = re.compile(
    r"trust|(mlir-)?print-.*|split-input-file|mlir-disable-threading|(verify|parsing)-diagnostics"
)
_SWITCHES = ("allow-unregistered-dialect", "disable-verify", "verify-results", "verify-each")
_XDSL_PROGRAMS = ("xdsl-opt", "repro-opt")


class _Command:
    """One command of a RUN line."""

    def __init__(self, words: list[str]) -> None:
        self.reads_the_test = "%s" in words or "<%s" in words
        self.others: list[str] = []
        """The flags that we do not understand, and that may matter."""
        self._flags: list[tuple[str, str]] = []
        rest = (word.replace("%%", "%") for word in words)
        program = next((word for word in rest if not _PREFIX.fullmatch(word)), "")
        for word in rest:
            if program == "repro" and word.startswith("python:"):
                program = word  # As `--tool` names MLIR's Python bindings.
            # `python -m` names the program, and is no flag of it.
            if not word.startswith("-") or word == "-" or (word == "-m" and "python" in program):
                continue
            name, has_value, value = word.lstrip("-").partition("=")
            name = _LONG_NAMES.get(name, name)
            if name in _TAKE_VALUES and not has_value:
                value = next(rest, "")
            self._flags.append((name, value))
            if name not in (*_TAKE_VALUES, *_SWITCHES) and not _INCIDENTAL.fullmatch(name):
                self.others.append(word)
        self.program = os.path.basename(program)
        self.has_passes = bool(self.values("passes", "pass-pipeline", "target"))

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self._flags if name in names]


def read_test(ir: IRText, name: str) -> ReproducerFile | None:
    """None if no RUN line says which pipeline is run on the file."""
    commands = _commands(ir.skeleton, name)
    readers = [command for command in commands if command.reads_the_test]
    # `xdsl-opt %s` tests the parser and the verifier. Another program's flags may be passes.
    plain = [each for each in readers if each.program in _XDSL_PROGRAMS and not each.others]
    if not (usable := [each for each in readers if each.has_passes] or plain):
        return None
    command = usable[0]
    if command.values("split-input-file") and SPLIT_MARKER in ir.skeleton:
        raise ReproError(
            f"{name} holds several tests, between '{SPLIT_MARKER}' lines; "
            "`repro run -- COMMAND` makes a reproducer of each one that fails"
        )
    try:
        steps = parse_pipeline(["", *command.values("passes", "pass-pipeline")][-1])
    except PipelineError as error:
        raise ReproError(f"{name}: in its RUN line: {error}") from None
    if (target := ["mlir", *command.values("target")][-1]) != "mlir":
        steps += (Step((), EMITTER, (Option("target", quote(target), xdsl_syntax=True),)),)
    is_tool = command.program == "mlir-opt" or (
        command.program not in _XDSL_PROGRAMS and bool(command.values("pass-pipeline"))
    )
    # `--as-test` ends the test of a tool's miscompile with this check of what the program prints.
    checks_output = is_tool and any(
        each.values("implicit-check-not") == ["{{.}}"] and each.values("allow-empty")
        for each in commands[2:]
    )
    remarks = []
    others = [each for each in (readers if checks_output else commands) if each is not command]
    if any(each.has_passes or (each.program.endswith("-opt") and each.others) for each in others):
        remarks.append("its RUN lines have several pipelines; only the first on the file is taken")
    if command.others and not is_tool:
        remarks.append(f"ignored in its RUN line: {one_line(shell_command(command.others))}")
    verify_off = {"0", "false"} & set(command.values("verify-each"))
    driver, tool = next(iter(command.values("driver")), None), [command.program, *command.others]
    if driver and command.program.startswith("python:"):
        driver, tool = None, [*tool, f"--driver={driver}"]
    project = Project(driver, load=(*command.values("load"),))
    allows_unregistered = bool(command.values("allow-unregistered-dialect"))
    return ReproducerFile(
        replace(ir, allow_unregistered=allows_unregistered, project=project),
        Pipeline(steps, is_stored=True),
        verify_each=not (verify_off or command.values("disable-verify")),
        tool=tool if is_tool else [],
        format_version=None,
        name=name,
        is_test=True,
        verifies_results=checks_output or bool(command.values("verify-results")),
        remarks=remarks,
    )


def _commands(text: str, name: str) -> list[_Command]:
    """Each command of each RUN line. As in lit, a backslash at the end continues a line."""
    lines = "\n".join(line.strip() for line in _RUN_LINE.findall(text)).replace("\\\n", " ")
    commands = []
    for line in lines.split("\n"):
        try:
            shlex.split(line)
        except ValueError as error:
            raise ReproError(f"{name}: cannot split its RUN line into words: {error}") from None
        commands += [_Command(shlex.split(each)) for each in _COMMAND.findall(line)]
    return commands
