"""The command that we print loads the code that a replay needs, and no more."""

import re
import shlex

import pytest

from support.tools import BIN, run

pytestmark = pytest.mark.slow

FILES = {
    "kit/__init__.py": "from .ops import KIT\nfrom kit import plan",
    "kit/ops.py": """
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
@irdl_op_definition
class MarkOp(IRDLOperation):
    name = "kit.mark"
KIT = Dialect("kit", [MarkOp])
""",
    "kit/plan.py": """
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from kit.ops import KIT, MarkOp
TABLE = {}
def offer(name, make):
    TABLE[name] = make
class Plan(ModulePass):
    name = "plan"
    def apply(self, ctx, op):
        assert "kit" in ctx.registered_dialect_names
        for name in ("early", "late"):
            TABLE[name]()().apply(ctx, op)
def go():
    ctx = Context()
    ctx.load_dialect(KIT)
    Plan().apply(ctx, ModuleOp([MarkOp()]))
""",
    "early.py": """
from xdsl.passes import ModulePass
class Early(ModulePass):
    name = "early"
    def apply(self, ctx, op): ...
""",
    "hookup.py": "import early, kit\nkit.plan.offer('early', lambda: early.Early)",
}
SCRIPT = """
import ctypes
from xdsl.passes import ModulePass
import kit
class Late(ModulePass):
    name = "late"
    def apply(self, ctx, op):
        {fault}
if __name__ == "__main__":
    __import__("hookup")
    kit.plan.offer("late", lambda: Late)
    kit.plan.go()
"""


@pytest.mark.parametrize(
    ("fault", "flags"), [("raise KeyError(1)", []), ("ctypes.string_at(0)", ["--local"])]
)
def test_from_repro_run_to_a_case_of_the_inner_pass(fault, flags, here):
    (here / "kit").mkdir()
    for name, text in {**FILES, "job.py": SCRIPT.format(fault=fault)}.items():
        (here / name).write_text(text)
    said = run("repro", "run", *flags, "--", BIN / "python", "job.py").stderr
    assert "pass 'late' (within plan, step 1 of 1)" in said
    command = shlex.split(re.search(r"next: +(.*)", said)[1])
    loads = {word.removeprefix("--load=") for word in command if word.startswith("--load=")}
    assert loads == {"hookup.py", "job.py:classes"} or "string_at" in fault
    assert {"hookup.py", "job.py:classes"} <= loads
    reduced = run(*command)
    assert (reduced.returncode, reduced.stderr) == (0, "")
    assert 'pipeline: "builtin.module(late)"' in (here / "reduced.mlir").read_text()


@pytest.mark.parametrize(
    ("text", "needless"), [("import second", 1), ('"""Use it so:\nimport second\n"""', 0)]
)
def test_an_import_in_a_docstring_saves_no_load(text, needless, here):
    (here / "first.py").write_text(text)
    (here / "second.py").write_text("")
    script = (
        "import first, second; from repro.pipeline.project.needed_code import imported_by_others; "
        "print(len(imported_by_others((), ('first.py', 'second.py'))))"
    )
    assert run(BIN / "python", "-c", script).stdout == f"{needless}\n"
