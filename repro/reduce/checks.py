"""The checks."""

import inspect
import logging
import re
import shlex
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp

from repro.backends.attempt import Outcome
from repro.backends.backend import Backend
from repro.backends.xdsl.backend import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.display import shorten
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.ir.text.readable import for_stock_xdsl
from repro.pipeline.model import Pipeline
from repro.reduce.criteria import Oracle
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text, format_ir
from repro.run.events import RunBegan
from repro.run.record import Record
from repro.system.child import Send
from repro.system.spawn import run_outside
from repro.system.watchdog import scratch_folder

_log = logging.getLogger("repro")


class UsersTest(Oracle):
    """An outcome's value is None if the test passed, and otherwise says how it ended."""

    runs_pipeline = False
    is_users_test = True
    stand_ins = ("constants", "casts")

    def holds(self, outcome: Outcome) -> bool:
        return outcome.record is not None and not outcome.failure and outcome.value is None

    def describe(self, outcome: Outcome) -> str:
        return f"it ended with {outcome.value}" if outcome.value else super().describe(outcome)

    def _begin_run(self, pipeline: Pipeline, verify_each: bool, send: Send) -> Record:
        """To the watcher the test is a run, so that the time limit holds for it."""
        send(began := RunBegan(pipeline.without_passes(), verify_each))
        return Record.of([began])


class PassesTest(UsersTest):
    """The command exits with 0 on the reproducer."""

    def __init__(self, command: str) -> None:
        self._script = _as_script(command)
        self._needs_custom_form = False

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        if self._needs_custom_form:
            return self._test(backend.write_for_people(module), pipeline, verify_each, send)
        return self._test(backend.write(Snapshot(module)), pipeline, verify_each, send)

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return self._test(file.ir, pipeline, file.verify_each, send)

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        if not self.holds(first := try_input()):
            # The test may look for text that generic form does not have.
            self._needs_custom_form = True
            first = try_input()
        if not self.holds(first):
            raise ReproError(f"the test must exit with 0 on the input, but {self.describe(first)}")
        return first

    def _test(self, ir: IRText, pipeline: Pipeline, verify_each: bool, send: Send) -> Outcome:
        record = self._begin_run(pipeline, verify_each, send)
        return Outcome(record, _run(self._script, file_text(record.reproducer(ir))))


class FailsCheck(Oracle):
    """The command does not exit with 0 on the IR."""

    def __init__(self, command: str) -> None:
        self._script = _as_script(command)

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        # As xdsl-opt would print it, unless that would hand the check a different program.
        is_safe = backend.survives_custom_form(module)
        ir = backend.write_for_people(module) if is_safe else backend.write(Snapshot(module))
        return self.fault_in_text(for_stock_xdsl(format_ir(ir)))

    def fault_in_text(self, text: str) -> str | None:
        return _run(self._script, text)


def _as_script(command: str) -> str:
    """The file's name replaces `{}`, or is `$1`, or else is added at the end."""
    script = re.sub(r"""(['"]?)\{\}\1""", '"$1"', command)
    if "$1" in script:
        return script
    if _ends_in_a_pipe(script):
        _log.warning(
            "the file's name is added after the last command of the pipe, which may then read "
            "the file and not the pipe. Write {} where the name belongs"
        )
    return f'{script} "$1"'


def _ends_in_a_pipe(script: str) -> bool:
    words = shlex.shlex(script, punctuation_chars=True)
    try:
        operators = [word for word in words if word in ("|", "|&", "||", "&&", ";")]
    except ValueError:  # An open quote, of which the shell will complain.
        return False
    return operators[-1:] in (["|"], ["|&"])


def _run(script: str, text: str) -> str | None:
    """None if `script` exits with 0, and otherwise how it ended. The file is also its stdin."""
    path = scratch_folder() / "candidate.mlir"
    path.write_bytes(text.encode())
    output = bytearray()
    with path.open("rb") as stdin:
        status = run_outside(["sh", "-c", script, "sh", str(path)], output.extend, stdin=stdin)
    said = shorten(output.decode(errors="replace"), lines=5)
    return f"exit status {status}{': ' * bool(said)}{said}" if status else None


UsersFunction = Callable[..., object]
"""Takes the module, or a context and the module. True stands for a command's exit status 0."""


class _Caller:
    def __init__(self, function: UsersFunction) -> None:
        self._function = function
        signature = inspect.signature(function)
        for self._count in (1, 2):
            try:
                signature.bind(*range(self._count))
            except TypeError:
                continue
            return
        raise ReproError(f"the function must take (module) or (ctx, module), not {signature}")

    def objection(self, backend: Backend, module: ModuleOp) -> str | None:
        """None if the function returns something true, and otherwise how it ended."""
        if not isinstance(backend, XdslBackend):
            raise ReproError("with an outside tool, the test must be a command")
        try:
            answer = self._function(*(backend.ctx, module)[-self._count :])
            return None if answer else f"the result {answer!r:.100}"
        except (Exception, SystemExit) as error:
            return shorten(f"{type(error).__name__}: {error}", lines=5)


class FunctionPasses(UsersTest):
    """The function returns true for the candidate, which it is free to change."""

    can_be_pickled = False

    def __init__(self, function: UsersFunction) -> None:
        self._caller = _Caller(function)

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        record = self._begin_run(pipeline, verify_each, send)
        return Outcome(record, self._caller.objection(backend, module))

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return self.try_module(backend, backend.load(file), pipeline, file.verify_each, send)

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        if not self.holds(first := try_input()):
            raise ReproError(f"the test must return true for the input, but {self.describe(first)}")
        return first


class FunctionFails(Oracle):
    """The function does not return true for the IR."""

    def __init__(self, function: UsersFunction) -> None:
        self._caller = _Caller(function)

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        # It gets a copy, as the passes go on with `module`. `clone()` would not be exact.
        copy = ReproducerFile(backend.write(Snapshot(module)), Pipeline(()))
        return self._caller.objection(backend, backend.load(copy))
