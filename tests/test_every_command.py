"""Every command, on text and on bytecode, with xDSL and with the real mlir-opt.

Each combination gives the right answer or, if it is not offered, a refusal that says what to do.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from repro import ReproError, read_reproducer
from repro.triage import bisect, extract, make, profile, reduce, replay, show, trace, triage
from support.mlir_cases import FINE, STUCK, reproducer
from support.tools import BIN

ADDS_ZERO = """\
func.func @same(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %x, %zero : i32
  return %sum : i32
}
"""
FOLDING = "cse,canonicalize,cse"
"""On either backend, the second step takes ADDS_ZERO from five ops to three."""
SELECTS = """\
func.func @pick(%c: i1, %a: i32, %b: i32) -> i32 {
  %r = arith.select %c, %a, %b : i32
  return %r : i32
}
"""
NEEDS_A_TOOL = "is MLIR bytecode.*--tool"


@dataclass(frozen=True)
class Bug:
    """A real failure: `step`, which runs the pass `name`, fails on the op `op` of `ir`."""

    ir: str
    op: str
    step: str
    name: str


OF_XDSL = Bug(SELECTS, "arith.select", "convert-arith-to-riscv", "convert-arith-to-riscv")
OF_MLIR = Bug(STUCK, "affine.for", "func.func(affine-loop-unroll)", "affine-loop-unroll")


@dataclass(frozen=True)
class Cell:
    """One form of file with one backend."""

    tool: Path | None
    bytecode_writer: Path | None

    @property
    def bug(self):
        return OF_MLIR if self.tool else OF_XDSL

    def in_this_form(self, text_file, name):
        path = Path(name + (".mlirbc" if self.bytecode_writer else ".mlir"))
        path.parent.mkdir(exist_ok=True)
        if self.bytecode_writer:
            command = [self.bytecode_writer, text_file, "--emit-bytecode", "-o", path]
            subprocess.run(command, check=True)
        else:
            shutil.copy(text_file, path)
        return path

    def failing(self, name="failing"):
        return self.in_this_form(reproducer(FINE + self.bug.ir, f"cse,{self.bug.step}"), name)

    def folding(self, name="folding", pipeline=FOLDING):
        return self.in_this_form(reproducer(ADDS_ZERO, pipeline), name)


@pytest.fixture
def cell(request, here):
    form, backend = request.param.split("-")
    return Cell(
        tool=request.getfixturevalue("mlir_opt") if backend == "tool" else None,
        bytecode_writer=request.getfixturevalue("mlir_opt") if form == "bytecode" else None,
    )


def cells(*names):
    return pytest.mark.parametrize("cell", names, indirect=True)


runnable = cells("text-xdsl", "text-tool", "bytecode-tool")
as_text = cells("text-xdsl", "text-tool")
as_bytecode = cells("bytecode-xdsl", "bytecode-tool")


@runnable
def test_replay(cell):
    failure = replay(cell.failing(), tool=cell.tool).observed
    assert (failure.pass_name, failure.step) == (cell.bug.name, 1)
    assert replay(cell.folding(), tool=cell.tool).verdict == "succeeds"


@runnable
@pytest.mark.slow
def test_reduce(cell):
    result = reduce(cell.failing(), "out.mlir", tool=cell.tool)
    assert str(result.pipeline) == f"builtin.module({cell.bug.step})"
    text = result.path.read_text()
    assert (cell.bug.op in text, "arith.negf" in text) == (True, False)
    assert replay("out.mlir", tool=cell.tool).verdict == "same"


@runnable
@pytest.mark.slow
def test_bisect(cell):
    result = bisect(cell.folding(), "out.mlir", check="grep -q arith.addi {}", tool=cell.tool)
    assert (result.step, result.pass_name) == (1, "canonicalize")
    assert str(read_reproducer("out.mlir").pipeline) == "builtin.module(canonicalize)"
    assert "arith.addi" in show("out.mlir", format="ir")
    assert replay("out.mlir", tool=cell.tool).verdict == "succeeds"


@runnable
def test_profile(cell):
    result = profile(cell.folding(), repeats=1, step=1, output="out.mlir", tool=cell.tool)
    counts = [(step.name, step.ops_before, step.ops_after) for step in result.steps]
    assert counts == [("cse", 5, 5), ("canonicalize", 5, 3), ("cse", 3, 3)]
    assert str(read_reproducer("out.mlir").pipeline) == "builtin.module(canonicalize)"


@runnable
def test_profile_against(cell):
    other = cell.folding("other", "canonicalize")
    path = cell.folding(pipeline="cse,canonicalize")
    result = profile(path, against=other, repeats=1, tool=cell.tool)
    assert [step.against_seconds is not None for step in result.steps] == [False, True]


@runnable
@pytest.mark.each_python
@pytest.mark.slow
def test_triage(cell):
    failing = cell.failing("cases/a"), cell.failing("cases/b")
    folding = cell.folding("cases/c")
    result = triage("cases", tool=cell.tool)
    assert (result.unreadable, result.succeeding) == ({}, (folding,))
    [group] = result.groups
    assert group.files == failing
    assert group.signature == replay(failing[0], tool=cell.tool).observed.signature


@cells("bytecode-tool")
@pytest.mark.slow
def test_triage_reduces_bytecode_to_text(cell):
    cell.failing("cases/a")
    [group] = triage("cases", reduce_to="reduced", tool=cell.tool).groups
    assert group.reduce_error is None
    assert replay(group.reduced, tool=cell.tool).verdict == "same"


@cells("bytecode-xdsl")
@pytest.mark.parametrize(
    "command",
    [
        pytest.param(replay, id="replay"),
        pytest.param(lambda path: reduce(path, "out.mlir"), id="reduce"),
        pytest.param(lambda path: bisect(path, "out.mlir", check="true"), id="bisect"),
        pytest.param(lambda path: profile(path, output="out.mlir"), id="profile"),
        pytest.param(
            lambda path: profile(reproducer(ADDS_ZERO, FOLDING), against=path), id="against"
        ),
    ],
)
def test_bytecode_without_a_tool_is_refused(command, cell):
    with pytest.raises(ReproError, match=NEEDS_A_TOOL):
        command(cell.failing())
    assert not Path("out.mlir").exists()


@cells("bytecode-xdsl")
def test_triage_without_a_tool_lists_bytecode_as_unreadable(cell):
    path = cell.failing("cases/a")
    result = triage("cases")
    assert (result.groups, result.succeeding, list(result.unreadable)) == ((), (), [path])
    assert "is MLIR bytecode" in result.unreadable[path]
    assert "--tool" in result.unreadable[path]


@as_text
def test_show(cell):
    path = cell.failing()
    assert json.loads(show(path, format="json"))["steps"] == ["cse", cell.bug.step]
    assert cell.bug.op in show(path, format="ir")
    assert cell.bug.step in show(path)


@as_text
def test_extract(cell):
    lines = ["building", *cell.failing().read_text().splitlines(), "done"]
    Path("build.log").write_text("".join(f"[worker 3] {line}\n" for line in lines))
    [path] = extract("build.log", "out.mlir")
    assert replay(path, tool=cell.tool).observed.pass_name == cell.bug.name


@cells("text-xdsl")
def test_trace(cell):
    steps = trace(cell.folding()).steps
    assert [(step.name, step.changed) for step in steps] == [
        ("cse", False),
        ("canonicalize", True),
        ("cse", False),
    ]
    assert "arith.addi" in [change.op for change in steps[1].changes]


@cells("text-tool")
def test_trace_refuses_the_passes_of_a_tool(cell):
    with pytest.raises(ReproError, match=r"(?s)no pass 'affine-loop-unroll'.*--tool"):
        trace(cell.failing())


@as_bytecode
@pytest.mark.parametrize(
    "command",
    [show, trace, lambda path: extract(path, "out.mlir")],
    ids=["show", "trace", "extract"],
)
def test_commands_that_take_no_tool_refuse_bytecode(command, cell):
    with pytest.raises(ReproError, match=NEEDS_A_TOOL):
        command(cell.failing())


@cells("text-tool", "bytecode-tool")
@pytest.mark.slow
def test_make(cell):
    Path("plain.mlir").write_text(FINE + cell.bug.ir)
    source = cell.in_this_form("plain.mlir", "in")
    flag = f"--pass-pipeline=builtin.module(cse,{cell.bug.step})"
    result = make([cell.tool, source, flag], "out.mlir")
    assert (result.failure.pass_name, result.failure.step) == (cell.bug.name, 1)
    assert cell.bug.op in result.path.read_text()
    assert replay("out.mlir", tool=cell.tool).verdict == "same"


@cells("text-xdsl")
def test_make_from_xdsl_opt(cell):
    Path("in.mlir").write_text(cell.bug.ir)
    result = make([BIN / "xdsl-opt", "in.mlir", "-p", f"cse,{cell.bug.step}"], "out.mlir")
    assert (result.failure.pass_name, result.failure.step) == (cell.bug.name, 1)
    assert replay("out.mlir").verdict == "same"
