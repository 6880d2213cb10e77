"""Compare the results of xDSL's IR, on our interpreter."""

from functools import partial

from repro.backends.backend import Check, EditableIR, Results
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.results import MiscompileError, ResultComparer, lead_of


class InterpretedResults(Results):
    """Calls every function that it can, starting with the call that the file records."""

    def __init__(self, file: ReproducerFile, pipeline: Pipeline) -> None:
        self._comparer = ResultComparer(pipeline, lead_of(file.failure))

    def compare(self, ir: EditableIR, steps_done: int) -> None:
        self._comparer.verify(ir.module, steps_done)

    def coverage(self) -> str:
        return str(self._comparer.coverage())

    def check_for(self, local: ReproducerFile) -> Check:
        return partial(_changed_result, local)


def _changed_result(local: ReproducerFile, ir: EditableIR) -> str | None:
    lead = lead_of(local.failure)
    assert local.failure is not None
    assert lead is not None
    comparer = ResultComparer(local.pipeline, lead._replace(only_function=True, only_inputs=True))
    comparer.verify(ir.reopened(local.ir).module, 0)
    try:
        comparer.verify(ir.module, 1)
    except MiscompileError as error:
        return str(error)
    comparer.require_compared(local.failure)
    return None
