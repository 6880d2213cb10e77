"""An array of integers that is read at once gives the bytes, or the error, of xDSL's own parser."""

import random

import pytest
from xdsl.dialects.builtin import BytesAttr, DenseArrayBase, ModuleOp, i32
from xdsl.parser import Parser

from repro import make_reproducer, read_reproducer
from repro.compat.parsers.exact_parser import ExactParser
from repro.compat.parsers.file_parser import QuickLexer
from support.tools import context

pytestmark = pytest.mark.each_xdsl

ODD_LISTS = [
    *("", " ", "1,", ",1", "1,,2", "1 2", "1-2", "-", "--1", "- 1", "-0", "007", "0 , 1 "),
    *("0x1", "true, 0", "1.0", "1e0", "1,\n0", "1 // one\n", "9" * 5000),
]


def outcome(parser):
    try:
        array = parser.parse_attribute()
    except Exception as error:
        return type(error), str(error.args[-1])
    return array.elt_type, array.data.data, parser.pos


@pytest.mark.parametrize("sign", ["i", "si", "ui"])
def test_each_width_at_its_bounds_and_each_odd_spelling(sign):
    ctx, kinds = context(), set()
    for width in (1, 7, 8, 16, 24, 32, 64, 128):
        half = 1 << width - 1
        bounds = (-half - 1, -half, -1, half - 1, half, 2 * half - 1, 2 * half)
        for items in (*(f"0, {bound}, 0" for bound in bounds), *ODD_LISTS):
            text = f"array<{sign}{width}: {items}> next"
            expected = outcome(Parser(ctx, text))
            assert outcome(ExactParser(ctx, text, "<unknown>", None)) == expected, text
            kinds.add(len(expected))
    assert kinds == {2, 3}


def test_a_long_array_comes_back_exactly_and_its_numbers_are_not_lexed(tmp_path, monkeypatch):
    module = ModuleOp([])
    data = random.Random(0).randbytes(40_000)
    module.attributes["a.numbers"] = DenseArrayBase(i32, BytesAttr(data))
    make_reproducer("cse", module, path := tmp_path / "array.mlir")
    tokens, lex = [], QuickLexer.lex
    monkeypatch.setattr(QuickLexer, "lex", lambda self: tokens.append(self.pos) or lex(self))
    array = read_reproducer(path).load()[1].attributes["a.numbers"]
    assert (array.elt_type, array.data.data) == (i32, data)
    assert 0 < len(tokens) < 100
