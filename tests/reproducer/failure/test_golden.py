"""The files in golden/ were written by the first release. Never regenerate them."""

from pathlib import Path

import pytest

from repro import ReproError
from repro.triage import replay

pytestmark = [pytest.mark.each_python, pytest.mark.each_xdsl]

GOLDEN = Path(__file__).parent / "golden"
OF_TOOLS = sorted(GOLDEN.glob("tool*.mlir"))
FILES = sorted(path for path in GOLDEN.glob("*.mlir") if path not in OF_TOOLS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_fails_as_recorded(path, here):
    result = replay(path, load=[GOLDEN / "golden_passes.py"])
    assert result.recorded is not None
    if result.verdict == "different" and result.recorded.message.startswith(
        f"{result.observed.message}: expected ["
    ):
        pytest.skip("this xDSL's verifier says less, and a message is part of a signature")
    assert result.verdict == "same", str(result)


@pytest.mark.parametrize("path", OF_TOOLS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_released_failure_of_a_tool_fails_as_recorded(path, mlir_opt):
    result = replay(path, tool=mlir_opt, trust=True)
    assert (result.recorded is not None, result.verdict) == (True, "same")
    with pytest.raises(ReproError, match="name it with --tool"):
        replay(path)


def test_a_released_failure_of_a_tool_is_not_taken_for_another(mlir_opt, here):
    text = (GOLDEN / "tool.mlir").read_text()
    (here / "r.mlir").write_text(text.replace("could not find a nested", "could not open a"))
    assert replay("r.mlir", tool=mlir_opt, trust=True).verdict == "different"
