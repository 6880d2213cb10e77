"""Find the rewrite, or whatever else in a step, after which the IR is first bad."""

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from xdsl.ir import Operation

from repro.backends.backend import Check
from repro.backends.xdsl.step_probe import StepProbe
from repro.compat.frames import op_in_hand
from repro.display import plural
from repro.ir.dominance import count_undominated_uses
from repro.ir.symbols import op_name, walk
from repro.pipeline.anchors import loans
from repro.reproducer.failure.signature import message_shape
from repro.reproducer.failure.sites import frames_of
from repro.run.blame import Blame
from repro.run.rewrites.tracker import Rewrite

IsBad = Callable[[int], bool | None]
"""Of a moment. None if the IR cannot be judged there."""

_LOOKS_AMONG_SKIPPED = 16


def find_rewrite(probe: StepProbe, check: Check) -> Blame:
    """`check` accepts the IR before the step, and objects after it.

    A moment is skipped if the IR is not valid then, or if `check` raises on it.
    """

    def is_valid() -> bool:
        return probe.ir.verifies() and not count_undominated_uses(probe.module)

    def judge() -> bool | None:
        if must_be_valid and not is_valid():
            return None
        return bool(check(probe.ir))

    must_be_valid = probe.at(0, is_valid)
    is_bad = cache(lambda moment: probe.at(moment, judge))
    return blame_between(probe, *find_moments(probe, is_bad, probe.end))


def narrow(moments: Sequence[int], is_bad: IsBad) -> tuple[int, int]:
    """A good moment and the next bad one, given that the first is good and the last bad.

    Only moments that cannot be judged lie between the two, as far as a few looks show.
    """
    good, bad, looks = 0, len(moments) - 1, _LOOKS_AMONG_SKIPPED
    skipped: list[int] = []
    while True:
        known = [good, *sorted(index for index in skipped if good < index < bad), bad]
        gaps = list(pairwise(known))
        start, end = max(gaps[0], gaps[-1], key=_width)
        if end - start <= 1 and looks:
            (start, end), looks = max(gaps, key=_width), looks - 1
        if end - start <= 1:
            return moments[good], moments[bad]
        middle = (start + end) // 2
        if (verdict := is_bad(moments[middle])) is None:
            skipped.append(middle)
        else:
            good, bad = (good, middle) if verdict else (middle, bad)


def _width(gap: tuple[int, int]) -> int:
    return gap[1] - gap[0]


def find_moments(probe: StepProbe, is_bad: IsBad, end: int) -> tuple[int, int]:
    """As `narrow`, from the start of the step to `end`. Whole rewrites are tried first."""
    ends = sorted({r.moments[1] for r in probe.rewrites if r.moments[1] < end})
    good, bad = narrow([0, *ends, end], is_bad)
    starts = sorted({r.moments[0] for r in probe.rewrites if good < r.moments[0] < bad})
    # The change may lie before the first of those rewrites, or after the last.
    inner_ends = [moment for moment in ends if good < moment < bad]
    good, bad = narrow(sorted({good, *starts[:1], *starts[-1:], *inner_ends[-1:], bad}), is_bad)
    if not _rewrites_between(probe, good, bad):
        good, bad = narrow(range(good, bad + 1), is_bad)
    return good, bad


def blame_between(probe: StepProbe, good: int, bad: int) -> Blame:
    return replace(_describe_between(probe, good, bad), _moments=(good, bad))


def _describe_between(probe: StepProbe, good: int, bad: int) -> Blame:
    edit, rewrites = probe.edit(good, bad), _rewrites_between(probe, good, bad)
    diff, total = edit.diff if edit else "", len(probe.rewrites)
    if not rewrites:
        place = edit and edit.place
        where = (
            f"{place or 'outside the reported rewrites'}{_within(place.within if place else ())}"
        )
        done = sum(rewrite.moments[1] <= good for rewrite in probe.rewrites)
        when = f"; after {done:,} of {plural(total, 'rewrite')}" if total else ""
        patterns = (place.pattern,) if place and place.pattern else ()
        return Blame(
            summary=f"{'' if patterns else 'none: '}{where}{when}", patterns=patterns, diff=diff
        )
    first, last = rewrites[0], rewrites[-1]
    numbers = first.number, last.number
    if first.moments == (good, bad):
        summary = f"number {first.number:,} of {total:,}, {first}{_within(first.within)}"
        return Blame(summary=summary, patterns=(first.pattern,), rewrites=numbers, diff=diff)
    counts = dict(Counter(rewrite.pattern for rewrite in rewrites).most_common())
    suspects = f"one of numbers {first.number:,} to {last.number:,}"
    suspects = f"number {first.number:,}" if first is last else suspects
    if (first.moments[0], last.moments[1]) != (good, bad):
        suspects += f" of {total:,}, or a change outside any pattern"
    else:
        suspects += f" of {total:,}"
    return Blame(
        summary=f"{suspects}; the IR in between does not verify or cannot be checked",
        patterns=tuple(counts),
        counts=tuple(counts.values()),
        rewrites=numbers,
        diff=diff,
    )


def _rewrites_between(probe: StepProbe, good: int, bad: int) -> list[Rewrite]:
    return [r for r in probe.rewrites if good <= r.moments[0] and r.moments[1] <= bad]


def _within(passes: Sequence[str]) -> str:
    return f", within {' > '.join(passes)}" if passes else ""


_MOST_COPIES = 8


class _Flaw(NamedTuple):
    op_name: str
    error: str


class _Suspect(NamedTuple):
    """An op, in a way that another run can find it."""

    moment: int
    position: int
    """In a walk of the module that is stopped there."""


def blame_invalid_ir(probe: StepProbe) -> Blame | None:
    """Find the rewrite that brought in the error which the step's output has, if it has one.

    IR is often invalid for a while in mid-pass, even in the same way. So the question for each
    moment is whether the very op that is invalid at the end had that error then.
    """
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
