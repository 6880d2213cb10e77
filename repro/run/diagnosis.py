"""Say what an error that ended a run was, and where in the pipeline and the IR it arose."""

import traceback
from dataclasses import replace

from xdsl.ir import Operation

from repro.display import shorten
from repro.ir.symbols import describe_op, symbol_name
from repro.pipeline.model import Step
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.run.anchors import matches
from repro.run.pipeline_failure import PipelineFailure
from repro.run.results import MiscompileError
from repro.system.guard import Guard
from repro.system.origins import without_home


def diagnose(
    error: BaseException,
    kind: str,
    index: int | None,
    step: Step | None,
    module: Operation,
    target: Operation | None,
) -> Diagnosis:
    """`target` is the op that the step's pass was running on."""
    if isinstance(error, MemoryError):
        # The frames still hold whatever used the memory up.
        traceback.clear_frames(error.__traceback__)
    with Guard("diagnose the error"):
        return _diagnose(error, kind, index, step, module, target)
    # However odd the error, it must reach the user.
    name, pass_name, message = type(error).__name__, step.name if step else None, ""
    with Guard("read the error's message"):
        message = without_home(shorten(str(error), lines=4))
    return Diagnosis(
        Failure(
            step=index,
            pass_name=pass_name,
            kind=kind,
            type=name,
            message=message,
            traceback="",
            signature=f"{pass_name}:{kind}:{name}",
        )
    )


def _diagnose(
    error: BaseException,
    kind: str,
    index: int | None,
    step: Step | None,
    module: Operation,
    target: Operation | None,
) -> Diagnosis:
    from repro.reproducer.failure.diagnose import diagnose_exception

    pass_name = step.name if step else None
    if isinstance(error, MiscompileError) and index is not None and step is not None:
        symbol = error.miscompile.function.rpartition("@")[2] if step.anchor else None
        return Diagnosis(error.failure(index, step.name), symbol=symbol)
    if isinstance(error, PipelineFailure):
        signature = f"{pass_name}/{error.failure.signature}"
        diagnosis = Diagnosis(
            replace(error.failure, step=index, pass_name=pass_name, kind=kind, signature=signature)
        )
    else:
        pass_ = step.pass_ if step else None
        diagnosis, op = diagnose_exception(error, kind, index, pass_name, pass_, module)
        if kind == "verify" and step is not None and step.anchor:
            # The module is verified once, after the pass has run on every match.
            anchors = matches(step.anchor, module)
            around = (anchor for anchor in anchors if op and anchor.is_ancestor(op))
            target = next(around, anchors[0] if len(anchors) == 1 else None)
    if step is None or target is None:
        return diagnosis
    symbol = symbol_name(target) if step.anchor else None
    return diagnosis._replace(target=describe_op(target), symbol=symbol)
