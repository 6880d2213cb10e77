"""The files in golden/ were written by the first release. Never regenerate them."""

from pathlib import Path

import pytest

from repro.triage import replay

pytestmark = pytest.mark.each_xdsl

GOLDEN = Path(__file__).parent / "golden"
FILES = sorted(path for path in GOLDEN.glob("*.mlir") if path.stem != "tool")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_fails_as_recorded(path, here):
    result = replay(path, load=[GOLDEN / "golden_passes.py"])
    assert result.recorded is not None
    if result.verdict == "different" and result.recorded.message.startswith(
        f"{result.observed.message}: expected ["
    ):
        pytest.skip("this xDSL's verifier says less, and a message is part of a signature")
    assert result.verdict == "same", str(result)


def test_a_released_failure_of_a_tool_fails_as_recorded(mlir_opt):
    result = replay(GOLDEN / "tool.mlir", tool=mlir_opt, trust=True)
    assert (result.recorded.kind, result.verdict) == ("tool", "same")
