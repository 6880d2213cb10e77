"""Describing a pass runs none of its code, and never raises."""

import itertools
import os
from dataclasses import dataclass, field

import pytest
from xdsl.passes import ModulePass

from repro import PassManager, read_reproducer
from repro.pipeline.describe import describe
from support.tools import capture, parse


class Base(ModulePass):
    def apply(self, ctx, op):
        raise ValueError("the bug")


def test_a_factory_is_called_only_to_build_the_pass_and_its_value_is_stored(here):
    numbers = itertools.count(10)

    @dataclass(frozen=True)
    class Numbered(Base):
        name = "numbered"
        number: int = field(default_factory=lambda: next(numbers))

    capture("numbered", "r.mlir")
    [step] = PassManager(read_reproducer("r.mlir").pipeline).pipeline.steps
    assert (step.pass_.number, next(numbers)) == (10, 11)


@pytest.mark.parametrize("factory", [list, dict[str, int], lambda: [1, 2], lambda: {"a": ()}])
def test_a_default_from_a_factory_with_no_effects_is_left_out(factory):
    @dataclass(frozen=True)
    class Plain(Base):
        name = "plain"
        option: object = field(default_factory=factory)
        state: object = field(default_factory=factory, init=False)

    step = describe(Plain())
    assert (str(step), step.exact, step.missing) == ("plain", {}, ())


def test_an_option_that_changes_as_it_is_read_is_named_as_missing():
    @dataclass
    class Entry:
        size: int

        def __getattribute__(self, name):
            cache[len(cache)] = 0  # As another thread might.
            return super().__getattribute__(name)

    @dataclass(frozen=True)
    class Cached(Base):
        name = "cached"
        cache: dict
        level: int = 0

    cache = {"first": Entry(1)}
    step = describe(Cached(cache, 2))
    assert str(step) == "cached{level=2}"
    assert step.missing == (
        "the option 'cache' of 'cached', which could not be read (RuntimeError)",
    )


def test_a_pass_that_cannot_be_described_still_runs_and_leaves_a_file(here):
    @dataclass(frozen=True)
    class Secretive(Base):
        name = "secretive"
        key: str = ""

        def __getattribute__(self, name):
            return 1 / 0 if name == "key" else super().__getattribute__(name)

    failure = capture(Secretive(), "r.mlir")
    assert str(failure.__cause__) == "the bug"
    assert "the options of 'secretive', which could not be read" in str(failure)
    assert read_reproducer("r.mlir").failure.message == "the bug"


def test_a_destination_that_cannot_be_named_spoils_neither_the_run_nor_the_others(here):
    class Unnamed(os.PathLike):
        def __fspath__(self):
            raise RuntimeError

    manager = PassManager("cse")
    for destination in (Unnamed(), "r.mlir"):
        manager.enable_reproducer(destination, always=True)
    manager.run(*parse())
    assert os.listdir() == ["r.mlir"]
