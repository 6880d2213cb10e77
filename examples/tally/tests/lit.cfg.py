# ruff: noqa: F821
"""The lit suite. In `examples/`: lit tally/tests. lit defines `config`."""

import os
from pathlib import Path

import lit.formats

config.name = "tally"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
examples = str(Path(__file__).parents[2])
paths = filter(None, [examples, os.environ.get("PYTHONPATH")])
config.environment["PYTHONPATH"] = os.pathsep.join(paths)
