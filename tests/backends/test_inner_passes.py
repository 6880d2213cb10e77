"""Passes that run other passes: the inner one is named, loaded, reduced, bisected and timed."""

import ctypes
import time
from dataclasses import dataclass

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass, PassPipeline
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from repro import PassManager, PipelineFailure, ReproError, make_reproducer, read_reproducer
from repro.backends.case import Case, Setup
from repro.backends.inner_passes import InnerPassLog, inner_passes_of
from repro.triage import bisect, profile, reduce, replay, show, triage
from support.tools import parse

pytestmark = pytest.mark.each_xdsl

IR = """
func.func @f(%x: i32, %y: i32) -> i32 {
  %dead = arith.addi %x, %y : i32
  %d = arith.subi %x, %y : i32
  func.return %d : i32
}
"""
NESTED = f"builtin.module @inner {{ {IR} }}\nfunc.func private @beside()"
PRIMED = []


def subtractions(op):
    return [each for each in op.walk() if isinstance(each, arith.SubiOp)]


@dataclass(frozen=True)
class Leaf(ModulePass):
    name = "leaf"

    how: str = "nothing"
    log_file: str = ""

    def apply(self, ctx, op):
        for sub in subtractions(op):
            if self.how == "raise" or (self.how == "raise-if-primed" and PRIMED):
                raise IndexError("no room")
            if self.how == "raise-either":
                raise IndexError("no room\nin the hall" if PRIMED else "no room")
            if self.how == "segfault":
                ctypes.string_at(0)
            if self.how in ("hang", "slow"):
                time.sleep(100 if self.how == "hang" else 0.05)
            if self.how == "swap":
                sub.operands = sub.operands[::-1]
            if self.how == "invalid":
                sub.operands = sub.operands[:1]


@dataclass(frozen=True)
class Middle(ModulePass):
    name = "middle"

    plan: tuple[str, ...]
    log_file: str = ""

    def apply(self, ctx, op):
        leaves = (Leaf(how, self.log_file) for how in self.plan)
        PassPipeline((DeadCodeElimination(), *leaves)).apply(ctx, op)


@dataclass(frozen=True)
class Wrapper(ModulePass):
    name = "wrapper"

    plan: tuple[str, ...]
    way: str = "plain"

    def apply(self, ctx, op):
        middle = Middle(self.plan, "a.log" if self.way == "logs" else "")
        if self.way == "nested":
            op = next(each for each in op.ops if isinstance(each, ModuleOp))
        if self.way == "copy":
            op = op.clone()
        if self.way == "spoils":
            op.attributes["sym_name"] = op.properties["sym_name"] = StringAttr("m")
            next(iter(op.ops)).properties.pop("function_type")
            middle = Leaf(self.plan[0])
        PRIMED.append(True)
        try:
            middle.apply(ctx, op)
        except IndexError as error:
            if self.way == "rewords":
                raise RuntimeError("a pass of the plan failed") from error
            raise
        finally:
            PRIMED.clear()


@dataclass(frozen=True)
class Subclass(Leaf):
    name = "subclass"

    def apply(self, ctx, op):
        super().apply(ctx, op)


@dataclass(frozen=True)
class Tries(ModulePass):
    """Bears the errors of a first pass."""

    name = "tries"

    then: str

    def apply(self, ctx, op):
        try:
            Leaf("raise").apply(ctx, op)
        except IndexError as error:
            first = error
        if self.then == "itself":
            raise IndexError("no room")
        try:
            Subclass("raise").apply(ctx, op)
        except IndexError as error:
            raise error from first


@dataclass(frozen=True)
class Parent(ModulePass):
    name = "parent"

    def apply(self, ctx, op):
        ctypes.string_at(0)


class Heir(Parent):
    name = "heir"


class CallsHeir(ModulePass):
    name = "calls-heir"

    def apply(self, ctx, op):
        Heir().apply(ctx, op)


class CallsBase(Leaf):
    name = "calls-base"

    def apply(self, ctx, op):
        Leaf.apply(self, ctx, op)


def swapped(ctx, module):
    return all(sub.lhs.index == 0 for sub in subtractions(module))


def test_the_message_show_and_triage_name_the_innermost_pass(record, here):
    passes = [CanonicalizePass(), Wrapper(("nothing", "raise"))]
    words = "pass 'leaf' (within wrapper > middle, step 2 of 2) failed"
    with pytest.raises(PipelineFailure) as raised:
        PassManager(passes).run(*parse(IR))
    assert str(raised.value).startswith(words)
    assert raised.value.failure.signature.startswith("wrapper:exception:IndexError")
    assert words in show(record(passes, IR))
    assert "wrapper > middle > leaf" in str(triage(here))


@dataclass(frozen=True)
class Manages(ModulePass):
    name = "manages"

    how: str

    def apply(self, ctx, op):
        PassManager([Middle((self.how,))]).run(ctx, op)


@pytest.mark.parametrize(("how", "way"), [("raise", ("middle", "leaf")), ("invalid", ("middle",))])
def test_the_way_leads_through_a_pass_manager(how, way, record):
    assert read_reproducer(record([Manages(how)], IR)).failure.inner_passes == way


def test_a_call_of_super_is_no_inner_pass(record):
    assert read_reproducer(record([Subclass("raise")], IR)).failure.inner_passes == ()
    assert profile(record([Subclass()], IR), repeats=1).inner_passes == ()


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("segfault", "pass 'leaf' (within wrapper > middle, step 1 of 1) crashed"),
        ("hang", "pass 'wrapper' (step 1 of 1) timed out while running middle > leaf"),
    ],
)
def test_a_death_is_named_from_its_stack(how, words, here):
    make_reproducer([Wrapper((how,))], parse(IR)[1], path := here / "r.mlir")
    assert words in str(replay(path, timeout=0.5))
    if how == "segfault":
        assert str(reduce(path, "out.mlir").pipeline) == "builtin.module(leaf{how=segfault})"


@pytest.mark.parametrize(
    ("how", "way"),
    [("raise", way) for way in ("nested", "copy", "rewords", "spoils")] + [("invalid", "plain")],
)
def test_reduce_ends_with_the_inner_pass_alone(how, way, record, caplog):
    plan = (how,) if way == "spoils" else ("swap", how)
    path = record([CanonicalizePass(), Wrapper(plan, way)], NESTED if way == "nested" else IR)
    result = reduce(path, "out.mlir")
    assert (str(result.pipeline), result.steps_before) == (f"builtin.module(leaf{{how={how}}})", 2)
    assert replay("out.mlir").verdict == "same"
    assert "pass: 'leaf', from wrapper" in " ".join(str(result).split())
    assert "cannot take" not in caplog.text
    assert ("in the step: RuntimeError" in caplog.text) == (way == "rewords")


@pytest.mark.slow
def test_reduce_takes_out_the_pass_that_changes_a_result(here):
    manager = PassManager([Wrapper(("nothing", "swap"))], verify_results=True)
    manager.enable_reproducer("r.mlir")
    with pytest.raises(PipelineFailure):
        manager.run(*parse(IR))
    assert str(reduce("r.mlir", "out.mlir").pipeline) == "builtin.module(leaf{how=swap})"


def test_an_error_that_was_caught_is_not_taken_for_the_failure(here, caplog):
    make_reproducer([Tries("itself")], parse(IR)[1], path := "r.mlir")
    assert reduce(path, "out.mlir").pipeline.steps[0].name == "tries"
    assert "leaf" not in caplog.text


def test_the_pass_that_was_tried_after_another_is_the_one_that_failed(record):
    path = record([Tries("another")], IR)
    assert read_reproducer(path).failure.inner_passes == ("subclass",)
    assert reduce(path, "out.mlir").pipeline.steps[0].name == "subclass"


@pytest.mark.parametrize("pass_", [CallsHeir(), CallsBase("segfault")])
def test_a_crash_is_not_put_down_to_a_base_class(pass_, here):
    make_reproducer([pass_], parse(IR)[1], "r.mlir")
    failure = replay("r.mlir").observed
    assert (failure.kind, failure.inner_passes) == ("signal", ())


@pytest.mark.parametrize(
    ("how", "ending"), [("raise-if-primed", "succeeds"), ("raise-either", "fails with IndexError")]
)
def test_reduce_stays_outside_a_pass_that_does_not_fail_alike_alone(how, ending, record, caplog):
    result = reduce(record([Wrapper((how,))], IR), "out.mlir")
    assert result.pipeline.steps[0].name == "wrapper"
    assert f"cannot take the pass 'leaf' out of wrapper > middle: alone it {ending}" in caplog.text


@pytest.mark.parametrize("trust", [False, True])
def test_an_inner_pass_needs_trust_like_any_other(trust, record, caplog):
    result = reduce(record([Wrapper(("raise",), "logs")], IR), "out.mlir", trust=trust)
    assert result.pipeline.steps[0].name == ("leaf" if trust else "wrapper")
    assert ("would open 'a.log'" in caplog.text) == (not trust)


@pytest.mark.parametrize("check", [swapped, None])
@pytest.mark.parametrize("plan", [("swap",), ("swap", "swap"), ("swap", "raise")])
def test_bisect_looks_between_inner_passes(plan, check, record, caplog):
    path = record([DeadCodeElimination(), Wrapper(("nothing", *plan))], IR)
    found = bisect(path, "out.mlir", check=check)
    assert (found.step, found.pass_name, found.inner_passes) == (1, "wrapper", ("middle", "leaf"))
    assert str(read_reproducer("out.mlir").pipeline) == "builtin.module(leaf{how=swap})"
    assert ("good again by the end of step 2" in caplog.text) == (plan == ("swap", "swap"))


def test_bisect_keeps_the_ir_around_a_nested_module(record):
    bisect(record([Wrapper(("swap",), "nested")], NESTED), "out.mlir", check=swapped)
    pipeline = read_reproducer("out.mlir").pipeline
    assert str(pipeline) == "builtin.module(builtin.module(leaf{how=swap}))"


def test_bisect_blames_no_pass_on_a_copy_that_is_thrown_away(record):
    with pytest.raises(ReproError, match="there is nothing to find"):
        bisect(record([Wrapper(("swap",), "copy")], IR), "out.mlir", check=swapped)


def test_profile_times_the_inner_passes(record):
    rows = profile(record([Wrapper(("slow", "slow"))], IR), repeats=1).inner_passes
    assert [(row.way, row.calls) for row in rows] == [
        (("middle",), 1),
        (("middle", "dce"), 1),
        (("middle", "leaf"), 2),
    ]
    assert rows[0].seconds >= rows[2].seconds >= 0.1


@dataclass(frozen=True)
class WithTable(ModulePass):
    name = "with-table"

    table: object = None
    needs_it: bool = False

    def apply(self, ctx, op):
        if self.table or not self.needs_it:
            raise KeyError("no entry")


@pytest.mark.parametrize("needs_it", [False, True])
def test_a_missing_option_is_mentioned_only_if_the_failure_is_gone(needs_it, record, caplog):
    path = record([WithTable(lambda: None, needs_it)], IR)
    for command in (replay, lambda path: reduce(path, "out.mlir")):
        caplog.clear()
        try:
            command(path)
        except ReproError:
            assert needs_it
        assert ("lacks the option 'table'" in caplog.text) == needs_it


class CallsOnFunction(ModulePass):
    name = "calls-on-function"

    def apply(self, ctx, op):
        Middle(("raise",)).apply(ctx, op.body.block.first_op)


def test_a_pass_that_is_given_no_module_is_timed_but_not_taken_out(record, caplog):
    path = record([CallsOnFunction()], IR)
    ways = [row.way for row in profile(path, repeats=1).inner_passes]
    assert ways == [("middle",), ("middle", "dce"), ("middle", "leaf")]
    assert reduce(path, "out.mlir").pipeline.steps[0].name == "calls-on-function"
    assert "cannot take the pass 'leaf' out" in caplog.text


def test_timing_inner_passes_leaves_the_walker_as_it_is(record):
    case = Case.open(record([Wrapper(("nothing",))], IR), Setup(), None)

    def is_patched():
        list(case.stages(case.load_here(), [InnerPassLog(case.pipeline, "none")]))
        return not PatternRewriteWalker.rewrite_region.__module__.startswith("xdsl.")

    followed = case.attempt(is_patched)
    assert (followed.value, len(inner_passes_of(followed))) == (False, 3)


class AppliesItself(ModulePass):
    name = "applies-itself"

    def apply(self, ctx, op, again=False):
        if again:
            return Leaf("raise").apply(ctx, op)
        return PatternRewriteWalker(Reapply(lambda: self.apply(ctx, op, True))).rewrite_module(op)


@dataclass
class Reapply(RewritePattern):
    apply: object

    def match_and_rewrite(self, op, rewriter):
        self.apply()


def test_a_pass_that_its_own_pattern_applies_is_still_one_pass(record):
    said = str(reduce(record([AppliesItself()], IR), "out.mlir"))
    assert "'leaf', from applies-itself, step 1" in said
