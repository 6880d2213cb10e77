"""The oracles that ask the user's own Python function: `test=` and `check=`."""

import inspect
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome
from repro.backends.xdsl import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.display import shorten
from repro.errors import ReproError
from repro.oracles.command import UsersTest
from repro.oracles.oracle import Oracle
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.system.child import Send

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
