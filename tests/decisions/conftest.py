import shutil
import subprocess
from pathlib import Path

import pytest

from repro.decisions.mock_models import write_mock_model


@pytest.fixture(scope="session")
def llvm_bin():
    config = shutil.which("llvm-config-22")
    if config is None:
        pytest.skip("needs LLVM 22: llvm-config-22 is not on PATH")
    return Path(subprocess.check_output([config, "--bindir"], text=True).strip())


@pytest.fixture(scope="session")
def mock_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    kinds = ("inline", "unroll", "eviction", "priority")
    return {kind: write_mock_model(kind, folder / kind) for kind in kinds}
