"""Make a reproducer from a command line of `xdsl-opt`, or of a project's tool that is built on it.

The tool may live in another environment, so it is run as a user would run it: under `repro run`.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from repro.display import shorten
from repro.errors import ReproError
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_file
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

XDSL_FLAG = "--print-between-passes"
"""Every such tool lists it in its `--help`."""


def record_xdsl_command(words: list[str], timeout: float) -> ReproducerFile:
    """That of the first run that fails, or else of the first run."""
    with Watchdog() as watchdog:
        folder = Path(watchdog.make_scratch())
        # With -P, a user's own repro.py does not hide our package. The last -o is the one in force.
        run = [sys.executable, "-P", "-m", "repro", "run", "--always", f"--timeout={timeout}"]
        command = [*run, "-o", str(folder), "--", *words, "-o", os.devnull]
        streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with spawn(command, watchdog, **streams) as process:
            _, errors = process.communicate()
        files = [read_file(path) for path in sorted(folder.glob("*/*.mlir"))]
    if failed := [file for file in files if file.failure]:
        return failed[0]
    if process.returncode:
        said = errors.decode(errors="replace").partition("repro: note:")[0].strip().splitlines()
        last_lines = shorten("\n".join(said[-4:]), lines=4)
        raise ReproError(f"{words[0]} fails outside its passes, so no file can help:\n{last_lines}")
    if not files:
        raise ReproError(f"{words[0]} ran no pipeline, so there is nothing to record")
    return files[0]
