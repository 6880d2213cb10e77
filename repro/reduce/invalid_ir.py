"""Find the rewrite that brought in the error that a step's output has.

IR is often invalid for a while in mid-pass, even in the same way. So the question for each moment
is whether the very op that is invalid at the end had that error then.
"""

import traceback
from functools import cache, partial
from typing import NamedTuple

from xdsl.ir import Operation

from repro.backends.backend import Backend
from repro.backends.step_probe import StepProbe, probe_step
from repro.backends.xdsl import XdslBackend
from repro.compat.frames import op_in_hand
from repro.failure.model import Failure
from repro.failure.signature import message_shape
from repro.failure.sites import frames_of
from repro.ir.symbols import op_name, walk
from repro.reduce.rewrite_search import blame_between, find_moments
from repro.reproducer.model import ReproducerFile
from repro.run.anchors import loans
from repro.run.blame import Blame

_MOST_COPIES = 8


class _Flaw(NamedTuple):
    op_name: str
    error: str


class _Suspect(NamedTuple):
    """An op, in a way that another run can find it."""

    moment: int
    position: int
    """In a walk of the module that is stopped there."""


def blame_invalid_ir(
    file: ReproducerFile, backend: Backend, failure: Failure | None, timeout: float | None
) -> Blame | None:
    """None for any other failure, and if the step does not do the same again."""
    if failure is None or failure.kind != "verify" or failure.step is None:
        return None
    if not isinstance(backend, XdslBackend):
        return None
    return probe_step(file, backend, failure.step, timeout, _find)


def _find(probe: StepProbe) -> Blame | None:
    if (found := probe.at(probe.end, partial(_first_flaw, probe.module))) is None:
        return None
    flaw, suspect = found[0], _Suspect(probe.end, found[1])
    for _ in range(_MOST_COPIES):
        has_flaw = cache(partial(_had_flaw, probe, flaw, suspect))
        good, bad = find_moments(probe, has_flaw, suspect.moment)
        # A rewrite that only replaced a flawed op with a flawed copy did not bring the flaw in.
        if (index := _replaced_flawed_op(probe, flaw, good, bad)) is None:
            break
        suspect = _Suspect(good, index)
    return blame_between(probe, good, bad)


def _first_flaw(module: Operation) -> tuple[_Flaw, int] | None:
    try:
        module.verify()
    except Exception as error:
        if (op := op_in_hand(frames_of(error))) is not None and (text := _error_of(op)):
            return _Flaw(op_name(op), text), list(walk(module)).index(op)
    return None


def _error_of(op: Operation) -> str | None:
    """What is wrong with the op itself, whatever is wrong with the ops in it."""
    try:
        op.verify(verify_nested_ops=False)
        for block in (block for region in op.regions for block in region.blocks):
            if block.first_op is None:
                block.verify()
    except Exception as error:
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        return f"{frame.f_code.co_filename}:{line} {message_shape(str(error))}"
    return None


def _flawed_ops(probe: StepProbe, flaw: _Flaw) -> list[Operation]:
    roots = [probe.module, *(loan.scratch for loan in loans.get())]
    named = (op for root in roots for op in walk(root) if op_name(op) == flaw.op_name)
    return [op for op in named if _error_of(op) == flaw.error]


def _had_flaw(probe: StepProbe, flaw: _Flaw, suspect: _Suspect, moment: int) -> bool | None:
    flawed: list[Operation] = []
    return probe.at(
        suspect.moment,
        lambda: list(walk(probe.module))[suspect.position] in flawed,
        earlier=(moment, lambda: flawed.extend(_flawed_ops(probe, flaw))),
    )


def _replaced_flawed_op(probe: StepProbe, flaw: _Flaw, good: int, bad: int) -> int | None:
    """The index at `good` of an op that had the flaw then, and is gone at `bad`."""
    flawed: list[Operation] = []

    def first_gone() -> int | None:
        return next((n for n, op in enumerate(flawed) if not probe.module.is_ancestor(op)), None)

    nth = probe.at(bad, first_gone, earlier=(good, lambda: flawed.extend(_flawed_ops(probe, flaw))))
    if nth is None:
        return None
    return probe.at(
        good,
        lambda: list(walk(probe.module)).index(flawed[nth]),
        earlier=(good, lambda: flawed.extend(_flawed_ops(probe, flaw))),
    )
