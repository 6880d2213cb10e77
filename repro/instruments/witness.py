"""Lets our commands read what a run recorded, however it ended."""

from repro.run.hooks import PassInstrumentation, PipelineEvent
from repro.run.record import Evidence


class Witness(PassInstrumentation):
    evidence: Evidence | None = None

    def before_pipeline(self, event: PipelineEvent) -> None:
        self.evidence = event._run.evidence
