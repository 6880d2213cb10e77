"""`repro replay`: does the file still fail as it records?"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from repro.backends.backend import Backend, Setup
from repro.backends.trial import Outcome, run_trial
from repro.display import labelled, one_line, shorten
from repro.failure.model import Failure, cause_of, headline, is_same_failure
from repro.reproducer.model import ReproducerFile, current_versions
from repro.reproducer.reading import read_file
from repro.system.outputs import PathLike

_LEAST_DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True, kw_only=True)
class Replay:
    verdict: Literal["succeeds", "same", "different"]
    """With no failure recorded, any failure is "same"."""
    recorded: Failure | None
    observed: Failure | None
    notes: tuple[str, ...]
    _steps: int = field(repr=False)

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
                    one_line(headline(failure, self._steps)),
                    shorten(cause_of(failure), lines=4),
                    one_line(f"signature {failure.signature}"),
                ]
                rows.append((label, "\n".join(lines)))
        rows += [("note", note) for note in self.notes]
        return f"{title}\n{labelled(rows)}".rstrip()


def replay(
    path: PathLike,
    *,
    tool: PathLike | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Replay:
    """Raises `ReproError` if the file cannot be run here."""
    file = read_file(path)
    file.warn_of_gaps()
    observed = replay_file(file, Setup.of(tool, load, trust).backend(), timeout).failure
    return compare(file, observed)


def replay_file(file: ReproducerFile, backend: Backend, timeout: float | None) -> Outcome:
    pipeline = backend.prepare(file)
    limit = timeout or default_timeout(file)
    return run_trial(lambda send: Outcome(backend.replay(file, pipeline, send)), limit).checked()


def default_timeout(file: ReproducerFile) -> float:
    # The time of a step that was interrupted says nothing about how long it needs.
    finished = file.step_seconds[:-1] if file.failure else file.step_seconds
    return file.timeout or max(_LEAST_DEFAULT_TIMEOUT, 10 * sum(finished))


def compare(file: ReproducerFile, observed: Failure | None) -> Replay:
    is_same = observed and (file.failure is None or is_same_failure(file.failure, observed))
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
        _steps=len(file.pipeline),
    )
