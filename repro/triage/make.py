"""`repro make`: an MLIR tool's command line as a reproducer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from repro.backends.tool.command_line import Recorder, read_command_line
from repro.backends.tool.program import Program, split_command
from repro.display import labelled, one_line, shorten
from repro.errors import ReproError
from repro.pipeline.model import Pipeline
from repro.reproducer.advice import replay_advice
from repro.reproducer.failure.model import Failure, cause_of, headline
from repro.reproducer.reading import read_bytes
from repro.reproducer.writing import format_reproducer
from repro.system.files import PathLike, refuse_to_overwrite, write_output

_DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True, kw_only=True)
class Made:
    path: Path
    pipeline: Pipeline
    failure: Failure | None
    """None if the command succeeds."""
    _replay: str = field(repr=False)

    def __str__(self) -> str:
        rows = [("cause", shorten(cause_of(self.failure), lines=4))] if self.failure else []
        rows += [("reproducer", one_line(str(self.path))), ("replay", self._replay)]
        title = headline(self.failure, self.pipeline) if self.failure else "the command succeeds"
        return f"{one_line(title)}\n{labelled(rows)}"


def make(
    command: str | Sequence[PathLike], output: PathLike, *, timeout: float | None = None
) -> Made:
    """Run `command`, such as `["mlir-opt", "in.mlir", "--cse"]`, and write its reproducer.

    Raises `ReproError` if the tool refuses the command line.
    """
    words = split_command(command) if isinstance(command, str) else [os.fspath(w) for w in command]
    if not words:
        raise ReproError("there is no command: give one after --, such as mlir-opt in.mlir --cse")
    line = read_command_line(Program(words[:1]), words[1:])
    refuse_to_overwrite(line.input, output)
    file = Recorder(words[0], line, timeout or _DEFAULT_TIMEOUT).record(*read_bytes(line.input))
    write_output(format_reproducer(file), output)
    advice = replay_advice(file, os.fspath(output))
    return Made(path=Path(output), pipeline=file.pipeline, failure=file.failure, _replay=advice)
