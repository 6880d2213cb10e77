"""Run a user's shell command on a file: `--test` and `--check`."""

import re
import subprocess
import tempfile
from pathlib import Path

from repro.display import shorten


def run_check(command: str, text: str) -> str | None:
    """None if `command` exits with 0 on `text`, and otherwise how it ended.

    The file's name replaces `{}`, or is `$1`, or else is added at the end. It is also stdin.
    """
    script = re.sub(r"""(['"]?)\{\}\1""", '"$1"', command)
    script += ' "$1"' * ("$1" not in script)
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        path = Path(folder, "candidate.mlir")
        path.write_bytes(text.encode())
        with path.open("rb") as stdin:
            result = subprocess.run(
                ["sh", "-c", script, "sh", path],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
    said = shorten(result.stdout, lines=5)
    return (
        f"exit status {result.returncode}{': ' * bool(said)}{said}" if result.returncode else None
    )
