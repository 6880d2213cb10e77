"""Write a reduced case readably, and confirm it from that text: in a child, and in a new process.

The new process shares no state with the search, and runs each text in a fork of its own. It reads
requests on its standard input, and answers each one that has a text.
"""

import contextlib
import json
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
from repro.ir.text.model import IRText, Project
from repro.ir.text.readable import for_stock_xdsl
from repro.pipeline.model import Pipeline
from repro.reduce.criteria import Criterion, UsersTest
from repro.reduce.new_process import new_process, started_ahead
from repro.reproducer.failure import diagnose  # noqa: F401  (Forked children inherit this import.)
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer
from repro.reproducer.writing import file_text, format_ir
from repro.system.files import PathLike, write_output

_ANSWER = "repro answers: "
"""Marks a line of the new process, as Python may print others as it starts."""
_PIPE_BYTES = 16_000
_PRINT_SECONDS = 60


class _RefusedError(ReproError):
    """No form of the case meets the criterion. The message says how the last one went."""


class Confirmer:
    """Writes a reduced file, in a form that still meets the criterion when it is read again."""

    def __init__(self, case: Case, setup: Setup, criterion: Criterion, jobs: int = 1) -> None:
        self._backend, self._timeout = case.backend, case.timeout
        self._setup, self._criterion, self._jobs = setup, criterion, jobs
        self._may_overlap = jobs > 1 and not criterion.is_confirmed_alone
        self._started = contextlib.ExitStack()
        # The process starts now, so that its start-up is over by the time that it is needed.
        is_needed = criterion.can_be_pickled and not case.backend.runs_in_new_processes
        self._process = self._started.enter_context(new_process()) if is_needed else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def warm_up(self, file: ReproducerFile) -> None:
        """Have the process import the passes and dialects while the search goes on."""
        if self._process is not None:
            _warm_up(self._process, self._setup, file)

    def present(self, case: Case, output: PathLike, *, as_test: bool) -> ReproducerFile:
        """Write the case in the most readable form that still meets the criterion."""
        try:
            text, file = (as_test and self._plain_test(case)) or self._readable(case, as_test)
        except _RefusedError as problem:
            write_output(file_text(case.file), output)
            form = "as a test with no trailer" if as_test else "from that file"
            hint = "\nIf runs can disturb each other, as through a file, give -j1."
            raise ReproError(
                f"the reduced reproducer is in '{output}', but when run {form}, {problem}"
                + (hint if self._jobs > 1 else "")
            ) from None
        write_output(text, output)
        return file

    def _readable(self, case: Case, as_test: bool) -> tuple[str, ReproducerFile]:
        """The first form of the case that is confirmed, as text and as a file."""
        file, write_test, problem = case.file, None, None
        if as_test:
            # A RUN line has no room for decisions, so the test must fail without them.
            file = _with_steps_changed(file, decisions=None)
            write_test = self._backend.test_writer(file, self._timeout)
        for ir in _forms(self._backend.open(file)):
            form = replace(file, ir=ir)
            try:
                text = write_test(for_stock_xdsl(format_ir(ir))) if write_test else file_text(form)
                if (problem := self._either_objection(text, form)) is None:
                    return text, form
            except ReproError as error:
                problem = str(error)
        raise _RefusedError(problem)

    def _plain_test(self, case: Case) -> tuple[str, ReproducerFile] | None:
        """A test for `xdsl-opt`, or else for the driver's own tool, if either is enough.

        A pass may be installed through an entry point, and `[tool.repro]` may give code that this
        bug does not need.
        """
        file, setup = case.file, self._setup
        # A user's own test runs no pass, so it cannot show that the passes work without their code.
        if setup.tool or not file.load_flags() or isinstance(self._criterion, UsersTest):
            return None
        project = Project(skips_attribute_checks=file.ir.project.skips_attribute_checks)
        ir = replace(file.ir, project=project, dialect_origins={})
        file = _with_steps_changed(replace(file, ir=ir, inner_origins=[]), origin=None)
        lesser = [Setup(trust=setup.trust)]
        if setup.driver and setup.load:
            lesser.append(setup._replace(load=()))
        for each in lesser:
            with contextlib.suppress(ReproError):
                bare = Case.of(file, each.backend(), case.asked_timeout)
                with Confirmer(bare, each, self._criterion) as confirmer:
                    return confirmer._readable(bare, as_test=True)
        return None

    def _either_objection(self, text: str, file: ReproducerFile) -> str | None:
        """That of a child, or else that of the new process."""
        question = text, self._criterion, self._timeout
        if self._process is None:
            return _objection(self._backend, file, *question)
        if self._process.poll() is not None:
            self._process = self._started.enter_context(new_process())
        request = pickle.dumps((self._setup, file, question))
        if self._may_overlap:
            _send(self._process, request)
            try:
                in_child = _objection(self._backend, file, *question)
            except ReproError as error:
                in_child = str(error)
            if _answer(self._process, file) is None and in_child is None:
                return None
            # The two runs may have disturbed each other, so ask again, one at a time.
            self._may_overlap = False
            return self._either_objection(text, file)
        if (in_child := _objection(self._backend, file, *question)) is not None:
            return in_child
        _send(self._process, request)
        return _answer(self._process, file)


def import_failing_pass_ahead(setup: Setup, file: ReproducerFile) -> None:
    """Have a process that was started ahead import that pass, while this one imports them all.

    The search may drop the other passes, and also a pass that only calls the one that fails.
    """
    failure = file.failure
    if started_ahead and failure and failure.step is not None and not failure.inner_passes:
        pipeline = file.pipeline.with_steps(*file.pipeline.steps[failure.step : failure.step + 1])
        alone = replace(file, ir=IRText(""), pipeline=pipeline, failure=None)
        _warm_up(started_ahead[0], setup, alone)


def _warm_up(process: subprocess.Popen[bytes], setup: Setup, file: ReproducerFile) -> None:
    # More than a pipe holds would make us wait for it.
    if len(request := pickle.dumps((setup, file, None))) < _PIPE_BYTES:
        _send(process, request)


def _send(process: subprocess.Popen[bytes], request: bytes) -> None:
    assert process.stdin is not None
    with contextlib.suppress(OSError):  # The process may have died.
        process.stdin.write(request)
        process.stdin.flush()


def _answer(process: subprocess.Popen[bytes], file: ReproducerFile) -> str | None:
    lines = (line.decode(errors="replace") for line in process.stdout or ())
    answers = (json.loads(line[len(_ANSWER) :]) for line in lines if line.startswith(_ANSWER))
    objection, could_load = next(answers, ("the process died", True))
    # Passes that are defined in the calling program can be run only by its own child.
    return objection if could_load or not file.origins() else None


def _with_steps_changed(file: ReproducerFile, **changes: Any) -> ReproducerFile:
    steps = (replace(step, **changes) for step in file.pipeline.steps)
    return replace(file, pipeline=file.pipeline.with_steps(*steps))


def _objection(
    backend: Backend[Any], file: ReproducerFile, text: str, criterion: Criterion, timeout: float
) -> str | None:
    """None if `text`, which is `file` as written, is still interesting; otherwise why not."""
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
    answers, backend = os.fdopen(os.dup(1), "w"), None
    os.dup2(2, 1)  # Nobody reads what the user's code prints.
    while True:
        setup, file, question = pickle.load(sys.stdin.buffer)
        try:
            backend = backend or setup.backend()
            if question is None:
                backend.prepare(file)
                # Parsing an empty module imports the parsers.
                backend.open(ReproducerFile(IRText("builtin.module {}"), Pipeline(())))
                continue
            answer = _objection(backend, file, *question), True
        except ReproError as error:
            answer = str(error), False
        if question is not None:
            print(f"\n{_ANSWER}{json.dumps(answer)}", file=answers, flush=True)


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
