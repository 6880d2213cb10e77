"""Compare how a file fails now with how it failed when it was recorded."""

from dataclasses import dataclass, field
from typing import Literal

from repro.display import ShownAsMessage, labelled, one_line, shorten
from repro.pipeline.model import Pipeline
from repro.reproducer.assembly import current_versions
from repro.reproducer.failure.comparison import is_same_failure
from repro.reproducer.failure.model import Failure, cause_of, failed_on_reading, headline
from repro.reproducer.failure.signature import for_any_build, message_shape
from repro.reproducer.model import ReproducerFile
from repro.run.bindings.tool_name import package_of
from repro.run.blame import Blame


@dataclass(frozen=True, kw_only=True, repr=False)
class Replay(ShownAsMessage):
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
        title = "fails differently" if self.observed else "succeeds"
        if self.verdict == "same":
            title = "fails as recorded" if self.recorded else "fails (none was recorded)"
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


def compare(file: ReproducerFile, observed: Failure | None) -> Replay:
    is_same = observed and (
        file.failure is None
        or is_same_failure(file.failure, observed)
        or (file.tool and package_of(file.tool[0]) and _ends_alike(file.failure, observed))
    )
    notes = tuple(
        f"recorded with {name} {one_line(file.versions[name])}, replayed with {here}"
        for name, here in current_versions().items()
        if file.versions.get(name, here) != here
    )
    if file.failure and observed and _is_at_another_site(file.failure, observed):
        notes += ("it crashes at other addresses than recorded: another build, or another bug",)
    return Replay(
        verdict="succeeds" if observed is None else "same" if is_same else "different",
        recorded=file.failure,
        observed=observed,
        notes=notes,
        _pipeline=file.pipeline,
    )


def _ends_alike(recorded: Failure, observed: Failure) -> bool:
    """A run that was captured in MLIR's Python bindings has an ending, but no pass to compare."""
    if recorded.pass_name is not None or recorded.kind == "tool" or failed_on_reading(observed):
        return False
    if recorded.kind == "exception":
        is_error = observed.type == "exit status 1"
        return is_error and message_shape(recorded.message) == message_shape(observed.message)
    if recorded.kind == "interrupt":
        return observed.kind == "timeout"
    return recorded.type == observed.type or recorded.kind == "died"


def _is_at_another_site(recorded: Failure, observed: Failure) -> bool:
    then, now = recorded.signature, observed.signature
    return then != now and for_any_build(then) == for_any_build(now)
