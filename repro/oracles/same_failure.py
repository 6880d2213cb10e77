"""The oracle for a failure: the pipeline still fails as the file records."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from repro.backends.trial import Outcome
from repro.display import labelled, one_line, shorten
from repro.errors import ReproError
from repro.failure import tool_format_1
from repro.failure.model import Failure, cause_of, headline, is_same_failure
from repro.oracles.oracle import Oracle
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile, current_versions
from repro.run.blame import Blame


@dataclass(frozen=True, kw_only=True)
class Replay:
    verdict: Literal["succeeds", "same", "different"]
    """With no failure recorded, any failure is "same"."""
    recorded: Failure | None
    observed: Failure | None
    notes: tuple[str, ...]
    blame: Blame | None = None
    """What inside the pass is behind the observed failure, if that can be said."""
    _pipeline: Pipeline = field(repr=False)

    @property
    def exit_code(self) -> int:
        """As `git bisect run` expects."""
        return {"succeeds": 0, "same": 1, "different": 125}[self.verdict]

    def __str__(self) -> str:
        title = {"same": "fails as recorded" if self.recorded else "fails (none was recorded)"}.get(
            self.verdict, "fails differently" if self.observed else "succeeds"
        )
        rows = []
        for label, failure in (("recorded", self.recorded), ("now", self.observed)):
            if failure is not None and (label == "now" or self.verdict != "same"):
                lines = [
                    one_line(headline(failure, self._pipeline)),
                    shorten(cause_of(failure), lines=4),
                    one_line(f"signature {failure.signature}"),
                ]
                rows.append((label, "\n".join(lines)))
        rows += self.blame.rows() if self.blame else []
        rows += [("note", note) for note in self.notes]
        return f"{title}\n{labelled(rows)}".rstrip()


class SameFailure(Oracle):
    _signature = ""
    _hang: Blame | None = None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        first = try_input()
        replay = compare(file, first.failure)
        if first.failure is None:
            raise ReproError(
                f"there is no failure to keep: the pipeline {replay}\n"
                "--slower-than keeps a slow pass slow, and --test keeps what your own check wants."
            )
        if replay.verdict == "different":
            command = "repro-opt --run-reproducer --crash-reproducer=FILE"
            if first.record and first.record.tool:
                command = "repro make -o FILE -- TOOL --run-reproducer"
            raise ReproError(
                f"the input does not reproduce: it {replay}\nTo reduce the new failure, record it "
                f"first with {command}."
            )
        self._signature, self._hang = first.failure.signature, _blame_for_hang(first)
        return first

    def holds(self, outcome: Outcome) -> bool:
        if outcome.failure is None or outcome.failure.signature != self._signature:
            return False
        return self._hang is None or _is_same_hang(self._hang, _blame_for_hang(outcome))


def _blame_for_hang(outcome: Outcome) -> Blame | None:
    is_hang = outcome.failure is not None and outcome.failure.kind == "timeout"
    return outcome.record.blame if outcome.record and is_hang else None


def _is_same_hang(first: Blame, now: Blame | None) -> bool:
    """All hangs of a pass have one signature, so it takes their patterns to tell them apart."""
    if now is None:
        return False
    before, after = (
        [pattern.name for pattern in blame.patterns if not pattern.is_appliers]
        for blame in (first, now)
    )
    if first.repeats:
        return now.repeats and set(before) == set(after)
    # Which other patterns show depends on when the pass was stopped.
    return set(before[:1]) <= set(after)


def compare(file: ReproducerFile, observed: Failure | None) -> Replay:
    is_same = observed and (
        file.failure is None
        or is_same_failure(file.failure, observed)
        or tool_format_1.is_same_bug(file.failure, observed)
    )
    notes = tuple(
        f"recorded with {name} {one_line(file.versions[name])}, replayed with {here}"
        for name, here in current_versions().items()
        if file.versions.get(name, here) != here
    )
    return Replay(
        verdict="succeeds" if observed is None else "same" if is_same else "different",
        recorded=file.failure,
        observed=observed,
        notes=notes,
        _pipeline=file.pipeline,
    )
