"""Turn the error that ended a run into its failure. A run that succeeds never imports this."""

from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from repro.ir.symbols import describe_op, symbol_name
from repro.pipeline.anchors import matches
from repro.pipeline.model import Step
from repro.pipeline.model import pass_name as name_of_pass
from repro.reproducer.failure.diagnose import diagnose_exception
from repro.reproducer.failure.model import Diagnosis
from repro.reproducer.failure.sites import passes_in
from repro.run.pipeline_failure import PipelineFailure
from repro.run.results import MiscompileError


def locate(
    error: BaseException,
    kind: str,
    index: int | None,
    step: Step | None,
    module: ModuleOp,
    target: Operation | None,
) -> tuple[Diagnosis, list[ModulePass]]:
    """The failure, with the step and the op at which it arose, and the inner passes on the way.

    The step's pass was run on `target`.
    """
    pass_name, pass_ = (step.name, step.pass_) if step else (None, None)
    if isinstance(error, MiscompileError) and index is not None and step is not None:
        symbol = error.miscompile.function.rpartition("@")[2] if step.anchor else None
        return Diagnosis(error.failure(index, step.name), symbol=symbol), []
    if isinstance(error, PipelineFailure):
        outer = replace(error.failure, step=index, pass_name=pass_name, kind=kind)
        diagnosis = Diagnosis(replace(outer, signature=f"{pass_name}/{outer.signature}"))
    else:
        diagnosis, op = diagnose_exception(error, kind, index, pass_name, pass_, module)
        if kind == "verify" and step is not None and step.anchor:
            # The module is verified once, after the pass has run on every match.
            anchors = matches(step.anchor, module)
            around = (anchor for anchor in anchors if op and anchor.is_ancestor(op))
            target = next(around, anchors[0] if len(anchors) == 1 else None)
    inner = passes_in(error, pass_)
    names = [name_of_pass(type(each)) for each in inner]
    if isinstance(error, PipelineFailure) and error.pass_name not in (None, *names):
        # A pass that left invalid IR had returned by then, so it is in no traceback.
        names += [str(error.pass_name), *error.failure.inner_passes]
    failure = replace(diagnosis.failure, inner_passes=tuple(names))
    diagnosis = diagnosis._replace(failure=failure)
    if step is None or target is None:
        return diagnosis, inner
    symbol = symbol_name(target) if step.anchor else None
    return diagnosis._replace(target=describe_op(target), symbol=symbol), inner
