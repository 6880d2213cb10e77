"""Describe a failure from an exception, or from what a dead process left."""

import inspect
import signal

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from repro.compat.frames import op_in_hand
from repro.display import shorten
from repro.failure.error_text import members_of, message_of, stack_text, traceback_text
from repro.failure.identity import Identity, identify_crash, identify_error
from repro.failure.model import Diagnosis, Failure
from repro.failure.signature import signature
from repro.failure.sites import Site, frames_of, own_sites, sites_in_dump, sites_of
from repro.ir.symbols import describe_op
from repro.system.death import Death
from repro.system.origins import without_home


def diagnose_exception(
    error: BaseException,
    kind: str,
    step: int | None,
    pass_name: str | None,
    pass_: ModulePass | None,
    module: Operation,
) -> tuple[Diagnosis, Operation | None]:
    """Also returns the op that was being rewritten or verified."""
    type_name = type(error).__name__
    identity = identify_error(error, module, is_invalid_ir=kind != "exception")
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=without_home(shorten(message_of(error), lines=50, width=2000)),
        traceback=without_home(traceback_text(error)),
        signature=signature(pass_name, kind, type_name, *identity),
    )
    # The place to look at for a group is where its first member was raised.
    first = [*members_of(error), error][0]
    own = own_sites(sites_of(first)) or own_sites(sites_of(error))
    place = _definition(pass_) if kind == "verify" or not own else own[0]
    op = op_in_hand(frames_of(first))
    return Diagnosis(failure, op=describe_op(op) if op else None, place=place and str(place)), op


def diagnose_death(
    step: int | None, pass_name: str | None, death: Death, timeout: float | None = None
) -> Diagnosis:
    """`timeout` is the limit that was in force."""
    timeout, signal_number = timeout if death.timed_out else None, death.signal_number
    sites = sites_in_dump(death.stack)
    own = own_sites(sites)
    if timeout is not None:
        kind, type_name, message = "timeout", "Timeout", f"no result after {timeout:g} s"
    elif signal_number is None:
        kind, type_name, message = "exit", str(death), ""
    else:
        kind = "interrupt" if death.was_asked_to_stop else "signal"
        type_name, message = str(death), signal.strsignal(signal_number) or ""
    identity = identify_crash(sites) if kind == "signal" else Identity()
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=message,
        traceback=without_home(stack_text("Stack", sites)) if sites else "",
        signature=signature(pass_name, kind, type_name, *identity),
    )
    return Diagnosis(failure, place=str(own[0]) if own else None, timeout=timeout)


def _definition(pass_: ModulePass | None) -> Site | None:
    code = pass_ and getattr(inspect.unwrap(pass_.apply), "__code__", None)
    return Site(code.co_filename, code.co_firstlineno, code.co_qualname) if code else None
