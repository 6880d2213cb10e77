"""What inside a pass is at fault: a rewrite, the patterns of a loop, or the pass's own code."""

import signal
from dataclasses import dataclass, field

from repro.compat.frames import Pattern, pattern_at
from repro.display import one_line, plural, shorten
from repro.system.death import Death

_MOST_PATTERNS = 6
_MOST_DIFF_LINES = 40


@dataclass(frozen=True, kw_only=True)
class Blame:
    """The part of a failure's message that looks inside the pass."""

    summary: str
    patterns: tuple[Pattern, ...] = ()
    """Several for a loop or a range of rewrites. None for a change outside any pattern."""
    counts: tuple[int, ...] = ()
    """For a loop or a range: how often each of `patterns` fired."""
    rewrites: tuple[int, int] | None = None
    """The numbers of the first and the last rewrite, from 1 within the step."""
    diff: str = ""
    repeats: bool = False
    """The IR came back to an earlier state, so the pass cannot end."""
    _moments: tuple[int, int] | None = field(default=None, repr=False, compare=False)
    """The two points in the step, as `Tracker` counts them, between which `diff` was taken."""

    def rows(self) -> list[tuple[str, str]]:
        times = [f", {plural(count, 'time')}" for count in self.counts] or [""] * len(self.patterns)
        lines = [
            one_line(f"{pattern.name}{how_often} ({pattern.source})")
            for pattern, how_often in zip(self.patterns, times, strict=True)
        ]
        if len(lines) > _MOST_PATTERNS:
            lines[_MOST_PATTERNS:] = [f"and {len(lines) - _MOST_PATTERNS} more"]
        rows = [
            ("rewrite", self.summary),
            ("pattern", "\n".join(lines)),
            ("diff", shorten(self.diff, lines=_MOST_DIFF_LINES)),
        ]
        return [row for row in rows if row[1]]


def moments_of(blame: Blame) -> tuple[int, int] | None:
    """For the trace. `Blame` is public, so a field of this name would have to stay for good."""
    return blame._moments


def blame_for_death(death: Death) -> Blame | None:
    """From the stack of a process that crashed, or that hung where no Python could run."""
    from repro.reproducer.failure.sites import sites_in_dump

    # A hang that needed SIGKILL was stuck in native code. A hang in Python has already sent its own
    # `Blamed` event, and its stack shows an arbitrary point in the loop.
    if death.was_asked_to_stop or (death.timed_out and death.signal_number != signal.SIGKILL):
        return None
    for site in reversed(sites_in_dump(death.stack)):
        if not site.is_shared() and (pattern := pattern_at(site.file, site.line, site.function)):
            what = "hung in native code" if death.timed_out else "was running"
            return Blame(summary=f"{pattern.name} {what}", patterns=(pattern,))
    return None
