import contextlib

import pytest

from repro import PassManager, PipelineFailure
from support.tools import FUNCTIONS, parse


@pytest.fixture
def record(here):
    """Writes the always-mode reproducer of a run, whether or not that fails."""

    def record(passes, text=FUNCTIONS, path="r.mlir"):
        manager = PassManager(passes)
        manager.enable_reproducer(path, always=True)
        with contextlib.suppress(PipelineFailure):
            manager.run(*parse(text, allow_unregistered="unknown." in text))
        return here / path

    return record
