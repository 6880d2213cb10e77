"""Write a reduced case readably, and confirm it from that text: in a child, and in a new process.

The new process shares no state with the search. It reads requests on its standard input until one
has a text, and prints any objection.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import attempt
from repro.backends.backend import Backend, EditableIR
from repro.backends.case import Case, Setup
from repro.errors import ReproError
from repro.ir.symbols import walk
from repro.ir.text.model import IRText
from repro.ir.text.readable import for_stock_xdsl
from repro.pipeline.model import Pipeline
from repro.reduce.criteria import Criterion
from repro.reduce.new_process import new_process
from repro.reproducer.failure import diagnose  # noqa: F401  (Forked children inherit this import.)
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer
from repro.reproducer.writing import file_text, format_ir
from repro.system.files import PathLike, path_of, write_output

_CANNOT_LOAD = 3
_PIPE_BYTES = 16_000


class Confirmer:
    """Says whether a reduced file, as written, still meets the criterion."""

    def __init__(self, case: Case, setup: Setup, criterion: Criterion) -> None:
        self._backend, self._timeout = case.backend, case.timeout
        self._setup, self._criterion = setup, criterion
        self._started = contextlib.ExitStack()
        # The process starts now, so that its start-up is over by the time that it is needed.
        is_needed = criterion.can_be_pickled and not case.backend.runs_in_new_processes
        self._process = self._start() if is_needed else None
        self._room_in_pipe = _PIPE_BYTES
        if (file := case.file).failure and (step := file.failure.step) is not None:
            # Only the failing pass is imported this early, as the search may drop the others.
            pipeline = file.pipeline.with_steps(*file.pipeline.steps[step : step + 1])
            self.warm_up(replace(file, ir=IRText(""), pipeline=pipeline, failure=None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def warm_up(self, file: ReproducerFile) -> None:
        """Have the process import the passes and dialects while the search goes on."""
        if self._process is None or self._process.poll() is not None:
            return
        request = pickle.dumps((None, file, self._setup, self._criterion, self._timeout))
        # More than a pipe holds would make us wait for it.
        if len(request) < self._room_in_pipe and self._process.stdin:
            self._room_in_pipe -= len(request)
            with contextlib.suppress(OSError):
                self._process.stdin.write(request)
                self._process.stdin.flush()

    def in_child(self, text: str, file: ReproducerFile) -> str | None:
        """None if `text`, which is `file` as written, is still interesting; otherwise why not."""
        try:
            return _objection(text, file, self._backend, self._criterion, self._timeout)
        except ReproError as error:
            return str(error)

    def in_new_process(self, text: str, file: ReproducerFile, path: PathLike) -> str | None:
        if self._process is None:
            return None
        if self._process.poll() is not None:
            self._process = self._start()
        if (written := path_of(path)) is not None and written.is_file():
            text = written.read_bytes().decode()
        request = (text, file, self._setup, self._criterion, self._timeout)
        said, _ = self._process.communicate(pickle.dumps(request))
        if self._process.returncode == _CANNOT_LOAD and file.origins():
            # The passes are defined in the calling program, so only its own child can run them.
            return None
        return (said.decode() or "the process died") if self._process.returncode else None

    def _start(self) -> subprocess.Popen[bytes]:
        return self._started.enter_context(new_process())


def _objection(
    text: str, file: ReproducerFile, backend: Backend[Any], criterion: Criterion, timeout: float
) -> str | None:
    written = parse_reproducer(text, "the result", needs_pipeline=False)
    if written.format_version is None:  # It has no trailer, so `file` must tell the rest.
        ir = replace(written.ir, allow_unregistered=file.ir.allow_unregistered)
        written = replace(file, ir=ir, is_plain_ir=True)
    case = Case.of(replace(written, timeout=timeout), backend, None)
    tried = case.attempt(lambda: criterion.replay(case))
    holds = criterion.holds_for_plain_ir if written.is_plain_ir else criterion.holds
    return None if holds(tried) else criterion.describe(tried)


def answer_requests() -> None:
    """All that the new process does."""
    backend = None
    while True:
        text, file, setup, criterion, timeout = pickle.load(sys.stdin.buffer)
        try:
            backend = backend or setup.backend()
            if text is None:
                backend.prepare(file)
                # Parsing an empty module imports the parsers.
                backend.open(ReproducerFile(IRText("builtin.module {}"), Pipeline(())))
                continue
            objection = _objection(text, file, backend, criterion, timeout)
            status = int(objection is not None)
        except ReproError as error:
            if text is None:
                continue
            objection, status = str(error), _CANNOT_LOAD
        print(objection or "", end="", flush=True)
        os._exit(status)


_PRINT_SECONDS = 60


def present(case: Case, confirmer: Confirmer, output: PathLike, *, as_test: bool) -> ReproducerFile:
    """Write the case in the most readable form that still meets the criterion."""
    whole, file, backend, write_test = case.file, case.file, case.backend, None
    if as_test:
        # A RUN line has no room for decisions, so the test must fail without them.
        steps = (replace(step, decisions=None) for step in file.pipeline.steps)
        file = replace(file, pipeline=file.pipeline.with_steps(*steps))
        write_test = backend.test_writer(file, case.timeout)
    problem = None
    for ir in _forms(backend.open(file)):
        candidate = replace(file, ir=ir)
        try:
            text = write_test(for_stock_xdsl(format_ir(ir))) if write_test else file_text(candidate)
        except ReproError as error:
            problem = str(error)
            continue
        if (problem := confirmer.in_child(text, candidate)) is None:
            write_output(text, output)
            if (problem := confirmer.in_new_process(text, candidate, output)) is None:
                return candidate
    write_output(file_text(whole), output)
    form = "as a test with no trailer" if as_test else "from that file"
    raise ReproError(f"the reduced reproducer is in '{output}', but when run {form}, {problem}")


def _forms(ir: EditableIR) -> Iterator[IRText]:
    """The most readable first."""
    _tidy_names(ir.module)
    # A custom printer may not cope with what is left.
    if (custom := attempt(ir.write_for_people, _PRINT_SECONDS).value) is not None:
        yield custom
    yield ir.write()
    yield ir.file.ir


def _tidy_names(module: ModuleOp) -> None:
    arguments = 0
    for op in walk(module):
        for result in op.results:
            result.name_hint = None
        for block in (block for region in op.regions for block in region.blocks):
            block.name_hint = None
            for arg in block.args:
                arg.name_hint = f"arg{arguments}"
                arguments += 1
