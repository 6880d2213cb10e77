"""Runs the RUN lines of tests/filecheck, as lit would."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.tools import BIN

pytestmark = pytest.mark.each_xdsl

FILES = sorted((Path(__file__).parent / "filecheck").glob("*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_run_lines(path, here):
    lines = re.findall(r"^// RUN: (.*)", path.read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        script = line.replace("%s", shlex.quote(str(path))).replace("%t", "out.mlir")
        env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(["bash", "-o", "pipefail", "-c", script], env=env, check=True)
