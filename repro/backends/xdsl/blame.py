"""Find the rewrite, or whatever else in a step, after which the IR is first bad."""

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from xdsl.ir import Operation

from repro.backends.attempt import Attempt, attempt
from repro.backends.backend import Backend, Check, EditableIR, Probe
from repro.compat.frames import op_in_hand
from repro.compat.patches.shortcuts import skip_diagnostic_dumps
from repro.display import plural
from repro.ir.dominance import count_undominated_uses
from repro.ir.symbols import op_name, walk
from repro.pipeline.anchors import loans
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import Failure
from repro.reproducer.failure.signature import message_shape
from repro.reproducer.failure.sites import frames_of
from repro.run.blame import Blame
from repro.run.rewrites.changes import Edit, EditLog, RewriteLog, Totals
from repro.run.rewrites.tracker import SLOWDOWN, Listener, Rewrite, StopRun, Tracker

T = TypeVar("T")

IsBad = Callable[[int], bool | None]
"""Of a moment. None if the IR cannot be judged there."""

_LOOKS_AMONG_SKIPPED = 16
_MOST_COPIES = 8
_MOST_REWRITES = 1_000_000


class _Stopper(Listener):
    def __init__(self, stop_at: int, look_at: int, look: Callable[[], object]) -> None:
        self.pauses = {stop_at, look_at}
        self._stop_at, self._look_at, self._look = stop_at, look_at, look

    def paused(self, tracker: Tracker) -> None:
        if tracker.moment == self._look_at:
            self._look()
        if tracker.moment == self._stop_at:
            raise StopRun


class StepProbe(Probe):
    """Shows the IR at any moment of a step. Nothing is stored or undone to get there.

    This process holds the IR as it is before the step. For each question a child runs the step
    again, and stops it at the moment asked about.
    """

    def __init__(
        self, backend: Backend[Any], ir: EditableIR, step: Pipeline, timeout: float | None
    ) -> None:
        skip_diagnostic_dumps()
        self._backend, self._step, self._timeout = backend, step, timeout and SLOWDOWN * timeout
        self.ir, self.module = ir, ir.module
        logged = self._follow(RewriteLog(_MOST_REWRITES))
        self.rewrites = logged.reported(Rewrite)
        self.end = max((totals.moments for totals in logged.reported(Totals)), default=0) + 1
        """The moment after the step. The one before it is 0."""

    def blame_failure(self, failure: Failure) -> Blame | None:
        return _blame_invalid_ir(self)

    def find_rewrite(self, check: Check) -> Blame:
        """A moment is skipped if the IR is not valid then, or if `check` raises on it."""

        def is_valid() -> bool:
            return self.ir.verifies() and not count_undominated_uses(self.module)

        def judge() -> bool | None:
            if must_be_valid and not is_valid():
                return None
            return bool(check(self.ir))

        must_be_valid = self.at(0, is_valid)
        is_bad = cache(lambda moment: self.at(moment, judge))
        return blame_between(self, *find_moments(self, is_bad, self.end))

    def at(
        self,
        moment: int,
        judge: Callable[[], T],
        *,
        earlier: tuple[int, Callable[[], object]] = (-1, lambda: None),
    ) -> T | None:
        """What `judge` says with the step stopped at `moment`, or None if the child dies.

        `earlier` is a moment on the way there, and what to call at it.
        """

        def stop_and_judge() -> T:
            if earlier[0] == 0:
                earlier[1]()
            if moment > 0:
                self._run(_Stopper(moment, *earlier))
            return judge()

        return attempt(stop_and_judge, self._timeout).value

    def edit(self, first: int, last: int) -> Edit | None:
        """What changed between two moments, if anything did."""
        stop_at = (0, last) if last < self.end else None
        logged = self._follow(EditLog(self.module, {0: {first, last}}, stop_at=stop_at))
        return next((edit for edit in logged.reported(Edit) if edit.moments[0] == first), None)

    def _follow(self, listener: Listener) -> Attempt[None]:
        return attempt(lambda: self._run(listener), self._timeout)

    def _run(self, listener: Listener) -> None:
        list(self._backend.stages(self.ir, self._step, False, [listener]))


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
    edit, rewrites = probe.edit(good, bad), _rewrites_between(probe, good, bad)
    blame = partial(Blame, diff=edit.diff if edit else "", _moments=(good, bad))
    total = len(probe.rewrites)
    if not rewrites:
        place = edit and edit.place
        where = f"{place}{_within(place.within)}" if place else "outside the reported rewrites"
        done = sum(rewrite.moments[1] <= good for rewrite in probe.rewrites)
        when = f"; after {done:,} of {plural(total, 'rewrite')}" if total else ""
        patterns = (place.pattern,) if place and place.pattern else ()
        return blame(summary=f"{'' if patterns else 'none: '}{where}{when}", patterns=patterns)
    first, last = rewrites[0], rewrites[-1]
    numbers = first.number, last.number
    if first.moments == (good, bad):
        summary = f"number {first.number:,} of {total:,}, {first}{_within(first.within)}"
        return blame(summary=summary, patterns=(first.pattern,), rewrites=numbers)
    counts = dict(Counter(rewrite.pattern for rewrite in rewrites).most_common())
    suspects = f"one of numbers {first.number:,} to {last.number:,}"
    suspects = f"number {first.number:,}" if first is last else suspects
    suspects += f" of {total:,}"
    if (first.moments[0], last.moments[1]) != (good, bad):
        suspects += ", or a change outside any pattern"
    summary = f"{suspects}; the IR in between does not verify or cannot be checked"
    return blame(
        summary=summary, patterns=tuple(counts), counts=tuple(counts.values()), rewrites=numbers
    )


def _rewrites_between(probe: StepProbe, good: int, bad: int) -> list[Rewrite]:
    return [r for r in probe.rewrites if good <= r.moments[0] and r.moments[1] <= bad]


def _within(passes: Sequence[str]) -> str:
    return f", within {' > '.join(passes)}" if passes else ""


class _Flaw(NamedTuple):
    op_name: str
    error: str


class _Suspect(NamedTuple):
    """An op, in a way that another run can find it."""

    moment: int
    position: int
    """In a walk of the module that is stopped there."""


def _blame_invalid_ir(probe: StepProbe) -> Blame | None:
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
    """The position at `good` of an op that had the flaw then, and is gone at `bad`."""
    flawed: dict[Operation, int | None] = {}

    def note_flawed() -> None:
        positions = {op: position for position, op in enumerate(walk(probe.module))}
        flawed.update((op, positions.get(op)) for op in _flawed_ops(probe, flaw))

    def first_gone() -> int | None:
        return next((flawed[op] for op in flawed if not probe.module.is_ancestor(op)), None)

    return probe.at(bad, first_gone, earlier=(good, note_flawed))
