"""Name the test or the command that this process is running, for a reproducer's `made_by`.

Reproducers are posted in public, so the name holds no other argument of the command.
"""

import functools
import os
import re
import sys

from repro.system.origins import portable_path, without_home

CURRENT_TEST = "PYTEST_CURRENT_TEST"
"""pytest sets this variable to `TEST (PHASE)`, and a test's subprocesses inherit it."""

_MOST_CHARACTERS = 300
_OUTPUT_FLAG = r"-o$|-.*(out|repro)"


def made_by() -> str:
    """pytest's test, if one is running. Otherwise the program's name and its input file."""
    return without_home(current_test() or _command(tuple(sys.argv)))[:_MOST_CHARACTERS]


def current_test() -> str | None:
    return os.environ.get(CURRENT_TEST, "").rpartition(" (")[0] or None


def as_file_name(maker: str) -> str:
    """`maker` without its folders and its punctuation."""
    return re.sub(r"[^\w.]+", "-", re.sub(r"(?<![^\s:\[])[^\s:\[]*/", "", maker)).strip("-")


@functools.lru_cache(maxsize=1)
def _command(words: tuple[str, ...]) -> str:
    script = words[0] if words else ""
    if script in ("", "-", "-c", "-m"):
        program = f"python {script}".strip()
    elif os.path.basename(script) == "__main__.py":
        program = os.path.basename(os.path.dirname(script))
    else:
        program = os.path.basename(script)
    file = _input_file(words[1:])
    return f"{program} {portable_path(file)}" if file else program


def _input_file(arguments: tuple[str, ...]) -> str | None:
    """The first file that follows no flag, or else the first IR that follows no flag for output.

    Any other file may be a flag's value, such as a private key.
    """
    pairs = zip(("", *arguments), arguments, strict=False)
    files = [(before, word) for before, word in pairs if os.path.isfile(word)]
    for before, word in files:
        if not before.startswith("-") or before == "--" or "=" in before:
            return word
    for before, word in files:
        if word.endswith((".mlir", ".xdsl")) and not re.match(_OUTPUT_FLAG, before):
            return word
    return None
