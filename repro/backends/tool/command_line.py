"""Read an MLIR tool's command line, and make a reproducer that does what it does."""

import contextlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from repro.backends.attempt import attempt
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.program import SHAPES_OUTPUT, Call, Program, split_command
from repro.backends.tool.runs import check_accepted, tool_run
from repro.display import shorten
from repro.errors import ReproError
from repro.pipeline.model import Pipeline, PipelineError
from repro.pipeline.syntax import parse_stored_pipeline
from repro.reproducer.bytecode import BYTECODE_MAGIC, trailer_in
from repro.reproducer.failure.model import Failure, cause_of
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import decode, parse_ir_alone, parse_reproducer, read_bytes
from repro.system.literals import SPLIT_MARKER

NO_COMMAND = "there is no command: give one after --, such as mlir-opt in.mlir --cse"

_SECONDS_ON_NO_INPUT = 20.0
_LISTED_PASS = re.compile(r"^ {6}--?([\w.-]++)", re.MULTILINE)
_LISTED_WITH_VALUE = re.compile(r"^  --?([\w.-]++)[= ]<", re.MULTILINE)
_LISTED_WITHOUT_VALUE = re.compile(r"^  --?([\w.-]++)  ", re.MULTILINE)
_PIPELINE_FLAG = re.compile(r"(?<![\w-])--?(pass-pipeline|run-reproducer)\b")
_PIPELINE_FLAGS = ("pass-pipeline", "p")
# They write files or reports, and change nothing that a pass does.
_INCIDENTAL = re.compile(
    r"(o|color|dump-pass-pipeline|output-split-marker|log-(mlir-)?actions-.*|remarks-output-file"
    r"|mlir-(timing|pass-statistics|print-ir-|pass-pipeline-|generate-reproducer|output-format).*)$"
)
_QUOTED_OR_PIPE = re.compile(r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|\|\|?""", re.DOTALL)
_OFF = ("0", "false", "False", "FALSE")


@dataclass
class CommandLine:
    """The words of a command line, sorted by what a reproducer does with them."""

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
    lacks_implicit_module: bool = False
    """A file needs no such flag: its top op is put in a module, and its pipeline anchored there."""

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
        """The flags that the other fields stand for."""
        wanted = {
            "--verify-each=0": not self.verify_each,
            "--mlir-disable-threading": not self.uses_threads,
            "--allow-unregistered-dialect": self.allows_unregistered,
            "--run-reproducer": self.runs_reproducer,
            "--no-implicit-module": self.lacks_implicit_module,
        }
        return [flag for flag, is_wanted in wanted.items() if is_wanted]


def split_pipe(text: str) -> tuple[list[list[str]], str | None]:
    """The words of each leading call of one program, and the rest of the pipe as it is written."""
    text = text.replace("\\\n", " ")
    bars = [found.start() for found in _QUOTED_OR_PIPE.finditer(text) if found[0] == "|"]
    calls: list[list[str]] = []
    for start, end in zip([0, *(bar + 1 for bar in bars)], [*bars, len(text)], strict=True):
        if not (words := split_command(text[start:end])):
            raise ReproError(NO_COMMAND)
        if calls and _file_of(words[0]) != _file_of(calls[0][0]):
            return calls, text[start:].strip()
        calls.append(words)
    return calls, None


def _file_of(program: str) -> str:
    return os.path.realpath(shutil.which(os.path.expanduser(program)) or program)


def join_calls(program: str, lines: list[CommandLine]) -> CommandLine:
    """One command line that does what a pipe of them does."""
    first, *others = lines
    if not others:
        return first
    if any(line.input != "-" or line.runs_reproducer for line in others) or first.runs_reproducer:
        raise ReproError(
            f"in a pipe, only the first call of {program} may name an input, "
            "and none may have --run-reproducer"
        )
    steps = [step for line in lines for step in _accepted_pipeline(program, line).steps]
    return replace(
        first,
        passes=[f"--pass-pipeline={Pipeline(tuple(steps))}"],
        flags=list(dict.fromkeys(flag for line in lines for flag in line.flags)),
        output_flags=lines[-1].output_flags,
        verify_each=all(line.verify_each for line in lines),
        uses_threads=all(line.uses_threads for line in lines),
        allows_unregistered=any(line.allows_unregistered for line in lines),
    )


def _accepted_pipeline(name: str, line: CommandLine) -> Pipeline:
    program = Program([name, *line.flags], trust=True)

    def choose() -> Pipeline:
        *dumped, written = _pipelines(program, line)
        for pipeline in dumped:
            if not program.call("", pipeline).said.refusals:
                return pipeline
        return written

    pipeline = attempt(choose, _SECONDS_ON_NO_INPUT).checked().value
    assert pipeline is not None
    return pipeline


def with_response_files(words: list[str], opened: tuple[str, ...] = ()) -> list[str]:
    """Each `@FILE` is replaced by the words in that file, if there is one, as LLVM's tools do."""
    expanded = []
    for word in words:
        if not (word.startswith("@") and os.path.isfile(word[1:])):
            expanded.append(word)
        elif (path := os.path.realpath(word[1:])) in opened:
            raise ReproError(f"the response file '{word[1:]}' names itself")
        else:
            inner = split_command(decode(*read_bytes(path)))
            expanded += with_response_files(inner, (*opened, path))
    return expanded


def takes_pipeline(program: Program, words: list[str]) -> bool:
    """Whether it is an opt tool. A script around one may not pass `--help` on."""
    return any(_PIPELINE_FLAG.search(text) for text in (program.help, *words))


def read_command_line(program: Program, words: list[str]) -> CommandLine:
    """`words` follow the program. Its `--help` tells its passes, and which flags take a value."""
    listing = program.help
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
            case "":
                pass
            case "no-implicit-module":
                line.lacks_implicit_module = is_on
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


_log = logging.getLogger("repro")

_DUMPED_PIPELINE = re.compile(
    r"^Pass Manager with \d+ passes:\n((?=\S)(?:(?!^Pass Manager with).)+?^\))$", re.M | re.S
)
_LINE_BREAK = re.compile(r"\n *+")


class Recorder:
    """Runs the command once, then looks for a file whose replay ends in the same way.

    The command's own run is the `truth` in the methods below: its call, or None if it hung.
    """

    def __init__(self, program: str, line: CommandLine, timeout: float) -> None:
        self._name, self._line, self._timeout = program, line, timeout
        self._whole = Program([program, *line.flags, *line.output_flags], trust=True)

    def record(self, data: bytes, name: str) -> ReproducerFile:
        """`data` is the command's input."""
        if data.startswith(BYTECODE_MAGIC):
            text = ToolBackend(self._whole).text_of_bytecode(data, name) + trailer_in(data)
        else:
            text = decode(data, name)
        text, truth = self._failing_chunk(text, name)
        attempts: list[tuple[ReproducerFile, list[str]]] = []
        problems = []
        for file in self._candidates(text, name):
            for flags in [[], self._line.output_flags] if self._line.output_flags else [[]]:
                try:
                    attempts.append(self._replayed(file, flags, truth))
                except ReproError as error:
                    problems.append(error)
                    continue
                if _does_the_same(attempts[-1][0].failure, truth):
                    return _noted(*attempts[-1])
        if not attempts:
            raise problems[0]
        failure = truth.said.failure(truth.returncode) if truth and truth.returncode else None
        _log.warning(
            "the file does not do what the command does: the command %s, and the file %s",
            _describe(failure) if truth else "hangs",
            _describe(attempts[0][0].failure),
        )
        return _noted(*attempts[0])

    def _failing_chunk(self, text: str, name: str) -> tuple[str, Call | None]:
        """The first chunk on which the command fails, and its call there, or None for a hang."""
        marker = self._line.split_marker
        chunks = re.split(rf"{re.escape(marker)}(?!-)", text) if marker else [text]
        for number, chunk in enumerate(chunks):
            call = self._run_command(chunk)
            if len(chunks) == 1:
                return chunk, call
            if call is None or call.returncode:
                _log.warning("took chunk %d of %d, the first that fails", number + 1, len(chunks))
                return chunk, call
        _log.warning("none of the %d chunks of %s fails; took the last", len(chunks), name)
        return chunk, call

    def _run_command(self, text: str) -> Call | None:
        line = self._line
        flags = [*line.passes, *line.settings()]

        def run() -> Call:
            with tool_run(Pipeline(()), line.verify_each):
                return self._whole.call(text, None, flags)

        call = attempt(run, self._timeout).checked().value
        if call is not None:
            check_accepted(self._whole, call)
        return call

    def _candidates(self, text: str, name: str) -> Iterator[ReproducerFile]:
        line = self._line
        ir = replace(parse_ir_alone(text, name), allow_unregistered=line.allows_unregistered)
        if line.runs_reproducer and not line.passes:
            stored = parse_reproducer(text, name)
            uses_threads = stored.uses_threads and line.uses_threads
            yield ReproducerFile(ir, stored.pipeline, stored.verify_each, uses_threads=uses_threads)
            return
        for pipeline in _pipelines(self._whole, line):
            yield ReproducerFile(ir, pipeline, line.verify_each, uses_threads=line.uses_threads)

    def _replayed(
        self, file: ReproducerFile, flags: list[str], truth: Call | None
    ) -> tuple[ReproducerFile, list[str]]:
        backend = ToolBackend(Program([self._name, *self._line.flags, *flags], trust=True))
        # With this, an error in the input is a failure to record, and not a reason to refuse.
        expected = truth and truth.said.failure(truth.returncode, on_reading=True)
        given = replace(backend.signed(file), failure=expected)
        replay = partial(backend.replay, given, given.pipeline, self._timeout)
        record = attempt(replay, self._timeout).checked().record
        assert record is not None
        made = replace(record.reproducer(file.ir), step_seconds=[], uses_threads=file.uses_threads)
        return backend.signed(made), backend.notes(given, record)


def _pipelines(program: Program, line: CommandLine) -> Iterator[Pipeline]:
    """As the user wrote it if that is anchored, as it is shorter. Else as the tool dumps it."""
    written = line.as_written()
    is_anchored = any(written in flag for flag in line.passes) or not line.passes
    if not is_anchored and (dumped := _dumped_pipeline(program, line)):
        with contextlib.suppress(PipelineError):
            yield Pipeline(parse_stored_pipeline(dumped))
    # A dump may name passes that were never registered, which only their pipeline can add.
    yield Pipeline(parse_stored_pipeline(written))


def _dumped_pipeline(program: Program, line: CommandLine) -> str | None:
    """The tool dumps it once it has read its input, so it is given an empty one."""
    flags = [*line.passes, "--dump-pass-pipeline", "--mlir-disable-threading"]
    said = program.ask(*flags)
    found = _DUMPED_PIPELINE.search(said)
    return found and _LINE_BREAK.sub("", found[1])


def _noted(file: ReproducerFile, notes: list[str]) -> ReproducerFile:
    for note in notes:
        _log.warning("%s", note)
    return file


def _does_the_same(failure: Failure | None, command: Call | None) -> bool:
    if command is None:
        return failure is not None and failure.kind == "timeout"
    if failure is None:
        return command.returncode == 0
    return command.said.bears_out(failure, command.returncode)


def _describe(failure: Failure | None) -> str:
    return f"fails with {shorten(cause_of(failure), lines=1)}" if failure else "succeeds"
