"""The files in golden/format-2/ were written by the second release. Never regenerate them."""

from pathlib import Path

import pytest

from repro.reproducer.failure.comparison import as_format_2
from repro.triage import replay

pytestmark = pytest.mark.each_python

FORMAT_2 = Path(__file__).parent / "golden" / "format-2"
LOAD = [FORMAT_2.parent / "golden_passes.py", FORMAT_2 / "more_passes.py"]


@pytest.mark.parametrize("path", sorted(FORMAT_2.glob("*.mlir")), ids=lambda path: path.stem)
def test_a_format_2_file_fails_as_recorded(path, here, request):
    if path.stem.startswith("tool"):
        result = replay(path, tool=request.getfixturevalue("mlir_opt"), trust=True)
    else:
        result = replay(path, load=LOAD)
    assert result.verdict == "same", str(result)
    # Those two signatures name a function of the host, which no replay has.
    if not path.stem.startswith("run-host-frames"):
        assert as_format_2(result.observed).signature == result.recorded.signature


def test_a_crash_in_a_function_of_the_pass_is_not_taken_for_one_named_after_the_host(here):
    text = (FORMAT_2 / "run-host-frames.mlir").read_text()
    assert "repro_passes/crash.py" in text
    (here / "r.mlir").write_text(text.replace("repro_passes/crash.py", "mine/crash.py"))
    assert replay("r.mlir").verdict == "different"
