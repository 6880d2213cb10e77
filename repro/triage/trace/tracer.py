"""Trace a reproducer: each step, its rewrites, and what every one of them changed.

One run notes the rewrites and their times. A second lists the IR just before and after each. If the
IR also changed in between, a third looks at every moment there, to say what changed it.
"""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from repro.backends.attempt import Attempt
from repro.backends.case import Case, StageSummary
from repro.ir.listing import Splice
from repro.reproducer.failure.model import HARD_KINDS, Failure
from repro.run.blame import Blame
from repro.run.record import Record
from repro.run.rewrites.changes import (
    Edit,
    EditLog,
    InputLines,
    Logged,
    RewriteLog,
    StepEdit,
    Totals,
)
from repro.run.rewrites.loops import PATIENCE_WITH_A_LOOP, LoopWatch, RaiseWatch
from repro.run.rewrites.tracker import SLOWDOWN, Rewrite

MOST_REWRITES = 5_000
"""Of one step. The rest are only counted."""
_MOST_OPS_READ = 3_000_000
_MOST_MOMENTS_TO_SEARCH = 5_000


@dataclass(frozen=True, kw_only=True)
class Change:
    kind: Literal["rewrite", "unreported", "outside", "pass"]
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
    splices: tuple[Splice, ...] = field(default=(), repr=False)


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


@dataclass(frozen=True, kw_only=True)
class Trace:
    pipeline: str
    steps: tuple[TracedStep, ...]
    """These end at a step that fails, but go on after one that only changes a result."""
    failure: Failure | None
    blame: Blame | None
    message: str | None
    """What a command would say of the failure."""
    input: tuple[str, ...] = field(repr=False)
    """The lines that the first step's `splices` apply to."""

    def to_json(self) -> str:
        def public(fields: list[tuple[str, Any]]) -> dict[str, Any]:
            return {name: value for name, value in fields if name not in ("splices", "input")}

        data = asdict(self, dict_factory=public)
        if self.blame is not None:
            patterns = self.blame.patterns
            data["blame"]["patterns"] = [{"name": p.name, "source": p.source} for p in patterns]
        return json.dumps({"trace_version": 1, **data}, indent=2)


class Tracer:
    """Loads a case's IR once, and notes its rewrites. `steps` then finds what each one changed."""

    def __init__(self, case: Case) -> None:
        self._case, self._ir = case, case.load()
        listeners = [RewriteLog(MOST_REWRITES), LoopWatch(PATIENCE_WITH_A_LOOP), RaiseWatch()]
        noted = case.survey(self._ir, listeners)
        record = noted.record
        assert record is not None
        self.record = record
        self._summaries = noted.reported(StageSummary)
        self._totals = {totals.step: totals for totals in noted.reported(Totals)}
        self._rewrites: list[list[Rewrite]] = [[] for _ in record.seconds]
        for step, rewrite in noted.reported(Logged):
            self._rewrites[step].append(rewrite)
        if record.blame is not None and record.blame.repeats and record.blame.rewrites:
            del self._rewrites[-1][record.blame.rewrites[1] :]

    def steps(self, *, with_diffs: bool) -> tuple[tuple[str, ...], tuple[TracedStep, ...]]:
        """The input's lines, and the steps."""
        listed = self._list_edits()
        counted = self._summaries
        ops: list[Any] = [self._ir.count_ops(), *(each.ops for each in counted), None]
        wholes = {whole.step: whole for whole in listed.reported(StepEdit)}
        steps = []
        for index, seconds in enumerate(self.record.seconds):
            whole, rewrites = wholes.get(index), self._rewrites[index]
            edits = [edit for edit in listed.reported(Edit) if edit.step == index]
            listed_counts = Counter(rewrite.pattern for rewrite in rewrites)
            counts = self._totals[index].counts if index in self._totals else listed_counts
            unlisted: Counter[str] = Counter()
            for pattern, count in (counts - listed_counts).items():
                unlisted[pattern.name] += count
            changes = self._changes(index, edits, bool(whole and whole.is_complete), with_diffs)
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
                    changes=changes,
                    unlisted=dict(unlisted.most_common()),
                    diff=whole.diff if whole and with_diffs else None,
                    splices=whole.splices if whole else (),
                )
            )
        lines = [line for each in listed.reported(InputLines) for line in each.lines]
        return tuple(lines), tuple(steps)

    def _changes(
        self, step: int, edits: list[Edit], is_complete: bool, with_diffs: bool
    ) -> tuple[Change, ...]:
        by_moments = {edit.moments: edit for edit in edits}
        listed_to = max((edit.moments[1] for edit in edits), default=0)
        timeline: list[tuple[int, Change]] = []
        for within, moment, seconds in self._totals[step].passes if step in self._totals else ():
            nested = Change(kind="pass", title=within[-1], within=within[:-1], seconds=seconds)
            timeline.append((moment, nested))
        for rewrite in self._rewrites[step]:
            edit = by_moments.pop(rewrite.moments, None)
            is_known = with_diffs and (is_complete or rewrite.moments[1] <= listed_to)
            change = Change(
                kind="rewrite",
                title=str(rewrite),
                within=rewrite.within,
                number=rewrite.number,
                pattern=rewrite.pattern.name,
                source=rewrite.pattern.source,
                op=rewrite.op,
                symbol=rewrite.symbol,
                seconds=rewrite.seconds,
                diff=(edit.diff if edit else "") if is_known else None,
                splices=edit.splices if edit else (),
            )
            timeline.append((rewrite.moments[0], change))
        for edit in by_moments.values():
            pattern = edit.place and edit.place.pattern
            change = Change(
                kind="outside" if edit.place and not pattern else "unreported",
                title=str(edit.place or self._vague_title(step, edit)),
                within=edit.place.within if edit.place else (),
                pattern=pattern.name if pattern else None,
                source=pattern.source if pattern else None,
                diff=edit.diff if with_diffs else None,
                splices=edit.splices,
            )
            timeline.append((edit.moments[0], change))
        return tuple(change for _, change in sorted(timeline, key=lambda entry: entry[0]))

    def _vague_title(self, step: int, edit: Edit) -> str:
        """For a change between two moments that were too far apart to search."""
        rewrites, totals = self._rewrites[step], self._totals.get(step)
        if totals is None:
            return "something other than the listed rewrites"
        if totals.counts.total() > len(rewrites) and edit.moments[0] >= rewrites[-1].moments[1]:
            return "the rest of the step"
        return "one or more patterns, without telling the rewriter"

    def _list_edits(self) -> Attempt[Record]:
        pauses = {
            step: {moment for rewrite in rewrites for moment in rewrite.moments}
            for step, rewrites in enumerate(self._rewrites)
        }
        steps, stop_at = len(pauses), None
        if pauses and self.record.failure and self.record.failure.kind in HARD_KINDS:
            # The last step is run only as far as is known to be safe.
            stop_at = (steps - 1, max(pauses[steps - 1])) if pauses[steps - 1] else None
            steps -= stop_at is None
        unchanged = {n for n, summary in enumerate(self._summaries) if not summary.changed}
        for step, totals in self._totals.items():
            pauses[step].update(() if step in unchanged else totals.borders)

        def list_at_pauses() -> Attempt[Record]:
            log = EditLog(self._ir.module, pauses, stop_at=stop_at, most_ops_read=_MOST_OPS_READ)
            case = self._case.first_steps(steps)
            return case.survey(self._ir, [log], verify=False, patience=SLOWDOWN)

        listed = list_at_pauses()
        spans = {(step, r.moments) for step, each in enumerate(self._rewrites) for r in each}
        left = _MOST_MOMENTS_TO_SEARCH
        for edit in listed.reported(Edit):
            first, last = edit.moments
            if not edit.place and (edit.step, edit.moments) not in spans and last - first <= left:
                pauses[edit.step].update(range(first, last))
                left -= last - first
        return listed if left == _MOST_MOMENTS_TO_SEARCH else list_at_pauses()
