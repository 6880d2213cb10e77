"""A pass manager for xDSL that leaves reproducers. Names that are not listed here are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from repro._version import __version__ as __version__

if TYPE_CHECKING:
    from repro.artifacts.dumper import ArtifactDumper as ArtifactDumper
    from repro.errors import ReproError as ReproError
    from repro.pipeline.model import Pipeline as Pipeline
    from repro.reproducer.api import Reproducer as Reproducer
    from repro.reproducer.api import make_reproducer as make_reproducer
    from repro.reproducer.api import read_reproducer as read_reproducer
    from repro.reproducer.failure.model import Failure as Failure
    from repro.run.capture.capture_all import capture_all as capture_all
    from repro.run.hooks import PassEvent as PassEvent
    from repro.run.hooks import PassInstrumentation as PassInstrumentation
    from repro.run.hooks import PipelineEvent as PipelineEvent
    from repro.run.manager import PassManager as PassManager
    from repro.run.pipeline_failure import PipelineFailure as PipelineFailure
else:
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
    __all__ = sorted([*_HOMES, "__version__"])

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that `repro run` starts without importing xDSL."""
        if name not in _HOMES:
            raise AttributeError(f"module 'repro' has no attribute '{name}'")
        return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
