"""Trace a reproducer: each step, its rewrites, and what every one of them changed.

One run notes the rewrites and their times. A second lists the IR just before and after each. If the
IR also changed in between, a third looks at every moment there, to say what changed it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from repro.backends.attempt import Attempt
from repro.backends.case import Case, StageSummary
from repro.ir.listing import Splice
from repro.reproducer.failure.model import HARD_KINDS
from repro.run.blame import Blame, moments_of
from repro.run.record import Record
from repro.run.rewrites.changes import Edit, EditLog, InputLines, RewriteLog, Spot, StepEdit, Totals
from repro.run.rewrites.loops import LastScope, LoopWatch, RaiseWatch
from repro.run.rewrites.tracker import SLOWDOWN, Place, Rewrite, at_op

MOST_REWRITES = 5_000
"""Of one step. The rest are only counted."""
_MOST_OPS_READ = 3_000_000
_MOST_MOMENTS_TO_SEARCH = 5_000
_MOST_BLAMED = 20
"""This many rewrites of a blamed range have a row and a diff, whatever the limits above."""
_ENDINGS = {"exception": "raised the error", "timeout": "never returned"}

_Kind = Literal["rewrite", "unreported", "outside", "pass"]


@dataclass(frozen=True, kw_only=True)
class Change:
    kind: _Kind
    """"unreported" is a pattern's change that is no whole rewrite; "pass" heads a nested pass."""
    title: str
    within: tuple[str, ...] = ()
    """The passes that the step's pass had called, outermost first."""
    number: int | None = None
    pattern: str | None = None
    source: str | None = None
    op: str | None = None
    symbol: str | None = None
    seconds: float | None = None
    diff: str | None = None
    """None if it was not asked for, or if the trace had grown too costly."""
    _blamed: bool = field(default=False, repr=False)
    splices: tuple[Splice, ...] = field(default=(), repr=False)
    _line: int | None = field(default=None, repr=False)
    """For the try in which the run ended: the index of its op in the IR's lines before it."""


@dataclass(frozen=True, kw_only=True)
class TracedStep:
    step: int
    name: str
    seconds: float
    ops_before: int
    ops_after: int | None
    changed: bool
    rewrites: int
    changes: tuple[Change, ...]
    unlisted: dict[str, int]
    """For each pattern, how many of its rewrites `changes` leaves out."""
    diff: str | None = None
    splices: tuple[Splice, ...] = field(default=(), repr=False)

    def _without_diffs(self) -> "TracedStep":
        changes = tuple(replace(change, diff=None) for change in self.changes)
        return replace(self, diff=None, changes=changes)


class Tracer:
    """Loads a case's IR once, and notes its rewrites. `steps` then finds what each one changed."""

    def __init__(self, case: Case) -> None:
        self._case, self._ir = case, case.load()
        last = LastScope()
        noted = case.survey(self._ir, RewriteLog(MOST_REWRITES), LoopWatch(), RaiseWatch(), last)
        record = noted.record
        assert record is not None
        self.record = record
        self._summaries = noted.reported(StageSummary)
        self._totals = {totals.step: totals for totals in noted.reported(Totals)}
        self._rewrites: list[list[Rewrite]] = [[] for _ in record.seconds]
        for rewrite in noted.reported(Rewrite):
            self._rewrites[rewrite.step].append(rewrite)
        if record.blame is not None and record.blame.repeats and record.blame.rewrites:
            del self._rewrites[-1][record.blame.rewrites[1] :]
        self._fatal: tuple[int, int] | None = None
        """If a pattern raised, hung or died: its step, and the moment at which that try began."""
        if record.blame is not None and not record.blame.counts:
            self._fatal = len(record.seconds) - 1, last.moment

    def steps(self, blames: Mapping[int, Blame]) -> tuple[tuple[str, ...], tuple[TracedStep, ...]]:
        """The input's lines, and the steps. `blames` are by step."""
        forced = {(step, m) for step in blames for m in self._blamed_moments(step, blames[step])}
        listed = self._list_edits(forced)
        counted = self._summaries
        ops: list[Any] = [self._ir.count_ops(), *(each.ops for each in counted), None]
        wholes = {whole.step: whole for whole in listed.reported(StepEdit)}
        steps = []
        for index, seconds in enumerate(self.record.seconds):
            whole, rewrites = wholes.get(index), self._rewrites[index]
            listed_counts = Counter(rewrite.pattern for rewrite in rewrites)
            counts = self._totals[index].counts if index in self._totals else listed_counts
            unlisted: Counter[str] = Counter()
            for pattern, count in (counts - listed_counts).items():
                unlisted[pattern.name] += count
            changes = self._changes(index, listed, whole, blames.get(index))
            steps.append(
                TracedStep(
                    step=index,
                    name=self._case.pipeline.steps[index].anchored(),
                    seconds=seconds,
                    ops_before=ops[index],
                    ops_after=ops[index + 1],
                    changed=bool(whole.splices if whole else rewrites)
                    or (index < len(counted) and counted[index].changed),
                    rewrites=counts.total(),
                    changes=tuple(changes),
                    unlisted=dict(unlisted.most_common()),
                    diff=whole.diff if whole else None,
                    splices=whole.splices if whole else (),
                )
            )
        lines = [line for each in listed.reported(InputLines) for line in each.lines]
        return tuple(lines), tuple(steps)

    def _blamed_moments(self, step: int, blame: Blame) -> set[int]:
        """The moments around what is blamed. Rewrites past `MOST_REWRITES` take another run."""
        if self._fatal and self._fatal[0] == step:
            moment = self._fatal[1]
            return {moment} if self._has_died() else {moment, moment + 1}
        first, last = blame.rewrites or (1, 0)
        numbers = range(first, last + 1)[:_MOST_BLAMED]
        if numbers and numbers[-1] > MOST_REWRITES:
            listeners = [RewriteLog(MOST_REWRITES, numbers), LoopWatch()]
            noted = self._case.first_steps(step + 1).survey(self._ir, *listeners, verify=False)
            self._rewrites[step] = [r for r in noted.reported(Rewrite) if r.step == step]
        around = [r.moments for r in self._rewrites[step] if r.number in numbers]
        return {moment for pair in (*around, moments_of(blame) or ()) for moment in pair}

    def _has_died(self) -> bool:
        return self.record.failure is not None and self.record.failure.kind in HARD_KINDS

    def _changes(
        self, step: int, listed: Attempt[Record], whole: StepEdit | None, blame: Blame | None
    ) -> list[Change]:
        by_moments = {edit.moments: edit for edit in listed.reported(Edit) if edit.step == step}
        spots = {spot.moment: spot for spot in listed.reported(Spot) if spot.step == step}
        listed_to = whole.listed_to if whole else max((last for _, last in by_moments), default=0)
        good, bad = (blame and moments_of(blame)) or (0, 0)
        timeline: list[tuple[int, Change]] = []
        for within, moment, seconds in self._totals[step].passes if step in self._totals else ():
            nested = Change(kind="pass", title=within[-1], within=within[:-1], seconds=seconds)
            timeline.append((moment, nested))
        for rewrite in self._rewrites[step]:
            edit = by_moments.pop(rewrite.moments, None)
            is_known = rewrite.moments[1] <= listed_to or spots.keys() >= set(rewrite.moments)
            change = replace(
                _change("rewrite", str(rewrite), rewrite, edit, is_known=is_known),
                number=rewrite.number,
                seconds=rewrite.seconds,
                _blamed=blame is not None and _is_blamed(rewrite, blame),
            )
            timeline.append((rewrite.moments[0], change))
        if self._fatal and self._fatal[0] == step:
            moment = self._fatal[1]
            begun = by_moments.pop((moment, moment + 1), None)
            timeline.append((moment, self._fatal_try(spots.get(moment), begun)))
        for edit in by_moments.values():
            kind: _Kind = "outside" if edit.place and not edit.place.pattern else "unreported"
            title = str(edit.place or self._vague_title(step, edit))
            change = _change(kind, title, edit.place or Place(), edit)
            is_blamed = good <= edit.moments[0] and edit.moments[1] <= bad
            timeline.append((edit.moments[0], replace(change, _blamed=is_blamed)))
        return [change for _, change in sorted(timeline, key=lambda entry: entry[0])]

    def _fatal_try(self, spot: Spot | None, begun: Edit | None) -> Change:
        """The try in which the run ended. `begun` is what it had changed by then."""
        blame, failure = self.record.blame, self.record.failure
        assert blame is not None
        assert failure is not None
        place = (spot.place if spot else Place())._replace(pattern=blame.patterns[0])
        ending = _ENDINGS.get(failure.kind, "ended the run")
        title = f"{at_op(blame.patterns[0], place.op, place.symbol)}, which {ending}"
        return replace(
            _change("unreported", title, place, begun),
            number=blame.rewrites[0] if blame.rewrites else None,
            _blamed=True,
            _line=spot.line if spot else None,
        )

    def _vague_title(self, step: int, edit: Edit) -> str:
        """For a change between two moments that were too far apart to search."""
        rewrites, totals = self._rewrites[step], self._totals.get(step)
        first = 1 + max((r.number for r in rewrites if r.moments[1] <= edit.moments[0]), default=0)
        later = min((r.number for r in rewrites if r.moments[0] >= edit.moments[1]), default=None)
        if later is not None and later > first:
            return f"rewrites {first:,} to {later - 1:,}, together"
        if totals is None:
            return "something other than the listed rewrites"
        if later is None and totals.counts.total() >= first:
            is_last = edit.moments[1] > totals.moments
            return "the rest of the step" if is_last else f"rewrites from {first:,} on, together"
        return "one or more patterns, without telling the rewriter"

    def _list_edits(self, forced: set[tuple[int, int]]) -> Attempt[Record]:
        pauses = {
            step: {moment for rewrite in rewrites for moment in rewrite.moments}
            for step, rewrites in enumerate(self._rewrites)
        }
        for step, moment in forced:
            pauses[step].add(moment)
        steps, stop_at = len(pauses), None
        if pauses and self._has_died():
            # The last step is run only as far as is known to be safe.
            stop_at = (steps - 1, max(pauses[steps - 1])) if pauses[steps - 1] else None
            steps -= stop_at is None
        unchanged = {n for n, summary in enumerate(self._summaries) if not summary.changed}
        for step, totals in self._totals.items():
            pauses[step].update(() if step in unchanged else totals.borders)
        # Each child gets a copy of this log, with the pauses as they are then.
        log = EditLog(self._ir.module, pauses, stop_at, forced, most_ops_read=_MOST_OPS_READ)
        case = self._case.first_steps(steps)
        list_at_pauses = partial(case.survey, self._ir, log, verify=False, patience=SLOWDOWN)
        listed = list_at_pauses()
        spans = {(step, r.moments) for step, each in enumerate(self._rewrites) for r in each}
        left = _MOST_MOMENTS_TO_SEARCH
        for edit in listed.reported(Edit):
            first, last = edit.moments
            if not edit.place and (edit.step, edit.moments) not in spans and last - first <= left:
                pauses[edit.step].update(range(first, last))
                left -= last - first
        return listed if left == _MOST_MOMENTS_TO_SEARCH else list_at_pauses()


def _change(
    kind: _Kind, title: str, at: Rewrite | Place, edit: Edit | None, *, is_known: bool = True
) -> Change:
    """Without an `edit`, the IR did not change there, if that `is_known`."""
    return Change(
        kind=kind,
        title=title,
        within=at.within,
        pattern=at.pattern.name if at.pattern else None,
        source=at.pattern.source if at.pattern else None,
        op=at.op,
        symbol=at.symbol,
        diff=(edit.diff if edit else "") if is_known else None,
        splices=edit.splices if edit else (),
    )


def _is_blamed(rewrite: Rewrite, blame: Blame) -> bool:
    if blame.rewrites is not None:
        return blame.rewrites[0] <= rewrite.number <= blame.rewrites[1]
    # Of a loop that never repeats, only the patterns are known.
    return bool(blame.counts) and rewrite.pattern in blame.patterns
