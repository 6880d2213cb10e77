"""A project's own driver and context, and the parts of a run that are not passes."""

import os
import shlex
import subprocess
import sys

import pytest
from xdsl.xdsl_opt_main import xDSLOptMain

from repro import ReproError, capture_all, read_reproducer
from repro.cli import ReproducerMixin
from repro.pipeline.project.driver import EmitPass, import_source, load_driver
from repro.triage import profile, reduce, replay, show
from support.tools import BIN, FUNCTIONS, ROOT, in_process, parse, run

pytestmark = pytest.mark.each_xdsl

SUMS = ROOT / "examples/tally/sums.mlir"


@pytest.fixture(autouse=True)
def _with_the_example(here, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"))
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


def command_after(label, said):
    return shlex.split(said.rpartition(f"{label}:")[2].partition("\n")[0])


@pytest.mark.slow
def test_a_downstream_compiler_goes_from_repro_run_to_a_test_of_its_own(here):
    command = ["python", "-m", "tally.opt", SUMS, "-p", "cse,lower-tally,canonicalize"]
    said = run("repro", "run", "--", *command).stderr
    reduction = command_after("next", said)
    assert reduction[-1] == "--driver=tally.opt:TallyOpt"

    refused = run("repro", "replay", reduction[2])
    assert refused.returncode == 125
    assert run(*command_after("run", refused.stderr)).stdout.startswith("fails as recorded")
    assert "--driver=tally.opt:TallyOpt" in show(reduction[2], format="markdown")

    assert run(*reduction, "--as-test").returncode == 0
    test = (here / "reduced.mlir").read_text()
    assert test.startswith("// RUN: python -m tally.opt %s -p lower-tally\n")
    assert test.count("tally.scale") == 1
    line = test.partition("\n")[0].removeprefix("// RUN:").replace("%s", "reduced.mlir")
    assert b"negative shift" in subprocess.run(line, shell=True, capture_output=True).stderr


def test_a_context_comes_from_its_function(here, caplog):
    from xdsl.parser import Parser

    from tally.context import small_machine
    from tally.lowering import LowerTally

    ctx = small_machine()
    with capture_all("crash.mlir"), pytest.raises(ValueError, match="negative shift"):
        LowerTally().apply(ctx, Parser(ctx, SUMS.read_text()).parse_module())
    assert replay("crash.mlir").verdict == "different"
    assert "--driver=tally.context:small_machine" in caplog.text
    driver = "tally.context:small_machine"
    assert profile("crash.mlir", driver=driver, repeats=1).failure.type == "ValueError"
    assert "negative shift" in run(*command_after("replay", show("crash.mlir"))).stderr


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        ("tally.opt", "MODULE:NAME"),
        ("tally.opt:Absent", "no attribute 'Absent'"),
        ("tally.lowering:LowerTally", "gave a LowerTally"),
        ("c.mlir:classes:Opt", "not a Python file"),
        ("absent:Opt", "cannot load 'absent'"),
    ],
)
def test_a_bad_driver_is_named(driver, cause, record):
    with pytest.raises(ReproError, match=cause):
        replay(record("cse"), driver=driver)


def test_a_pass_with_no_file_is_not_said_to_load(here):
    code = (
        "import repro, xdsl.passes, xdsl.context, xdsl.dialects.builtin as builtin\n"
        "class Cell(xdsl.passes.ModulePass):\n"
        "    name = 'cell'\n"
        "    def apply(self, ctx, op): 1 / 0\n"
        "manager = repro.PassManager(Cell()); manager.enable_reproducer('c.mlir')\n"
        "try: manager.run(xdsl.context.Context(), builtin.ModuleOp([]))\n"
        "except repro.PipelineFailure as failure: print(failure)\n"
        "import repro.triage; print(repro.triage.replay('c.mlir').verdict)"
    )
    said = run("python", "-c", code).stdout
    assert "repro.triage.replay('c.mlir')" in said
    assert said.endswith("same\n")
    with pytest.raises(ReproError, match="copy it to a file") as raised:
        replay("c.mlir")
    assert "__main__" not in said + str(raised.value) + show("c.mlir").rpartition("replay:")[2]


@pytest.mark.parametrize(("flags", "steps"), [([], 2), (["--local-reproducer"], 1)])
def test_a_failure_in_the_target_is_part_of_the_run(flags, steps, here):
    (here / "in.mlir").write_text(FUNCTIONS)
    arguments = ["in.mlir", "-p", "cse", "-t", "riscv-asm", "--crash-reproducer=c.mlir", *flags]
    status, _, said = in_process(ReproducerMixin, *arguments)
    assert status == 1
    assert "the target 'riscv-asm' failed" in said
    assert len(read_reproducer("c.mlir").pipeline) == steps
    assert (here / "c.mlir").read_text().count('"arith.addi"') == steps
    assert replay("c.mlir").verdict == "same"


@pytest.mark.slow
def test_capture_all_has_the_target_too(here):
    (here / "in.mlir").write_text(FUNCTIONS)
    with capture_all("c.mlir"), pytest.raises(AssertionError):
        in_process(xDSLOptMain, "in.mlir", "-p", "cse", "-t", "riscv-asm")
    assert "the target 'riscv-asm' failed" in show("c.mlir")
    assert replay("c.mlir").verdict == "same"
    reduce("c.mlir", "test.mlir", as_test=True)
    assert (here / "test.mlir").read_text().startswith("// RUN: xdsl-opt %s -t riscv-asm\n")


def test_a_drivers_required_flags_are_not_asked_for(here):
    (here / "chip_opt.py").write_text(
        "from xdsl.xdsl_opt_main import xDSLOptMain\n"
        "class ChipOpt(xDSLOptMain):\n"
        "    def register_all_arguments(self, parser):\n"
        "        super().register_all_arguments(parser)\n"
        "        parser.add_argument('--chip', required=True)\n"
    )
    driver = load_driver("chip_opt.py:ChipOpt")
    assert (driver.opt_main.args.chip, driver.requires_flags) == (None, True)


def test_the_replay_command_keeps_the_projects_own_flags(here):
    class ChipOpt(ReproducerMixin):
        def register_all_arguments(self, parser):
            super().register_all_arguments(parser)
            parser.add_argument("--chip", required=True)
            parser.add_argument("--fast", action="store_true")
            parser.add_argument("--cores", nargs="+")

    (here / "in.mlir").write_text(FUNCTIONS)
    own = ["--chip=a", "--cores", "1", "2", "--fast"]
    others = ["in.mlir", "-p", "test-pass-failure", "--crash-reproducer=c.mlir"]
    command = command_after("replay", in_process(ChipOpt, *own, *others)[2])
    assert command[-7:] == [*own, "--run-reproducer", "c.mlir"]


def test_a_projects_target_replays_with_its_tool_and_is_asked_for_without(here):
    (here / "broken_opt.py").write_text(
        "from repro.cli import ReproducerMixin\n"
        "class BrokenOpt(ReproducerMixin):\n"
        "    def register_all_targets(self):\n"
        "        super().register_all_targets()\n"
        "        self.available_targets['mine'] = lambda *_: 1 / 0\n"
    )
    (here / "in.mlir").write_text(FUNCTIONS)
    tool = import_source("broken_opt.py").BrokenOpt
    in_process(tool, "in.mlir", "-t", "mine", "--crash-reproducer=c.mlir")
    assert "ZeroDivisionError" in in_process(tool, "--run-reproducer", "c.mlir")[2]
    driven = ["in.mlir", "--driver=broken_opt.py:BrokenOpt", "-t", "mine"]
    assert "ZeroDivisionError" in in_process(ReproducerMixin, *driven)[2]
    with pytest.raises(ReproError, match=r"target 'mine': add --driver=broken_opt\.py:BrokenOpt"):
        replay("c.mlir")


@pytest.mark.slow
def test_a_reduced_failure_in_the_target_has_the_flag_in_its_run_line(here):
    (here / "in.mlir").write_text(FUNCTIONS)
    in_process(ReproducerMixin, "in.mlir", "-p", "cse", "-t", "riscv-asm", "--crash-reproducer=c")
    reduce("c", "test.mlir", as_test=True)
    assert (here / "test.mlir").read_text().startswith("// RUN: xdsl-opt %s -t riscv-asm\n")


def test_a_stored_target_with_options_needs_trust(here):

    from repro import make_reproducer

    make_reproducer(EmitPass("mine{out=x}"), parse()[1], "c.mlir")
    with pytest.raises(ReproError, match="--trust"):
        replay("c.mlir")


def test_attributes_stay_unchecked_if_they_were(here):
    (here / "in.mlir").write_text('"test.op"() {a = 300 : i8} : () -> ()')
    if run("xdsl-opt", "in.mlir", "--disable-verify").returncode:
        pytest.skip(f"this {xDSLOptMain.__name__} always checks attributes")
    flags = ["--disable-verify", "-p", "test-pass-crash{on=test.op}", "--crash-reproducer=c.mlir"]
    run("repro-opt", "in.mlir", *flags)
    assert replay("c.mlir").verdict == "same"
    assert "asked to crash" in in_process(ReproducerMixin, "--run-reproducer", "c.mlir")[2]
    with pytest.raises(Exception, match="300"):
        parse((here / "in.mlir").read_text())


def test_replay_keeps_status_1_for_a_pipeline_that_ran(here, record):
    (here / "broken.py").write_text("raise SystemExit(1)")
    for flags in (["--no-such-flag"], ["--driver=broken:Opt"]):
        assert run(sys.executable, "-m", "repro", "replay", record("cse"), *flags).returncode == 125
