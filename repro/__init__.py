"""A pass manager for xDSL that leaves reproducers. Names that are not listed here are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from repro._version import __version__

if TYPE_CHECKING:
    from repro.artifacts.dumper import ArtifactDumper
    from repro.errors import ReproError
    from repro.pipeline.model import Pipeline
    from repro.reproducer.api import Reproducer, make_reproducer, read_reproducer
    from repro.reproducer.failure.model import Failure
    from repro.run.capture.capture_all import capture_all
    from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
    from repro.run.manager import PassManager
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

_HOMES = {
    "ArtifactDumper": "repro.artifacts.dumper",
    "ReproError": "repro.errors",
    "Failure": "repro.reproducer.failure.model",
    "capture_all": "repro.run.capture.capture_all",
    "PassManager": "repro.run.manager",
    "Pipeline": "repro.pipeline.model",
    "Reproducer": "repro.reproducer.api",
    "make_reproducer": "repro.reproducer.api",
    "read_reproducer": "repro.reproducer.api",
    "PassEvent": "repro.run.hooks",
    "PassInstrumentation": "repro.run.hooks",
    "PipelineEvent": "repro.run.hooks",
    "PipelineFailure": "repro.run.pipeline_failure",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """On first use, so that `repro run` can start its program without importing xDSL."""
        if name not in _HOMES:
            raise AttributeError(f"module 'repro' has no attribute '{name}'")
        return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
