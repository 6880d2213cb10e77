"""A pass manager for xDSL that leaves reproducers. Names that are not listed here are private."""

from repro._version import __version__
from repro.errors import ReproError
from repro.instrumentation.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.manager import PassManager
from repro.pipeline.model import Pipeline
from repro.pipeline_failure import PipelineFailure
from repro.reproducer.api import Reproducer, make_reproducer, read_reproducer
from repro.reproducer.failure import Failure
from repro.storage.dumper import ArtifactDumper

__all__ = [
    "ArtifactDumper",
    "Failure",
    "PassEvent",
    "PassInstrumentation",
    "PassManager",
    "Pipeline",
    "PipelineEvent",
    "PipelineFailure",
    "ReproError",
    "Reproducer",
    "__version__",
    "make_reproducer",
    "read_reproducer",
]
