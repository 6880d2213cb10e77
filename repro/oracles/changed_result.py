"""The oracle for a miscompile: the passes still change what a function does."""

from collections.abc import Iterator
from copy import copy
from itertools import islice

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome
from repro.backends.xdsl import XdslBackend
from repro.execution.difference import Lead
from repro.execution.shrinking import simpler_inputs
from repro.instruments.results import ResultComparer, lead_of
from repro.oracles.oracle import Oracle
from repro.oracles.same_failure import SameFailure
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.results import MiscompileError
from repro.system.child import Send

_LEAST_STEPS_PER_CALL = 20_000
_MOST_INPUTS = 40
_MOST_SIMPLER_INPUTS = 2000


class ChangedResult(SameFailure):
    """It keeps the function and the input that showed the miscompile last, and tries them first."""

    stand_ins = ("arguments", "constants")

    def __init__(self, file: ReproducerFile) -> None:
        self._lead = lead_of(file.failure)

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        assert isinstance(backend, XdslBackend)
        comparer = ResultComparer(pipeline, self._lead and self._lead._replace(only_function=True))
        record = backend.execute(
            module, pipeline, verify_each, send, lenient=True, results=comparer
        )
        return Outcome(record, comparer.difference)

    def holds_for_plain_ir(self, outcome: Outcome) -> bool:
        # Without the stored input, a seeded one may show the fault as another kind of change.
        return outcome.failure is not None and outcome.failure.kind == "miscompile"

    def accept(self, outcome: Outcome) -> None:
        difference = outcome.value
        # An edit may well make a loop endless, and each such candidate uses up all of this.
        steps = max(_LEAST_STEPS_PER_CALL, 4 * difference.cost)
        self._lead = Lead(
            difference.function, [difference.input], most_inputs=_MOST_INPUTS, steps_per_call=steps
        )
        self._batch = max(1, min(50, _LEAST_STEPS_PER_CALL // (5 * difference.cost + 5)))

    def simpler(self) -> Iterator[Oracle]:
        assert self._lead is not None
        inputs = islice(
            simpler_inputs(self._lead.inputs[0]), min(_MOST_SIMPLER_INPUTS, 40 * self._batch)
        )
        while batch := list(islice(inputs, self._batch)):
            oracle = copy(self)
            oracle._lead = self._lead._replace(inputs=batch, only_inputs=True)
            yield oracle


class DiffersFrom(Oracle):
    """For bisection: the call that a file records gives another result than on that file's IR."""

    def __init__(self, file: ReproducerFile) -> None:
        self._file = file

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        """Raises `ReproError` if the call cannot be made on `module`."""
        failure, lead = self._file.failure, lead_of(self._file.failure)
        assert failure is not None
        assert lead is not None
        only_that_call = lead._replace(only_function=True, only_inputs=True)
        comparer = ResultComparer(self._file.pipeline, only_that_call)
        comparer.verify(backend.load(self._file), 0)
        try:
            comparer.verify(module, 1)
        except MiscompileError as error:
            return str(error)
        comparer.require_compared(failure)
        return None


def failure_oracle(file: ReproducerFile) -> SameFailure:
    """For reducing the failure that `file` records."""
    return ChangedResult(file) if file.is_miscompile else SameFailure()
