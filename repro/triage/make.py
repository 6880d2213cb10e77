"""`repro make`: the command line of an opt tool or a compiler as a reproducer."""

import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro.backends.backend import first_change
from repro.backends.case import Case
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.command_line import (
    NO_COMMAND,
    REPRODUCER_FLAG,
    Recorder,
    join_calls,
    read_command_line,
    record_compiler,
    split_pipe,
    takes_pipeline,
    with_response_files,
    without_output,
)
from repro.backends.tool.program import Program
from repro.backends.xdsl.opt_command import XDSL_FLAG, record_xdsl_command
from repro.display import ShownAsMessage, labelled, one_line, shorten
from repro.errors import ReproError
from repro.pipeline.model import Pipeline
from repro.reproducer.advice import (
    as_argument,
    next_command,
    replay_advice,
    tool_advice,
    trust_for_tool,
)
from repro.reproducer.failure.model import Failure, cause_of, headline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_bytes
from repro.reproducer.writing import format_reproducer
from repro.run.pipeline_failure import failure_message
from repro.run.record import Record
from repro.system.files import PathLike, refuse_to_overwrite, write_output

_log = logging.getLogger("repro")

_DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True, kw_only=True, repr=False)
class Made(ShownAsMessage):
    path: Path
    pipeline: Pipeline
    failure: Failure | None
    """None if the command succeeds."""
    _rows: list[tuple[str, str]] = field(repr=False)

    def __str__(self) -> str:
        title = headline(self.failure, self.pipeline) if self.failure else "the command succeeds"
        return f"{one_line(title)}\n{labelled(self._rows)}"


def make(
    command: str | Sequence[PathLike],
    output: PathLike,
    *,
    timeout: float | None = None,
    verify_results: bool = False,
    runner: str | None = None,
) -> Made:
    """Run `command`, such as `["mlir-opt", "in.mlir", "--cse"]`, and write its reproducer.

    A string may be a pipe. With `verify_results` or a `runner`, it is a failure if a step changes
    what `main` prints. Raises `ReproError` if the tool refuses the command line, or if results
    cannot be compared.
    """
    calls, rest_of_pipe = _split(command)
    program, timeout = Program(calls[0][:1]), timeout or _DEFAULT_TIMEOUT
    calls = [with_response_files(words[1:]) for words in calls]
    if XDSL_FLAG in program.help or not takes_pipeline(program, calls[0]):
        is_plain = len(calls) == 1 and not (rest_of_pipe or verify_results or runner)
        return _made(*_record_other(program, calls[0], output, timeout, is_plain), output)
    line = join_calls(program.name, [read_command_line(program, words) for words in calls])
    refuse_to_overwrite(line.input, output)
    file = Recorder(program.name, line, timeout).record(*read_bytes(line.input))
    rows = []
    if file.failure is None and (verify_results or runner):
        backend = ToolBackend(Program(file.tool, trust=True), runner or rest_of_pipe)
        found = _compare_results(Case.of(file, backend, timeout))
        if isinstance(found, str):
            rows.append(("results", found))
        else:
            file = backend.signed(replace(file, failure=found))
    elif file.failure is None and rest_of_pipe:
        _log.warning("the rest of the pipe was not run; --verify-results compares what it prints")
    return _made(file, file.failure, output, *rows)


def _record_other(
    program: Program, words: list[str], output: PathLike, timeout: float, is_plain: bool
) -> tuple[ReproducerFile, Failure | None]:
    """For a program that is no opt tool of MLIR's. `is_plain`: no pipe, and nothing to compare."""
    if XDSL_FLAG not in program.help and REPRODUCER_FLAG not in program.help:
        raise ReproError(
            f"{program.name} is no opt tool: by its --help, it takes neither a pass pipeline nor "
            "MLIR's reproducer flags. For a program that runs passes from Python, use `repro run`"
        )
    if not is_plain:
        raise ReproError(
            f"a pipe, --verify-results and --runner need an opt tool of MLIR's, and {program.name} "
            "is none. For xDSL's passes, repro-opt has --verify-results"
        )
    for word in without_output(words):
        refuse_to_overwrite(word, output)
    if XDSL_FLAG not in program.help:
        return record_compiler(Program([program.name, *words], trust=True), timeout)
    file = record_xdsl_command([program.path, *words], timeout)
    return file, file.failure


def _split(command: str | Sequence[PathLike]) -> tuple[list[list[str]], str | None]:
    """As `split_pipe`. A list of one word that is no program is a pipe that a shell left whole."""
    if isinstance(command, str):
        return split_pipe(command)
    if not (words := [os.fspath(word) for word in command]):
        raise ReproError(NO_COMMAND)
    if len(words) == 1 and not shutil.which(words[0]):
        return split_pipe(words[0])
    return [words], None


def _compare_results(case: Case) -> Failure | str:
    """The miscompile, or else how much was compared."""

    def compare() -> Record | str:
        ir, results = case.load_here(), case.backend.results(case.file, case.pipeline, case.timeout)
        stage = first_change(ir, case.stages(ir), case.pipeline, results.compare)
        return stage.record if stage else results.coverage()

    compared = case.attempt(compare)
    if compared.record is None:
        return str(compared.value)
    if compared.failure is None or compared.failure.miscompile is None:
        raise ReproError(f"when the steps run one at a time, {failure_message(compared.record)}")
    return compared.failure


def _made(
    file: ReproducerFile, failure: Failure | None, output: PathLike, *first_rows: tuple[str, str]
) -> Made:
    write_output(format_reproducer(file), output)
    rows = [*first_rows, *_rows(file, os.fspath(output), failure)]
    return Made(path=Path(output), pipeline=file.pipeline, failure=failure, _rows=rows)


def _rows(file: ReproducerFile, name: str, failure: Failure | None) -> list[tuple[str, str]]:
    replay = replay_advice(file, name)
    if (file.needs_tool() or file.pipeline.from_mlir) and not file.is_miscompile:
        replay = tool_advice(file, name, "replay", *trust_for_tool(file))
    rows = [("reproducer", one_line(str(Path(name)))), ("replay", replay)]
    if failure is None:
        return rows
    if failure.miscompile is None:
        if file.failure:
            rows.append(("reduce", next_command(file, name)))
        return [("cause", shorten(cause_of(failure), lines=4)), *rows]
    stem = "r" if name == "-" else as_argument(name.removesuffix(".mlir"))
    return [
        *failure.miscompile.rows(),
        *rows,
        ("bisect", tool_advice(file, name, "bisect", "-o", f"{stem}.step.mlir")),
        ("reduce", tool_advice(file, name, "reduce", "--as-test", "-o", f"{stem}.test.mlir")),
    ]
