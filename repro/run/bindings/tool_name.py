"""`python:PACKAGE`, the name by which `--tool` means a copy of the bindings and a Python."""

import importlib.util
import os
import re
import shutil
import sys

from repro.errors import ReproError

_NAME = re.compile(r"((?:.*/)?python[\d.]*t?):([A-Za-z_]\w*(?:\.\w+)*)")


def package_of(tool: str) -> str | None:
    """None if the name is that of an ordinary program."""
    found = _NAME.fullmatch(tool)
    return found and found[2]


def opt_command(tool: str) -> list[str]:
    """The words that start the tool. Plain `python` is our own Python, if that has the package."""
    python, _, package = tool.rpartition(":")
    # Finding a package at the top level imports nothing.
    if python == "python" and importlib.util.find_spec(package.partition(".")[0]):
        python = sys.executable
    if (found := shutil.which(python)) is None:
        raise ReproError(
            f"cannot run '{tool}': there is no program '{python}'. Name a Python that has these "
            f"bindings, as in --tool=VENV/bin/python:{package}"
        )
    return [os.path.abspath(found), os.path.join(os.path.dirname(__file__), "opt.py"), package]


def own_python(commands_python: str) -> str:
    """This Python in a tool's name: its path, unless `opt_command` would find it as `python`.

    `commands_python` is the Python that runs the `repro` command.
    """
    folders = [os.path.dirname(each or "") for each in (commands_python, shutil.which("python"))]
    own = os.path.normpath(sys.executable)
    return "python" if os.path.dirname(own) in folders else own
