"""What the dumper's tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import repro


def transactions(root):
    return sorted(path for path in root.iterdir() if not path.name.startswith("."))


def names(root):
    """The names given to the transactions in `root`, oldest first."""
    return [path.name.partition("-")[2] for path in transactions(root)]


def artifacts(folder):
    return {path.name: path.read_bytes() for path in transactions(folder)}


def keep(dumper, name, *, size=1, signature=None):
    transaction = dumper.transaction(name)
    transaction.write_artifact("data", "bin", bytes(size))
    if signature:
        transaction._mark_failed(signature)
    transaction.retain()
    return transaction.path


def start(script, root):
    """Run `script` in a new interpreter, with `root` and `ArtifactDumper` defined."""
    prelude = (
        "import os, signal, sys\n"
        "from pathlib import Path\n"
        "from repro.artifacts.dumper import ArtifactDumper\n"
        "root = Path(sys.argv[1])\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", prelude + textwrap.dedent(script), str(root)],
        env=os.environ | {"PYTHONPATH": str(Path(repro.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def run(script, root, status=0):
    return finish(start(script, root), status)
