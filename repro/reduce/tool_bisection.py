"""Find the first step of a tool's pipeline after which the user's command fails on the IR."""

from pathlib import Path

from repro.backends.tool import ToolBackend
from repro.backends.tool_steps import ToolSteps
from repro.backends.trial import Outcome, run_trial
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.oracles.command import FailsCheck
from repro.reduce.bisection import Bisection
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_reproducer
from repro.run.message import failure_message
from repro.system.child import Send
from repro.system.outputs import PathLike, write_output


def find_tool_step(
    file: ReproducerFile,
    backend: ToolBackend,
    check: FailsCheck,
    output: PathLike,
    timeout: float | None,
) -> Bisection:
    steps = ToolSteps(file, backend, timeout)

    def fault_in(ir: IRText) -> str | None:
        def work(send: Send) -> Outcome:
            return Outcome(value=check.fault_in_text(steps.for_people(ir, send)))

        outcome = run_trial(work, timeout or file.timeout).checked()
        if outcome.record is not None:
            raise ReproError("the check ran out of time; --timeout allows more")
        fault: str | None = outcome.value
        return fault

    if fault := fault_in(steps.input):
        raise ReproError(f"the check already fails on the input, before any pass ({fault})")
    for index, before, after, failed in steps:
        if after is None:
            assert failed is not None
            raise ReproError(f"the check held until {failure_message(failed)}")
        if after != before and (fault := fault_in(after)):
            write_output(format_reproducer(steps.local(index, before)), output)
            name = file.pipeline.steps[index].name
            return Bisection(step=index, pass_name=name, check_result=fault, path=Path(output))
    raise ReproError("the check exits with 0 after every step, so there is nothing to find")
