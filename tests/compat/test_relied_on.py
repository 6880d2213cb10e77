"""A future release, made by renaming one of the names that we rely on throughout a copy of xDSL."""

import re
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
import xdsl

from repro.compat.relied_on import what_is_missing
from repro.triage import replay
from support.tools import ROOT, run

HOST = """
import sys
from repro import PassManager, PipelineFailure
from repro.compat.contexts import new_context
from xdsl.parser import Parser
for path in "first.mlir", "second.mlir":
    manager = PassManager("cse,convert-arith-to-riscv")
    manager.enable_reproducer(path, local=True)
    ctx = new_context()
    try:
        manager.run(ctx, Parser(ctx, open(sys.argv[1]).read()).parse_module())
    except PipelineFailure as failure:
        print(failure)
"""
INPUT = ROOT / "examples/select.mlir"


def future_without(name, folder):
    """The environment of a process that imports the copy. Untouched files keep their bytecode."""
    shutil.copytree(Path(xdsl.__file__).parent, folder / "future/xdsl")
    for path in (folder / "future").rglob("*.py"):
        if name in (text := path.read_text()):
            path.write_text(re.sub(rf"\b{name}\b", f"{name}_renamed", text))
    return {"PYTHONPATH": str(folder / "future"), "PYTHONDONTWRITEBYTECODE": ""}


@pytest.mark.each_xdsl
def test_this_release_has_them_all():
    assert what_is_missing() is None


@pytest.mark.slow
def test_a_renamed_field_is_named_once_and_still_leaves_a_file(here):
    host = run("python", "-c", HOST, INPUT, env=future_without("_next_op", here))
    assert host.stderr.count("\n") == 1
    assert f"xDSL {version('xdsl')} has no Operation._next_op" in host.stderr
    assert host.stdout.count("perhaps inexact") == 2
    assert "perhaps inexact" in (here / "second.mlir").read_text()
    assert replay("second.mlir").verdict == "same"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["_resume_from", "KIND_BY_PUNCTUATION_SPELLING"])
def test_the_commands_work_with_a_renamed_part_of_the_parser(name, here):
    env = future_without(name, here)
    flags = ["-p", "cse,convert-arith-to-riscv", "--crash-reproducer=r.mlir"]
    assert run("repro-opt", INPUT, *flags, env=env).stderr.count("xdsl-repro relies on") == 1
    reduced = run("repro", "reduce", "r.mlir", "-o", "small.mlir", env=env)
    assert (reduced.returncode, reduced.stderr.count("xdsl-repro relies on")) == (0, 1)
    assert replay("small.mlir").verdict == "same"
    assert (here / "small.mlir").read_text().partition("{-#")[0].count("arith.") == 1


@pytest.mark.slow
def test_a_renamed_way_to_a_name_counts_as_missing(here):
    code = "from repro.compat.relied_on import what_is_missing; print(what_is_missing())"
    said = run("python", "-c", code, env=future_without("get_interface", here)).stdout
    assert "has no OpAsmDialectInterface._blob_storage" in said
