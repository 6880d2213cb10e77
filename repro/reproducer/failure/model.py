"""How a run ended, as the file records it."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from typing import NamedTuple

from repro.pipeline.model import EMITTER, Pipeline
from repro.system.fields import Frozen

HARD_KINDS = ("signal", "exit", "timeout", "died")
"""The kinds of failure after which no Python code runs."""

READING = "reading"
"""Stands for the function in the signature of a tool that failed before any pass."""


class Miscompile(Frozen):
    """A call whose result the passes changed. The texts are as messages show them."""

    function: str
    input: str
    before: str
    after: str
    arguments: str
    """The input in full, as JSON. It and `input` are empty for a `main` that was run natively."""
    steps_blamed: int = 1
    """More than one if the IR could not be run after the steps just before the failing one."""
    load: tuple[str, ...] = ()
    """The origins of the project's interpreter functions that the call needs."""

    def rows(self) -> list[tuple[str, str]]:
        """For a message."""
        rows = [("input", self.input)] if self.input else []
        rows += [("before", self.before), ("after", self.after)]
        if self.steps_blamed > 1:
            note = f"the IR could not be run between the {self.steps_blamed} steps that end here"
            rows.append(("note", note))
        return rows


@dataclass(frozen=True, kw_only=True)
class Failure:
    """What ended a run, as its reproducer stores it."""

    step: int | None
    """The index of the step in the file's pipeline, from 0. None if no step had begun."""
    pass_name: str | None
    kind: str
    """exception, verify, miscompile, input, interrupt, signal, exit, timeout, died or tool."""
    type: str
    """The exception's class, or the signal's name."""
    message: str
    traceback: str
    signature: str
    """Equal for two failures that are the same bug."""
    miscompile: Miscompile | None = None
    inner_passes: tuple[str, ...] = ()
    """If that pass runs others: those that were running, outermost first."""
    _format_2_digest: InitVar[str] = ""
    """The digest that format 2 gave this failure, for comparing it with a file of that format.
    An `InitVar` stays out of JSON, files and `==`, yet `dataclasses.replace` and pickle keep it."""

    def __post_init__(self, _format_2_digest: str) -> None:
        object.__setattr__(self, "_format_2_digest", _format_2_digest)


class Diagnosis(NamedTuple):
    """A failure, and what helps a person to find it."""

    failure: Failure
    target: str | None = None
    """The op that the pass ran on."""
    symbol: str | None = None
    op: str | None = None
    """The op that was being rewritten or verified."""
    place: str | None = None
    """File, line and source text, on this machine."""
    timeout: float | None = None


def cause_of(failure: Failure) -> str:
    return ": ".join(filter(None, (failure.type, failure.message)))


def is_tool_hang(recorded: Failure) -> bool:
    """Format 1 stored our stack for a tool's hang. Nothing else tells it from a hang in xDSL."""
    return recorded.kind == "timeout" and '"repro/triage/tool_backend.py"' in recorded.traceback


def failed_on_reading(failure: Failure) -> bool:
    return failure.kind == "tool" and f":{READING}:" in failure.signature


def headline(failure: Failure, pipeline: Pipeline) -> str:
    if failure.kind == "input":
        return "the input IR does not verify"
    verb = {
        "verify": "left invalid IR",
        "interrupt": "was interrupted",
        "signal": "crashed",
        "exit": "ended the process",
        "timeout": "timed out",
        "died": "was running when the process died",
    }.get(failure.kind, "failed")
    if failed_on_reading(failure):
        return "the tool failed while reading the IR"
    if failure.kind == "tool":
        if failure.pass_name:
            return f"the tool failed in '{failure.pass_name}'"
        return "the tool failed"
    if failure.pass_name == EMITTER:
        targets = (option.value for step in pipeline.steps[-1:] for option in step.options)
        return f"the target '{next(targets, '')}' {verb}"
    if failure.step is None:
        return f"the pipeline {verb}"
    if failure.kind == "miscompile" and (miscompile := failure.miscompile) is not None:
        verb = f"changed the result of {miscompile.function}"
        if not miscompile.input:
            verb = f"changed what {miscompile.function} prints"
        if miscompile.steps_blamed > 1:
            first = max(0, failure.step + 1 - miscompile.steps_blamed)
            names = ", ".join(step.name for step in pipeline.steps[first : failure.step + 1])
            numbers = f"{first + 1} to {failure.step + 1} of {len(pipeline)}"
            return f"one of steps {numbers} ({names}) {verb}"
    step = f"step {failure.step + 1} of {len(pipeline)}"
    if failure.inner_passes and failure.kind in ("timeout", "interrupt"):
        # The loop that never ends may be the outer pass's own, so the inner one is not blamed.
        running = way_through(failure.inner_passes)
        return f"pass '{failure.pass_name}' ({step}) {verb} while running {running}"
    *outer, innermost = str(failure.pass_name), *failure.inner_passes
    within = f"within {way_through(outer)}, " if outer else ""
    return f"pass '{innermost}' ({within}{step}) {verb}"


def way_through(passes: Sequence[str]) -> str:
    """`outer > inner`. A pass that calls itself can make the way very long."""
    return " > ".join(passes if len(passes) < 8 else [*passes[:3], "...", *passes[-3:]])
