"""Check a reduced file from its text: in a child, and then in a process that shares nothing.

That process reads requests on its standard input until one has a text, and prints any objection.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome, run_trial
from repro.backends.backend import Backend
from repro.backends.case import Setup
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.symbols import walk
from repro.ir.text.model import IRText
from repro.ir.text.readable import for_stock_xdsl, lit_test
from repro.reduce.criteria import Oracle
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import NoPipelineError, parse_ir_alone, parse_reproducer
from repro.reproducer.writing import file_text, format_ir
from repro.system.files import PathLike, path_of, write_output

_CANNOT_LOAD = 3
_PIPE_BYTES = 16_000


class Confirmer:
    def __init__(self, setup: Setup, oracle: Oracle, timeout: float) -> None:
        self._setup, self._oracle, self._timeout = setup, oracle, timeout
        # Started now, so that its start-up is over when it is needed. An outside tool needs none,
        # as each run of it is a new process already. A Python function cannot be sent to one.
        self._process = None if setup.tool or not oracle.can_be_pickled else self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process and self._process.poll() is None:
            self._process.kill()
            self._process.communicate()

    def warm_up(self, file: ReproducerFile) -> None:
        """Have the process import the passes and dialects while the search goes on."""
        if self._process is None or self._process.poll() is not None:
            return
        request = pickle.dumps((None, file, self._setup, self._oracle, self._timeout))
        # More than a pipe holds would make us wait for it.
        if len(request) < _PIPE_BYTES and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(request)
                self._process.stdin.flush()

    def in_child(self, text: str, file: ReproducerFile, backend: Backend) -> str | None:
        """None if `text`, which is `file` as written, is still interesting; otherwise why not."""
        try:
            return _objection(text, file, backend, self._oracle, self._timeout)
        except ReproError as error:
            return str(error)

    def in_new_process(self, text: str, file: ReproducerFile, path: PathLike) -> str | None:
        if self._process is None:
            return None
        if self._process.poll() is not None:
            self._process = self._start()
        if (written := path_of(path)) is not None and written.is_file():
            text = written.read_bytes().decode()
        request = (text, file, self._setup, self._oracle, self._timeout)
        said, _ = self._process.communicate(pickle.dumps(request))
        if self._process.returncode == _CANNOT_LOAD and file.origins():
            # The passes are defined in the calling program, so only its own child can run them.
            return None
        return (said.decode() or "the process died") if self._process.returncode else None

    def _start(self) -> subprocess.Popen[bytes]:
        code = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import _main; _main()"
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [sys.executable, "-c", code],
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _objection(
    text: str, file: ReproducerFile, backend: Backend, oracle: Oracle, timeout: float
) -> str | None:
    try:
        file = parse_reproducer(text, "the result")
    except NoPipelineError:
        ir = replace(
            parse_ir_alone(text, "the result"), allow_unregistered=file.ir.allow_unregistered
        )
        file = replace(file, ir=ir, is_plain_ir=True)
    outcome = oracle.try_in_child(backend, file, timeout)
    holds = oracle.holds_for_plain_ir if file.is_plain_ir else oracle.holds
    return None if holds(outcome) else oracle.describe(outcome)


def _main() -> None:
    backend = None
    while True:
        text, file, setup, oracle, timeout = pickle.load(sys.stdin.buffer)
        try:
            backend = backend or setup.backend()
            if text is None:
                backend.prepare(file)
                continue
            objection = _objection(text, file, backend, oracle, timeout)
            status = int(objection is not None)
        except ReproError as error:
            if text is None:
                continue
            objection, status = str(error), _CANNOT_LOAD
        print(objection or "", end="", flush=True)
        os._exit(status)


_PRINT_SECONDS = 60


def present(
    file: ReproducerFile, backend: Backend, confirmer: Confirmer, output: PathLike, *, as_test: bool
) -> ReproducerFile:
    whole, command = file, None
    if as_test:
        # A RUN line has no room for decisions, so the test must fail without them.
        steps = (replace(step, decisions=None) for step in file.pipeline.steps)
        file = replace(file, pipeline=file.pipeline.with_steps(*steps))
        command = backend.test_command(file)
    problem = None
    for ir in _forms(file, backend):
        candidate = replace(file, ir=ir)
        try:
            text = (
                lit_test(command, for_stock_xdsl(format_ir(ir)))
                if command
                else file_text(candidate)
            )
        except ReproError as error:
            problem = str(error)
            continue
        if (problem := confirmer.in_child(text, candidate, backend)) is None:
            write_output(text, output)
            if (problem := confirmer.in_new_process(text, candidate, output)) is None:
                return candidate
    write_output(file_text(whole), output)
    form = "as a test with no trailer" if as_test else "from that file"
    raise ReproError(f"the reduced reproducer is in '{output}', but when run {form}, {problem}")


def _forms(file: ReproducerFile, backend: Backend) -> Iterator[IRText]:
    module = backend.load(file)
    _tidy_names(module)
    # A custom printer may not cope with what is left.
    custom = run_trial(lambda _: Outcome(value=backend.write_for_people(module)), _PRINT_SECONDS)
    if custom.value is not None:
        yield custom.value
    yield backend.write(Snapshot(module))
    yield file.ir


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
