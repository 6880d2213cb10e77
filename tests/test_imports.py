"""What a short process imports. Most of its cost is there, and a suite starts thousands."""

import subprocess
import sys

import pytest

from repro import read_reproducer
from support.tools import BIN, ROOT

pytestmark = [pytest.mark.each_python, pytest.mark.usefixtures("here")]

OF_A_SUCCESSFUL_RUN = """
: _version display errors limits
artifacts: bookkeeping dumper transaction_folder
cli.run: inside member spool
cli:
compat.patches: apply_hook
compat: contexts dense driver links parsers passes relied_on snapshot
ir.text: attribute_writer model parts plain references writer
ir:
pipeline.project: running
pipeline: describe model options
reproducer.failure: model
reproducer: assembly group model trailer writing
run.bindings: hook
run.capture: capture capture_all destinations
run: events record recording
system: descriptors fields files guard literals long_text made_by origins
"""
"""Add to this only what every run needs. What a failure needs goes through `import_late`."""

SLOW_TO_IMPORT = {"logging", "hashlib", "subprocess", "pickle", "difflib", "pkgutil", "tomllib"}
SLOW_TO_IMPORT |= {"signal", "traceback"}

OPT = f"""
import sys
from xdsl.xdsl_opt_main import xDSLOptMain
xDSLOptMain(args=[{str(ROOT / "examples/select.mlir")!r}, "-p", "cse,dce", "-o", "out"]).run()
print(*sys.modules)
"""

FAILING = """
import inspect, os, sys
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

class Unruly(ModulePass):
    name = "unruly"
    def apply(self, ctx, op):
        exec(sys.argv[1])
        raise KeyError("lost")

def host(depth):
    return host(depth - 1) if depth else Unruly().apply(Context(), ModuleOp([]))

host(200)
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_successful_run_imports_only_what_is_listed():
    program = (sys.executable, "-c", OPT)
    bare = set(output(*program).stdout.split())
    added = set(output(BIN / "repro", "run", "--", *program).stdout.split()) - bare
    ours = {name.removeprefix("repro.") for name in added if name.startswith("repro.")}
    listed = {
        f"{package}.{module}".strip(".")
        for line in OF_A_SUCCESSFUL_RUN.strip().splitlines()
        for package, modules in [line.split(":")]
        for module in ("", *modules.split())
    }
    assert ours == listed - {""}
    assert not added & SLOW_TO_IMPORT


@pytest.mark.parametrize(
    "deed",
    [
        "sys.path.clear()",
        "sys.path.insert(0, 'shadows')",
        "os.chdir('shadows')",
        "sys.setrecursionlimit(len(inspect.stack()) + 30)",
    ],
)
def test_what_a_failure_needs_loads_whatever_the_pass_did(deed, here):
    (here / "shadows").mkdir()
    for name in SLOW_TO_IMPORT:
        (here / "shadows" / f"{name}.py").write_text("raise ImportError('not the real one')")
    output(BIN / "repro", "run", "--", sys.executable, "-c", FAILING, deed)
    [path] = here.glob("repros/*/*.mlir")
    failure = read_reproducer(path).failure
    # Without the diagnosis, the signature would end at the error's class.
    assert failure.signature.startswith("unruly:exception:KeyError:")
    assert "apply" in failure.traceback


@pytest.mark.parametrize(
    ("deed", "write_ahead"), [("sys.meta_path.clear()", True), ("sys.path.clear()", False)]
)
def test_a_failure_is_kept_when_little_can_be_imported_or_looked_up(deed, write_ahead, here):
    host = f"""
from xdsl.passes import PassPipeline
import repro

class Quiet(Unruly):
    def apply(self, ctx, op):
        exec(sys.argv[1])

def callback(previous, module, following):
    assert previous is None

repro.capture_all("r.mlir", write_ahead={write_ahead})
PassPipeline((Quiet(), Quiet()), callback).apply(Context(), ModuleOp([]))
"""
    output(sys.executable, "-c", FAILING.replace("host(200)", host), deed)
    assert read_reproducer("r.mlir").failure.type == "AssertionError"


def test_children_are_still_reached_after_a_failure_has_imported_subprocess():
    # The child gets an empty environment, as lit's tests do.
    child = f"[sys.executable, '-c', {FAILING!r}, 'pass'], env={{}}"
    then = f"finally:\n    import subprocess; subprocess.run({child})"
    parent = FAILING.replace("host(200)", f"try:\n    host(200)\n{then}")
    result = output(BIN / "repro", "run", "--always", "--", sys.executable, "-c", parent, "pass")
    assert "2 reproducers" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["show", "@"], "signature"),
        (["show", "--json", "@"], "signature"),
        (["show", "--markdown", "@"], "### To reproduce"),
        (["extract", "@", "-o", "-"], "mlir_reproducer"),
        (["run", "--summary", "-", "--", "true"], "0 reproducers"),
        (["run", "--summary", "-", "--", sys.executable, "-c", FAILING, "pass"], "#### Bug 1"),
    ],
)
def test_commands_that_only_read_files_import_no_xdsl(arguments, says):
    sample = min((ROOT / "tests/reproducer/failure/golden").rglob("*.mlir"))
    code = "import sys; sys.modules['xdsl'] = None; from repro.cli.main import main; main()"
    result = output(sys.executable, "-c", code, *(sample if a == "@" else a for a in arguments))
    assert says in result.stdout, result.stderr


def test_a_submodule_does_not_hide_the_function_of_its_name():
    code = """
import inspect, pkgutil, repro.triage as package
for module in pkgutil.walk_packages(package.__path__, "repro.triage."):
    __import__(module.name)
print(sum(inspect.isfunction(getattr(package, name)) for name in package.__all__))
"""
    assert output(sys.executable, "-c", code).stdout == "9\n"
