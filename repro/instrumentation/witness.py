"""Lets our commands read what a run recorded, however it ended."""

from repro.instrumentation.evidence import Evidence
from repro.instrumentation.hooks import PassInstrumentation, PipelineEvent


class Witness(PassInstrumentation):
    evidence: Evidence | None = None

    def before_pipeline(self, event: PipelineEvent) -> None:
        self.evidence = event._run.evidence
