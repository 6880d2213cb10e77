"""A project's own driver with the mixin, and its `Universe` through `--load`."""

import argparse
import sys

import pytest
from xdsl.context import Context
from xdsl.universe import Universe
from xdsl.xdsl_opt_main import xDSLOptMain

from repro import read_reproducer
from repro.cli import ReproducerMixin
from support.tools import FUNCTIONS, in_process

pytestmark = pytest.mark.each_xdsl


class OwnInit(xDSLOptMain):
    def __init__(self, args):
        self.available_frontends, self.available_passes, self.available_targets = {}, {}, {}
        self.ctx = Context()
        for kind in ("dialects", "frontends", "passes", "targets"):
            getattr(self, f"register_all_{kind}")()
        self.register_all_arguments(parser := argparse.ArgumentParser())
        self.args = parser.parse_args(args)
        self.setup_pipeline()


class InitAboveTheMixin(ReproducerMixin):
    __init__ = OwnInit.__init__


class InitBelowTheMixin(ReproducerMixin, OwnInit):
    pass


@pytest.fixture(autouse=True)
def _input(here, monkeypatch):
    (here / "in.mlir").write_text(FUNCTIONS)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("tool", [InitAboveTheMixin, InitBelowTheMixin])
def test_the_mixin_on_a_driver_with_its_own_init(tool):
    assert in_process(tool, "in.mlir", "-pcse") == in_process(OwnInit, "in.mlir", "-pcse")
    assert in_process(tool, "in.mlir", "-ptest-pass-failure", "--crash-reproducer=r.mlir")[0] == 1
    assert read_reproducer("r.mlir").failure.pass_name == "test-pass-failure"
    status, _, error = in_process(tool, "in.mlir", "-pcsee")
    assert (status, error.count("did you mean 'cse'")) == (1, 1)
    assert in_process(tool, "in.mlir", "-pcanonicalize{top-down=true}")[2].count("warning") == 1


def load(here, source, *args):
    (here / "project.py").write_text(f"from xdsl.universe import Universe\n{source}")
    return in_process(ReproducerMixin, "--load=project.py", *args)


def test_a_universe_may_hold_xdsls_passes_too(here):
    source = """
from xdsl.transforms import get_all_passes
def mine():
    from repro_passes.fail import FailPass
    return FailPass
U = Universe(all_passes={**get_all_passes(), "mine": mine})
"""
    assert "(step 2 of 2) failed" in load(here, source, "in.mlir", "-pcse,mine")[2]


def test_a_dialect_that_cannot_be_imported_matters_only_when_used(here):
    source = 'U = Universe(all_dialects={"optional": lambda: __import__("not_installed")})'
    assert load(here, source, "in.mlir")[0] == 0
    (here / "in.mlir").write_text('"optional.op"() : () -> ()')
    assert "No module named 'not_installed'" in load(here, source, "in.mlir")[2]


@pytest.mark.skipif(not hasattr(Universe(), "all_targets"), reason="this xDSL has no such targets")
def test_a_universes_targets(here):
    source = """
from xdsl.utils.target import Target
class Mine(Target):
    name = "mine"
    def emit(self, ctx, module, output):
        output.write("emitted")
U = Universe(all_targets={"mine": lambda: Mine})
"""
    assert load(here, source, "in.mlir", "-t", "mine")[:2] == (0, "emitted")
    status, _, error = load(here, source, "in.mlir", "-t", "yours")
    assert status == 1
    assert "unknown target 'yours' (choose from " in error


@pytest.mark.skipif(not hasattr(Universe(), "all_frontends"), reason="this xDSL has no frontends")
@pytest.mark.parametrize("args", [["in.mine"], ["in.mlir", "-f", "mine"]])
def test_a_universes_frontends(args, here):
    source = """
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.frontend import Frontend
class Mine(Frontend):
    name = "mine"
    def parse(self, ctx, input, input_name):
        return ModuleOp([])
U = Universe(all_frontends={"mine": lambda: Mine})
"""
    (here / "in.mine").write_bytes(b"\xff")
    assert load(here, source, *args)[:2] == (0, "builtin.module {\n}\n\n")
