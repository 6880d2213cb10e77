"""The record of a run: what its events add up to, and the reproducer that is made from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.assembly import assemble
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.reproducer.model import ReproducerFile
from repro.run.events import (
    Blamed,
    Decided,
    Event,
    Failed,
    InnerPassRan,
    NotStored,
    PassEnded,
    RunBegan,
    Saved,
    StepBegan,
    ToolBegan,
    ToolPassBegan,
    ToolTimed,
)
from repro.system.fields import Frozen
from repro.system.origins import without_home

if TYPE_CHECKING:
    from repro.run.blame import Blame


class InnerRunFailed(Event):
    """The pass ran a pass manager of its own, and fails because that run did."""

    record: "Record"


class Record(Frozen):
    """All that is known of a run so far. Messages and reproducers are made from this alone."""

    pipeline: Pipeline
    verify_each: bool
    step: int | None = None
    """The step that is running, or that ran last."""
    seconds: Sequence[float] = ()
    """Of each step's pass, without verification or capture."""
    tool: ToolBegan | None = None
    tool_pass: str | None = None
    """The pass that the tool began last."""
    tool_seconds: float | None = None
    """Of all the passes, if an outside tool got as far as running them."""
    decisions: Mapping[int, Sequence[str]] = field(default_factory=dict)
    missing: Sequence[str] = ()
    inner_origins: Sequence[str] = ()
    diagnosis: Diagnosis | None = None
    blame: "Blame | None" = None
    inner: "Record | None" = None
    """If the failing pass ran a pass manager of its own, the record of that failed run."""
    saved: Sequence[Saved] = ()

    @staticmethod
    def of(events: Iterable[Event]) -> "Record":
        """`events` begin with `RunBegan`."""
        facts: dict[str, Any] = {"seconds": [], "decisions": {}, "missing": [], "saved": []}
        for event in events:
            match event:
                case RunBegan(pipeline, verify_each):
                    facts |= {"pipeline": pipeline, "verify_each": verify_each}
                case ToolBegan():
                    facts["tool"] = event
                case ToolPassBegan(step, name):
                    facts |= {"step": step, "tool_pass": name}
                case StepBegan(step):
                    facts["step"] = step
                case Decided(line):
                    facts["decisions"].setdefault(facts["step"], []).append(line)
                case PassEnded(seconds):
                    facts["seconds"].append(seconds)
                case ToolTimed(seconds):
                    facts["tool_seconds"] = seconds
                case NotStored(phrase):
                    facts["missing"].append(phrase)
                case InnerPassRan(origins):
                    facts["inner_origins"] = [*facts.get("inner_origins", ()), *origins]
                case InnerRunFailed(inner):
                    facts["inner"] = inner
                case Blamed(blame):
                    facts["blame"] = blame
                case Failed(diagnosis):
                    facts["diagnosis"] = diagnosis
                case Saved():
                    facts["saved"].append(event)
        return Record(**facts)

    @property
    def failure(self) -> Failure | None:
        return self.diagnosis.failure if self.diagnosis else None

    @property
    def pass_name(self) -> str | None:
        return None if self.step is None else self.tool_pass or self.pipeline.steps[self.step].name

    @property
    def steps_blamed(self) -> int:
        """How many steps, up to the current one. Only a miscompile is blamed on several."""
        failure = self.failure
        if failure is None or failure.kind != "miscompile" or failure.miscompile is None:
            return 1
        return failure.miscompile.steps_blamed

    @property
    def total_seconds(self) -> float:
        return self.tool_seconds or sum(self.seconds)

    def with_inner_runs(self) -> list["Record"]:
        """Outermost first."""
        return [self, *(self.inner.with_inner_runs() if self.inner else ())]

    def reproducer(self, ir: IRText, *, local: bool = False) -> ReproducerFile:
        """With `local`, `ir` is from just before the steps blamed, which alone are kept."""
        pipeline = self.pipeline.with_decisions(self.decisions)
        failure, seconds, narrowed_from = self.failure, self.seconds, None
        if local and self.step is not None:
            narrowed_from = without_home(f"step {self.step + 1} of {self.pipeline}")
            first = self.step + 1 - self.steps_blamed
            pipeline = pipeline.with_steps(*pipeline.steps[first : self.step + 1])
            failure, seconds = failure and replace(failure, step=self.step - first), seconds[first:]
        # If the host's callback found the IR invalid, a replay, which lacks it, must verify.
        verify_each = self.verify_each or (
            failure is not None and failure.kind in ("verify", "input")
        )
        failed_on = self.diagnosis.target if self.diagnosis else None
        return replace(
            assemble(
                ir,
                pipeline,
                verify_each=verify_each,
                also_missing=self.missing,
                inner_origins=self.inner_origins,
            ),
            failure=failure,
            failed_on=failed_on and without_home(failed_on),
            timeout=self.diagnosis.timeout if self.diagnosis else None,
            step_seconds=list(seconds),
            narrowed_from=narrowed_from,
        )
