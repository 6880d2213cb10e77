"""Read the command line of an opt tool or a compiler, and make a reproducer that does the same."""

import contextlib
import logging
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from repro.backends.attempt import attempt
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.program import SHAPES_OUTPUT, Call, Program, environment, split_command
from repro.backends.tool.runs import ALLOW_UNREGISTERED, ONE_THREAD, check_accepted, tool_run
from repro.display import shorten
from repro.errors import ReproError
from repro.pipeline.model import Pipeline, PipelineError
from repro.pipeline.syntax import parse_stored_pipeline
from repro.reproducer.bytecode import BYTECODE_MAGIC, trailer_in
from repro.reproducer.failure.diagnose import diagnose_death
from repro.reproducer.failure.model import Failure, cause_of
from repro.reproducer.failure.tool_output import Transcript
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import decode, parse_ir_alone, parse_reproducer, read_bytes
from repro.system.death import Death
from repro.system.literals import SPLIT_MARKER
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

NO_COMMAND = "there is no command: give one after --, such as mlir-opt in.mlir --cse"
REPRODUCER_FLAG = "--mlir-pass-pipeline-crash-reproducer"

_SECONDS_ON_NO_INPUT = 20.0
_SECONDS_TO_WRITE = 20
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
_DUMPED_PIPELINE = re.compile(
    r"^Pass Manager with \d+ passes:\n((?=\S)(?:(?!^Pass Manager with).)+?^\))$", re.M | re.S
)
_LINE_BREAK = re.compile(r"\n *+")
_NO_VERIFIER, _RUN_REPRODUCER = "--verify-each=0", "--run-reproducer"
# A file needs no such flag: its top op is put in a module, and its pipeline anchored there.
_NO_IMPLICIT_MODULE = "--no-implicit-module"
_SWITCHES = (ONE_THREAD, ALLOW_UNREGISTERED, _RUN_REPRODUCER, _NO_IMPLICIT_MODULE)

_log = logging.getLogger("repro")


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
    settings: set[str] = field(default_factory=set)
    """Those for which a file has its own keys: `_NO_VERIFIER` and the `_SWITCHES` that are on."""
    split_marker: str | None = None

    def as_written(self) -> str:
        """The pipeline as its flags spell it. MLIR would also nest each pass under its op."""
        items = []
        for flag in self.passes:
            name, _, value = flag.lstrip("-").partition("=")
            if name in _PIPELINE_FLAGS:
                return value
            items.append(f"{name}{{{value}}}" if value else name)
        return f"builtin.module({','.join(items)})"


def split_pipe(text: str) -> tuple[list[list[str]], str | None]:
    """The words of each leading call of one program, and the rest of the pipe as it is written."""
    text = text.replace("\\\n", " ")
    bars = [found.start() for found in _QUOTED_OR_PIPE.finditer(text) if found[0] == "|"]
    calls: list[list[str]] = []
    programs = set()
    for start, end in zip([0, *(bar + 1 for bar in bars)], [*bars, len(text)], strict=True):
        if not (words := split_command(text[start:end])):
            raise ReproError(NO_COMMAND)
        programs.add(os.path.realpath(shutil.which(os.path.expanduser(words[0])) or words[0]))
        if len(programs) > 1:
            return calls, text[start:].strip()
        calls.append(words)
    return calls, None


def join_calls(program: str, lines: list[CommandLine]) -> CommandLine:
    """One command line that does what a pipe of them does."""
    first, *others = lines
    if not others:
        return first
    later = {flag for line in others for flag in line.settings} - {_NO_IMPLICIT_MODULE}
    if any(line.input != "-" for line in others) or _RUN_REPRODUCER in first.settings | later:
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
        settings=first.settings | later,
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
        if name == "verify-each" or f"--{name}" in _SWITCHES:
            setting = _NO_VERIFIER if name == "verify-each" else f"--{name}"
            line.settings.discard(setting)  # Of a flag that is given twice, the last one counts.
            if (value in _OFF) == (setting == _NO_VERIFIER):
                line.settings.add(setting)
        elif name == "split-input-file":
            line.split_marker = value or SPLIT_MARKER
        elif name in passes:
            line.passes.append(word)
        elif name and not _INCIDENTAL.match(name):
            (line.output_flags if SHAPES_OUTPUT.match(word) else line.flags).append(word)
    if len(inputs) > 1:
        raise ReproError(
            f"cannot tell which of {', '.join(map(repr, inputs))} is the input of {program.name}; "
            "write a flag's value as --flag=value"
        )
    line.input = inputs[0] if inputs else "-"
    return line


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
        flags = [*line.passes, *sorted(line.settings)]

        def run() -> Call:
            with tool_run(Pipeline(()), _NO_VERIFIER not in line.settings):
                return self._whole.call(text, None, flags)

        call = attempt(run, self._timeout).checked().value
        if call is not None:
            check_accepted(self._whole, call)
        return call

    def _candidates(self, text: str, name: str) -> Iterator[ReproducerFile]:
        line, settings = self._line, self._line.settings
        ir = replace(parse_ir_alone(text, name), allow_unregistered=ALLOW_UNREGISTERED in settings)
        verify_each, uses_threads = _NO_VERIFIER not in settings, ONE_THREAD not in settings
        pipelines: Iterable[Pipeline] = _pipelines(self._whole, line)
        if _RUN_REPRODUCER in settings and not line.passes:
            stored = parse_reproducer(text, name)
            pipelines, verify_each = [stored.pipeline], stored.verify_each
            uses_threads &= stored.uses_threads
        for pipeline in pipelines:
            yield ReproducerFile(ir, pipeline, verify_each, uses_threads=uses_threads)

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
    if line.passes and not any(written in flag for flag in line.passes):
        # The tool dumps it once it has read its input, so it is given an empty one.
        said = program.ask(*line.passes, "--dump-pass-pipeline", ONE_THREAD)
        if dumped := _DUMPED_PIPELINE.search(said):
            with contextlib.suppress(PipelineError):
                yield Pipeline(parse_stored_pipeline(_LINE_BREAK.sub("", dumped[1])))
    # A dump may name passes that were never registered, which only their pipeline can add.
    yield Pipeline(parse_stored_pipeline(written))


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


def record_compiler(program: Program, timeout: float) -> tuple[ReproducerFile, Failure]:
    """The file, and the failure to report. The file records one only if the opt tool fails too.

    A compiler, such as `iree-compile`, takes no pipeline, but can write MLIR's own reproducer. Its
    whole pipeline names passes that its opt tool lacks, so we ask for the local reproducer.
    """
    text, failure = _local_reproducer(program, timeout)
    file = parse_reproducer(text, f"the reproducer of {program.name}")
    if (tool := _opt_tool_of(program)) is None:
        _log.warning("found no opt tool beside %s, so the file was not replayed", program.name)
        return file, failure
    line = CommandLine(settings={_RUN_REPRODUCER})
    if any("allow-unregistered-dialect" in word for word in program.words):
        line.settings.add(ALLOW_UNREGISTERED)
    try:
        recorded = Recorder(tool, line, timeout).record(text.encode(), file.name)
    except ReproError as error:
        _log.warning("the file does not replay: %s", error)
        return file, failure
    if recorded.failure is None:
        _log.warning("%s does not fail on the file; it may need flags of %s", tool, program.name)
    return recorded, recorded.failure or failure


def _local_reproducer(program: Program, timeout: float) -> tuple[str, Failure]:
    said, hang = Transcript(), None
    with Watchdog() as watchdog:
        path = Path(watchdog.make_scratch(), "local.mlir")
        # Of a flag that is given twice, the last one counts.
        ours = [f"{REPRODUCER_FLAG}={path}", "--mlir-pass-pipeline-local-reproducer", ONE_THREAD]
        if (words := without_output(program.words[1:])) != program.words[1:]:
            words += ["-o", str(path.with_name("output"))]  # It may refuse to run without one.
        command = [program.path, *words, *ours]
        streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with spawn(command, watchdog, own_group=True, env=environment(), **streams) as compiler:
            try:
                _, errors = compiler.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                hang = diagnose_death(None, None, Death(timed_out=True), timeout).failure
                # MLIR takes this signal for a crash of the running pass, and writes the file.
                os.killpg(compiler.pid, signal.SIGABRT)
                try:
                    _, errors = compiler.communicate(timeout=_SECONDS_TO_WRITE)
                except subprocess.TimeoutExpired:
                    raise ReproError(f"{program.name} hangs, and writes no reproducer") from None
        said.feed(errors)
        said.feed(b"")
        if not compiler.returncode:
            raise ReproError(
                f"on one thread the command succeeds, and {program.name} writes a reproducer only "
                "if a pass fails"
            )
        if not path.exists():
            ending = "hangs" if hang else f"ended with {said.death(compiler.returncode)}"
            raise ReproError(
                f"{program.name} {ending} outside its passes, so it wrote no reproducer"
                + ("" if hang else f":\n{shorten(said.text(), lines=4)}")
            )
        return path.read_text(errors="replace"), hang or said.failure(compiler.returncode)


def without_output(words: list[str]) -> list[str]:
    """Without `-o FILE`, so that to make a reproducer overwrites nothing."""
    kept, rest = [], iter(words)
    for word in rest:
        if word in ("-o", "--o"):
            next(rest, None)
        elif not word.startswith(("-o=", "--o=")):
            kept.append(word)
    return kept


def _opt_tool_of(program: Program) -> str | None:
    """`iree-opt` for `iree-compile`, from the same folder."""
    folder, name = os.path.split(program.name)
    while name:
        tool = f"{name}-opt"
        if shutil.which(os.path.join(os.path.dirname(program.path), tool)):
            return os.path.join(folder, tool)
        name = name.rpartition("-")[0]
    return None
