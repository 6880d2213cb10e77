"""The files in golden/ were written by releases: the first, and in format-2/ the second.

Never regenerate them.
"""

from pathlib import Path

import pytest

from repro import ReproError
from repro.triage import replay

pytestmark = [pytest.mark.each_python, pytest.mark.each_xdsl]

GOLDEN = Path(__file__).parent / "golden"
OF_TOOLS = sorted(GOLDEN.glob("tool*.mlir"))
FILES = sorted(path for path in GOLDEN.glob("*.mlir") if path not in OF_TOOLS)
FORMAT_2 = GOLDEN / "format-2"
LOAD = [GOLDEN / "golden_passes.py", FORMAT_2 / "more_passes.py"]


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
def test_a_released_failure_of_a_tool_fails_as_recorded(path, mlir_opt):
    result = replay(path, tool=mlir_opt, trust=True)
    assert (result.recorded is not None, result.verdict) == (True, "same")
    with pytest.raises(ReproError, match="name it with --tool"):
        replay(path)


def test_a_released_failure_of_a_tool_is_not_taken_for_another(mlir_opt, here):
    text = (GOLDEN / "tool.mlir").read_text()
    (here / "r.mlir").write_text(text.replace("could not find a nested", "could not open a"))
    assert replay("r.mlir", tool=mlir_opt, trust=True).verdict == "different"


@pytest.mark.parametrize("path", sorted(FORMAT_2.glob("*.mlir")), ids=lambda path: path.stem)
def test_a_format_2_file_fails_as_recorded(path, here, request):
    if path.stem.startswith("tool"):
        result = replay(path, tool=request.getfixturevalue("mlir_opt"), trust=True)
    else:
        result = replay(path, load=LOAD)
    assert result.verdict == "same", str(result)
    # Those two signatures name a function of the host, which no replay has.
    if not path.stem.startswith("run-host-frames"):
        assert result.observed.signature == result.recorded.signature


def test_a_crash_in_a_function_of_the_pass_is_not_taken_for_one_named_after_the_host(here):
    text = (FORMAT_2 / "run-host-frames.mlir").read_text()
    assert "repro_passes/crash.py" in text
    (here / "r.mlir").write_text(text.replace("repro_passes/crash.py", "mine/crash.py"))
    assert replay("r.mlir").verdict == "different"
