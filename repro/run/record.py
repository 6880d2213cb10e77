"""What is known about a run, and the reproducers and the message that are made from it.

It holds no IR and no pass, so it can be sent to a watching process or pickled in an exception.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repro.display import labelled, one_line, printable, shell_command, shorten
from repro.failure.model import Diagnosis, cause_of, headline
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile, assemble
from repro.system.origins import without_home


class Saved(NamedTuple):
    """One attempt to write a reproducer."""

    name: str
    path: Path | None = None
    problem: str | None = None
    replay: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


def with_decisions(pipeline: Pipeline, decisions: dict[int, list[str]]) -> Pipeline:
    steps = list(pipeline.steps)
    for index, records in decisions.items():
        steps[index] = replace(steps[index], decisions=tuple(records))
    return pipeline.with_steps(*steps)


class Evidence:
    def __init__(self, pipeline: Pipeline, verify_each: bool) -> None:
        self.pipeline = pipeline.with_steps(*(replace(step, pass_=None) for step in pipeline.steps))
        self.verify_each = verify_each
        self.step: int | None = None
        """The step that is running, or that ran last."""
        self.seconds: list[float] = []
        self.total_seconds = 0.0
        """In the passes, without verification or capture."""
        self.tool_read_input = False
        """An outside tool got as far as the passes, so it had found the input valid."""
        self.decisions: dict[int, list[str]] = {}
        self.missing: list[str] = []
        self.diagnosis: Diagnosis | None = None
        self.inner: list[Evidence] = []
        """The runs within the failing pass that failed, outermost first."""
        self.saved: list[Saved] = []

    @property
    def pass_name(self) -> str | None:
        return None if self.step is None else self.pipeline.steps[self.step].name

    def add_seconds(self, seconds: float) -> None:
        self.seconds.append(seconds)
        self.total_seconds += seconds

    def add_decision(self, record: str) -> None:
        self.decisions.setdefault(self.step or 0, []).append(record)

    def reproducer(self, ir: IRText, *, local: bool = False) -> ReproducerFile:
        """With `local`, `ir` is from just before the current step, which alone is kept."""
        steps = list(with_decisions(self.pipeline, self.decisions).steps)
        failure, failed_on, _, _, _, timeout = self.diagnosis or (None,) * 6
        seconds, narrowed_from = self.seconds, None
        if local and self.step is not None:
            narrowed_from = without_home(f"step {self.step + 1} of {self.pipeline}")
            steps, seconds = [steps[self.step]], seconds[self.step :]
            failure = failure and replace(failure, step=0)
        # A callback may have been what verified, and it is not stored.
        verify_each = self.verify_each or (
            failure is not None and failure.kind in ("verify", "input")
        )
        pipeline = self.pipeline.with_steps(*steps)
        return replace(
            assemble(ir, pipeline, verify_each=verify_each, also_missing=self.missing),
            failure=failure,
            failed_on=failed_on and without_home(failed_on),
            timeout=timeout,
            step_seconds=list(seconds),
            narrowed_from=narrowed_from,
        )

    def message(self, *extra_rows: tuple[str, str]) -> str:
        assert self.diagnosis is not None
        innermost = self.inner[-1].diagnosis if self.inner else None
        failure, _, _, op, place, _ = innermost or self.diagnosis
        rows = [("within it", run._headline()) for run in self.inner]
        rows.append(("cause", shorten(cause_of(failure), lines=4)))
        rows += [(label, text) for label, text in (("op", op), ("source", place)) if text]
        for saved in (saved for run in (self, *self.inner) for saved in run.saved):
            if saved.problem is not None:
                rows.append(("reproducer", f"could not write {saved.name}: {saved.problem}"))
                continue
            rows.append(("reproducer", one_line(saved.name)))
            rows += [("not stored", phrase) for phrase in saved.missing]
            rows += [("replay", shell_command(saved.replay))] * bool(saved.replay)
        return f"{printable(self._headline())}\n{labelled([*rows, *extra_rows])}"

    def _headline(self) -> str:
        assert self.diagnosis is not None
        text = headline(self.diagnosis.failure, len(self.pipeline))
        return one_line(f"{text} on {self.diagnosis.target}" if self.diagnosis.target else text)
