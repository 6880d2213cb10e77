"""Shrink the pipeline."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from repro.pipeline.model import Pipeline, Step
from repro.reduce.problem import Problem, in_chunks


def drop_steps(problem: Problem) -> None:
    """Drop as many steps as the bug allows. One always stays."""
    steps, failing = problem.pipeline.steps, problem.failing_step
    if len(steps) < 2:
        return
    if failing is not None:
        shorter = [steps[failing : failing + 1]]
        if 0 < failing < len(steps) - 1:
            shorter.append(steps[: failing + 1])
        problem.try_pipelines(problem.pipeline.with_steps(*kept) for kept in shorter)
        # Usually the earlier steps only prepare the IR, and then they need never run again.
        if len(problem.pipeline) > 1:
            problem.try_skipping(len(problem.pipeline) - 1)
    if len(problem.pipeline) > 1:
        _drop_in_chunks(problem)
    for count in reversed(range(1, len(problem.pipeline))):
        if problem.try_skipping(count):
            break


def _drop_in_chunks(problem: Problem) -> None:
    whole = problem.pipeline
    kept = set(range(len(whole)))

    def try_without(chunks: Iterable[list[int]]) -> int | None:
        choices = [(at, rest) for at, chunk in enumerate(chunks) if (rest := kept - set(chunk))]
        pipelines = (
            whole.with_steps(*(whole.steps[i] for i in sorted(rest))) for _, rest in choices
        )
        if (hit := problem.try_pipelines(pipelines)) is None:
            return None
        kept.intersection_update(choices[hit][1])
        return choices[hit][0]

    in_chunks(sorted(kept), try_without)


def simplify_steps(problem: Problem) -> None:
    """Drop the steps' options and anchors."""
    while simpler := list(_simpler_pipelines(problem.pipeline)):
        # Without an option, a pass may fail on any IR. We would then lose the IR of the real bug.
        if problem.needs_ir(problem.pipeline):
            simpler = list(filter(problem.needs_ir, simpler))
        if problem.try_pipelines(simpler) is None:
            return


def _simpler_pipelines(pipeline: Pipeline) -> Iterator[Pipeline]:
    steps = pipeline.steps
    for index, step in enumerate(steps):
        for simpler in _simpler_steps(step):
            yield pipeline.with_steps(*steps[:index], simpler, *steps[index + 1 :])


def _simpler_steps(step: Step) -> Iterator[Step]:
    if step.anchor:
        yield replace(step, anchor=step.anchor[:-1])
    if len(step.options) + len(step.exact) > 1:
        yield replace(step, options=(), exact={}, pass_=None)
    for option in step.options:
        yield replace(step, options=tuple(o for o in step.options if o is not option), pass_=None)
    for name in step.exact:
        yield replace(step, exact={k: v for k, v in step.exact.items() if k != name}, pass_=None)
