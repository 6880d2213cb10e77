import os
from functools import partial

import pytest
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.pattern_rewriter import RewritePattern

from repro import ReproError
from repro.reduce.reductions.steps import drop_steps
from repro.triage import reduce
from support.tools import wait_until

OP = '"test.op"() {word = "b"} : () -> ()'
CRASH = "test-pass-crash{on=test.op}"


def grow(op):
    op.parent.add_op(op.clone())


def lengthen(op):
    op.attributes["word"] = StringAttr("a" + op.attributes["word"].data)


def rotate(op):
    op.attributes["word"] = StringAttr({"a": "b", "b": "c", "c": "a"}[op.attributes["word"].data])


def do_nothing(op):
    pass


@pytest.fixture
def reduce_by(record, monkeypatch):
    """Reduce with `reduction` in place of those that shrink IR."""

    def reduce_by(reduction, text=OP, **options):
        schedule = [("dropping steps", drop_steps), ("testing", reduction)]
        monkeypatch.setattr("repro.reduce.reducer.all_reductions", lambda _: schedule)
        return reduce(record(CRASH, text), "out.mlir", max_time=60, **options)

    return reduce_by


def test_the_search_ends_though_reductions_grow_cycle_or_do_nothing(reduce_by):
    def insist(problem):
        op = problem.module.body.block.first_op
        for edit in (grow, lengthen, rotate, do_nothing):
            while problem.try_edits([lambda edit=edit: edit(op)]) is not None:
                pass
        steps = problem.pipeline.steps
        while (
            problem.try_pipelines(problem.pipeline.with_steps(*steps * n) for n in (2, 1))
            is not None
        ):
            pass

    result = reduce_by(insist, OP.replace('"b"', '"c"'))
    assert (result.stopped, result.ops, len(result.pipeline)) == (None, 2, 1)
    assert 'word = "a"' in result.path.read_text()


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.slow
def test_a_module_that_was_refused_is_not_run_again(jobs, reduce_by, here):
    def offer_thrice(problem):
        op = problem.module.body.block.first_op
        for _ in range(3):
            problem.try_edits([op.attributes.clear, op.detach])

    reduce_by(offer_thrice, test="grep -q word {} || { echo >> refused; false; }", jobs=jobs)
    # Once for each edit, and once for the empty module that every test is tried on.
    assert (here / "refused").read_text() == "\n\n\n"


def test_a_slow_candidate_keeps_no_job_idle_and_still_comes_first(reduce_by, here):
    def offer_words(problem):
        attributes = problem.module.body.block.first_op.attributes
        problem.try_edits(partial(attributes.update, word=StringAttr(word)) for word in "abc")

    def test(module):
        words = [op.attributes["word"].data for op in module.body.ops]
        if words == ["a"]:  # With two jobs, this ends only if the other job takes both the rest.
            wait_until((here / "c").exists)
        if words == ["c"]:
            (here / "c").touch()
        return words not in ([], ["b"])

    result = reduce_by(offer_words, OP.replace('"b"', '"long"'), test=test, jobs=2)
    assert 'word = "a"' in result.path.read_text()


def test_a_candidate_does_not_wait_for_an_earlier_edit_that_hangs(reduce_by, here):
    def offer_words(problem):
        attributes = problem.module.body.block.first_op.attributes
        problem.try_edits([hang, partial(attributes.update, word=StringAttr("a"))])

    def test(module):
        if (words := [op.attributes["word"].data for op in module.body.ops]) == ["a"]:
            (here / "a").touch()
        return bool(words)

    def hang():
        wait_until((here / "a").exists)
        (here / "released").touch()

    result = reduce_by(offer_words, OP.replace('"b"', '"long"'), test=test, jobs=2)
    assert 'word = "a"' in result.path.read_text()
    assert (here / "released").exists()


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="needs /proc")
def test_candidates_that_have_ended_hold_no_descriptors(reduce_by, here):
    def offer_words(problem):
        attributes = problem.module.body.block.first_op.attributes
        problem.try_edits(partial(attributes.update, word=StringAttr(word)) for word in "abcdefgh")

    def test(module):
        words = [op.attributes["word"].data for op in module.body.ops]
        if words == ["a"]:
            wait_until((here / "h").exists)
        if words in (["c"], ["h"]):
            (here / words[0]).write_text(str(len(os.listdir(f"/proc/{os.getppid()}/fd"))))
        return words == ["long"]

    reduce_by(offer_words, OP.replace('"b"', '"long"'), test=test, jobs=2)
    # Each of the five candidates between them would add four.
    assert int((here / "h").read_text()) < int((here / "c").read_text()) + 10


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_reduction_learns_which_edit_of_which_offer_was_taken(jobs, reduce_by):
    def offer_words(problem):
        attributes = problem.module.body.block.first_op.attributes
        for words in ("ab", "cde", "f"):
            edits = (partial(attributes.update, word=StringAttr(word)) for word in words)
            if (hit := problem.try_edits(edits)) is not None:
                taken.append(words[hit])

    def test(module):
        return any(op.attributes["word"].data in ("long", "d", "e") for op in module.body.ops)

    taken = []
    result = reduce_by(offer_words, OP.replace('"b"', '"long"'), test=test, jobs=jobs)
    assert (taken, 'word = "d"' in result.path.read_text()) == (["d"], True)


def test_a_pattern_that_does_not_repeat_itself_is_an_error(record):
    parent = os.getpid()

    class Fickle(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if os.getpid() == parent:
                op.attributes["more"] = UnitAttr()
            else:
                op.results[0].name_hint = None

    path = record(CRASH.replace("test.op", "arith.constant"), "%long = arith.constant 1 : i32")
    with pytest.raises(ReproError, match="two different changes"):
        reduce(path, "out.mlir", reductions=[Fickle()])


@pytest.mark.slow
def test_weights_go_before_anything_is_written(record, here):
    weights = f'dense<"0x{bytes(range(256)).hex() * 40}"> : tensor<10240xi8>'
    path = record(f"licm,{CRASH}", f'"test.op"() {{weights = {weights}}} : () -> ()')
    sizes = []

    def note_size(_):
        sizes.extend(written.stat().st_size for written in here.glob("out.mlir"))

    reduce(path, "out.mlir", on_progress=note_size)
    assert max(sizes) < 10240 < path.stat().st_size
