"""A pass manager for xDSL that leaves reproducers. Names that are not listed here are private."""

from repro._version import __version__
from repro.artifacts.dumper import ArtifactDumper
from repro.errors import ReproError
from repro.failure.model import Failure
from repro.host_capture import capture_all
from repro.manager import PassManager
from repro.pipeline.model import Pipeline
from repro.reproducer.api import Reproducer, make_reproducer, read_reproducer
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.pipeline_failure import PipelineFailure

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
    "capture_all",
    "make_reproducer",
    "read_reproducer",
]
