from functools import partial

from xdsl.dialects.builtin import StringAttr
from xdsl.pattern_rewriter import RewritePattern

from repro.reduce.reductions.schedule import apply_patterns
from support.problem import FakeProblem


class Shorten(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        op.attributes["word"] = StringAttr(op.attributes["word"].data[:-1])


def test_a_pattern_is_applied_to_each_op_for_as_long_as_it_helps():
    text = '"test.op"() {word = "keeping"} : () -> () "test.op"() {word = "gone"} : () -> ()'
    assert FakeProblem(text, "keep").after(partial(apply_patterns, [Shorten()])) == (
        '"test.op"() {word = "keep"} : () -> () "test.op"() {word = ""} : () -> ()'
    )
