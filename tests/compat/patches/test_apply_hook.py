"""Capture and the walker's patches share one wrapper, and neither undoes the other's."""

import pytest

from repro.compat.patches.apply_hook import Patch
from support.tools import run

pytestmark = pytest.mark.each_xdsl

HOST = """
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from repro.compat.patches import apply_hook

def apply_a_new_pass():
    class Late(ModulePass):
        name = "late"
        def apply(self, ctx, op): ...
    assert not hasattr(Late.apply.__wrapped__, "__wrapped__")
    Late().apply(Context(), ModuleOp([]))

apply_hook.install(lambda applied, arguments: print("observed", applied.name))
apply_hook.follow_passes(lambda applied, _: print("followed", applied.name))
apply_a_new_pass()
apply_hook.uninstall()
apply_a_new_pass()
"""


def test_passes_are_still_followed_after_capture_ends():
    host = run("python", "-c", HOST)
    assert host.stderr == ""
    assert host.stdout.splitlines() == ["observed late", "followed late", "followed late"]


def test_a_patch_keeps_the_bases_own_hook_and_is_undone_wholly():
    defined = []

    class Base:
        def __init_subclass__(cls):
            defined.append(cls.__name__)

    class Mixin:
        def work(self):
            return 1

    class Early(Mixin, Base): ...

    before = dict(vars(Base)), dict(vars(Early))
    patch = Patch(lambda method: lambda self: method(self) + 10)
    patch.wrap_in_subclasses(Base, "work")

    class Late(Base):
        def work(self):
            return 2

    assert (Early().work(), Late().work(), defined) == (11, 12, ["Early", "Late"])
    patch.undo()
    assert (Early().work(), Late().work()) == (1, 2)
    assert (dict(vars(Base)), dict(vars(Early))) == before
