import pytest

from repro.decisions.onnx_model import write_mock_model


@pytest.fixture(scope="session")
def mock_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    kinds = ("inline", "unroll", "eviction", "priority")
    return {kind: write_mock_model(kind, folder / kind) for kind in kinds}
