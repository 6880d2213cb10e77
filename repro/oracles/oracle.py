"""What makes a case interesting: its failure, its slowness, or the user's own test."""

from abc import ABC, abstractmethod

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.failure.model import cause_of
from repro.ir.text.model import IRText
from repro.oracles.command import run_check
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir, format_reproducer
from repro.run.record import Evidence
from repro.system.child import Send
from repro.triage.replaying import compare


class Criterion(ABC):
    """`try_module` and `try_file` run in a child; `holds` judges what came back."""

    is_timed = False
    """Two children at once would disturb each other."""
    custom_form = False
    """Set for a test that looks for text which generic form does not have."""

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        return Outcome(backend.run(module, pipeline, verify_each, send))

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return Outcome(backend.replay(file, pipeline, send))

    @abstractmethod
    def learn(self, file: ReproducerFile, first: Outcome) -> None:
        """Take in the first run, or raise to say why the input is not interesting."""

    @abstractmethod
    def holds(self, outcome: Outcome) -> bool: ...

    def holds_safely(self, outcome: Outcome) -> bool:
        """With enough to spare that it will hold again."""
        return self.holds(outcome)

    def describe(self, outcome: Outcome) -> str:
        if outcome.problem is not None:
            return str(outcome.problem)
        return f"it failed with {cause_of(outcome.failure)}" if outcome.failure else "it succeeded"


class SameFailure(Criterion):
    signature = ""

    def learn(self, file: ReproducerFile, first: Outcome) -> None:
        replay = compare(file, first.failure)
        if first.failure is None:
            raise ReproError(
                f"there is no failure to keep: the pipeline {replay}\n"
                "--slower-than keeps a slow pass slow, and --test keeps what your own check wants."
            )
        if replay.verdict == "different":
            raise ReproError(
                f"the input does not reproduce: it {replay}\nTo reduce the new failure, record it "
                "first with repro-opt --run-reproducer --crash-reproducer=FILE."
            )
        self.signature = first.failure.signature

    def holds(self, outcome: Outcome) -> bool:
        return outcome.failure is not None and outcome.failure.signature == self.signature


class StaysSlow(Criterion):
    is_timed = True

    def __init__(self, seconds: float) -> None:
        self._seconds = self._with_margin = seconds

    def learn(self, file: ReproducerFile, first: Outcome) -> None:
        if not self.holds(first):
            raise ReproError(
                f"the input is not slower than {self._seconds:g} s: {self.describe(first)}"
            )
        self._with_margin = min(1.3 * self._seconds, (self._seconds + self._took(first)) / 2)

    def holds(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._seconds

    def holds_safely(self, outcome: Outcome) -> bool:
        return self._took(outcome) > self._with_margin

    def describe(self, outcome: Outcome) -> str:
        took = self._took(outcome)
        return f"its passes took {took:.3g} s" if took else super().describe(outcome)

    def _took(self, outcome: Outcome) -> float:
        return outcome.evidence.total_seconds if outcome.evidence and not outcome.failure else 0.0


class PassesTest(Criterion):
    """The outcome's value is None if the command exited with 0."""

    def __init__(self, command: str) -> None:
        self._command = command

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        ir = (
            backend.write_for_people(module)
            if self.custom_form
            else backend.write(Snapshot(module))
        )
        return self._test(ir, pipeline, verify_each, send)

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return self._test(file.ir, pipeline, file.verify_each, send)

    def _test(self, ir: IRText, pipeline: Pipeline, verify_each: bool, send: Send) -> Outcome:
        evidence = Evidence(pipeline, verify_each)
        send(("began", evidence, None, {}))
        return Outcome(evidence, run_check(self._command, file_text(evidence.reproducer(ir))))

    def learn(self, file: ReproducerFile, first: Outcome) -> None:
        if not self.holds(first):
            raise ReproError(f"the test must exit with 0 on the input, but {self.describe(first)}")

    def holds(self, outcome: Outcome) -> bool:
        return outcome.evidence is not None and not outcome.failure and outcome.value is None

    def describe(self, outcome: Outcome) -> str:
        return f"it ended with {outcome.value}" if outcome.value else super().describe(outcome)


def file_text(file: ReproducerFile) -> str:
    """IR that came with no pipeline stays plain IR."""
    return format_reproducer(file) if len(file.pipeline) or file.failure else format_ir(file.ir)
