import pytest
from xdsl.dialects.func import FuncOp

from repro.reproducer.failure.signature import wording
from support import passes
from support.tools import FUNCTIONS, capture, parse

HEAD = "checking found problems:\n"
GENERIC = '"func.func"() <{sym_name = "f"}> ({\n^bb0:\n  "a.b"() : () -> ()\n}) : () -> ()'
TRACEBACK = 'Traceback:\n  File "{}.py", line 3, in {}\n    {}\nKeyError: no such port'
ASSERTED = TRACEBACK.format("a", "f", "assert port")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("no accelerator 'alu'", "no accelerator 'gemm_x'"),
        ('no accelerator "alu"', 'no accelerator "xdma"'),
        ("got 'tensor<4x?xf32, 1>' here", "got 'i8' here"),
        ('no callee @"a b"', "no callee @f"),
        ("missing: 'a'", "missing: 'b', 'c', 'd'"),
        ("1 error:\n bad port 'a'", "3 errors:\n bad port 'b'\n bad port 'c'\n bad port 'b'"),
        (HEAD + "no rank\nno stride", HEAD + "no stride\nno rank"),
        (HEAD + "line 4 at 0x7f00: no unit for air_speed", HEAD + "line 90 at 0x1: no unit for t2"),
        (HEAD + "wanted i32, got index", HEAD + "wanted f64, got memref<?xi8>"),
        (HEAD + FUNCTIONS + "is recursive", HEAD + GENERIC + "\nis recursive"),
        (HEAD + "  arith.addi\n  scf.yield %0 : i32", HEAD + "  %0 = a.b in the loop"),
        (HEAD + "left over:\n first\n second", HEAD + "left over:\n third"),
        (HEAD + "foo bar baz\n    ^^^\nexpected a type", HEAD + "x y\n^\nexpected a type"),
        (HEAD + "a.mlir:1:1: note: called from here", HEAD),
        (HEAD + TRACEBACK.format("a", "f", "x = y"), HEAD + TRACEBACK.format("b", "g", "run it")),
        (HEAD + "a.mlir:1:2: error: no rank", HEAD + "<stdin>:7:9: error: no rank"),
        ("bad port 'a'", "bad port 'b'\nbad port 'c'"),
        (HEAD + "wanted a.b<() -> i8> here", HEAD + "wanted tensor<2xvector<4xf32>> here"),
        ("too wide\nassert 9 < 8\n +  where 9 = width of it", "too wide"),
    ],
)
def test_what_varies_with_the_input_does_not_count(one, other):
    assert wording(one) == wording(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (HEAD + "  - 'a' is never set", HEAD + "  - 'a' is set twice"),
        (HEAD + "no rank", HEAD + "no rank\nno stride"),
        (HEAD + "%a has no uses", HEAD + "%a has two definitions"),
        (HEAD + "scf.for has no lowering", HEAD + "scf.if has no lowering"),
        (HEAD + FUNCTIONS + "is recursive", HEAD + FUNCTIONS + "is never called"),
        (HEAD + "%0 = a.b\n^^^^^^--\n| no rank\n---", HEAD + "%0 = a.b\n^^^^^^--\n| no size\n---"),
        ("failed to legalize operation 'scf.for'", "failed to legalize operation 'scf.if'"),
        ("'Block' object has no attribute 'op'", "'Block' object has no attribute 'body'"),
        (HEAD + "NO RANK", HEAD + "NO STRIDE"),
        ("expected '('", "expected ':'"),
        ("as failed with exit code -11", "as failed with exit code 1"),
        (HEAD + "ld exited with 139", HEAD + "ld exited with 1"),
        (HEAD + "<stdin>:1:2: error: expected ':'", HEAD + "<stdin>:1:2: error: expected ')'"),
        (HEAD + "t<4> has no rank unlike t<2>", HEAD + "t<4> has no size unlike t<2>"),
        (HEAD + "a.b {\n ^^^--\n | no rank\n}", HEAD + "a.b {\n ^^^--\n | no size\n}"),
        (HEAD + ASSERTED, HEAD + ASSERTED.replace("no such port", "port is taken")),
        ("cannot lower 'ForOp'", "cannot lower 'IfOp'"),
        ("it doesn't fit, isn't it", "it doesn't end, isn't it"),
    ],
)
def test_what_says_which_bug_it_is_counts(one, other):
    assert wording(one) != wording(other)


def test_words_in_the_code_that_raised_count():
    literals = {"rank", "stride", "overflow", "underflow"}
    assert wording("no 'rank'", literals) != wording("no 'stride'", literals)
    assert wording(HEAD + "overflow", literals) != wording(HEAD + "underflow", literals)


def raising(message, cause=None):
    def fail(ctx, module):
        raise ValueError(message) from cause

    return capture(passes.Call(fail), None).failure.signature


def test_a_signature_covers_later_lines_and_the_wording_of_the_cause():
    unset, doubled = "\n{!r} is unset".format, "\n{!r} is set twice".format
    assert raising(HEAD + unset("p")) == raising(HEAD + unset("q") + unset("r"))
    assert raising(HEAD + unset("p")) != raising(HEAD + doubled("p"))
    assert raising(f"{HEAD}{parse()[1]}") == raising(HEAD)
    assert raising("failed", OSError("no room")) != raising("failed", OSError("no access"))


def complaints(names):
    return [f"function {name} has no layout" for name in names]


def from_a_helper(names):
    raise ValueError("\n".join(complaints(names)))


def from_a_comprehension(names):
    raise ValueError("\n".join([f"function {name} is never called" for name in names]))


@pytest.mark.each_python
@pytest.mark.parametrize("complain", [from_a_helper, from_a_comprehension])
def test_names_from_the_ir_do_not_count_in_a_list_of_complaints(complain):
    def signature_for(*names):
        def fail(ctx, module):
            module.body.block.add_ops([FuncOp.external(name, [], []) for name in names])
            complain(names)

        return capture(passes.Call(fail), None).failure.signature

    assert signature_for("alpha", "beta", "gamma") == signature_for("delta")
