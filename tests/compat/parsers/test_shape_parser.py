"""Remembering shapes changes neither the IR nor the error that xDSL's own parser gives."""

import random

import pytest
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from repro.compat.parsers.shape_parser import ShapeParser
from support.structure import structure
from support.tools import context

pytestmark = pytest.mark.each_xdsl

TYPES = ["i32", "i32", "i32", "tensor<2xi32>", "!x.t", "!x.t<a -> b, [c]>"]
DICTIONARIES = [
    *("", "", " {a}", ' {a = 1 : i8, b = ") loc(, }"}', " {a = 1}"),
    *(" <{prop1 = [i32, (i32) -> i32]}>", " {prop1 = 2}", " <{prop1}> {prop1 = 3}", " ({})"),
    *(" {a = affine_set<(d0) : (d0 >= 0)>, b}", " {a = dense<1> : tensor<2xi8>}"),
]
ENDINGS = ["", "", "", ' loc("f":1:2)', " loc(unknown)", '\n loc("g":3:4)', " // loc(", "\n"]
DAMAGE = [("%v1 ", "%v0 "), ("i32", "i64"), (" : ", " "), ("%v1", "%w"), ("%v2 = ", ""), ("}", "")]


def generated(rng):
    """Few distinct lines, so that most are met again. A value may be used before it is defined."""
    types = [rng.choice(TYPES) for _ in range(12)]
    dictionaries, lines = rng.sample(DICTIONARIES, 3), []
    for index, type in enumerate(types):
        used = rng.sample(range(min(index + 2, 12)), rng.choice([0, 0, 1, 2]))
        name = rng.choice(["test.op", "test.op", "arith.addi", "x.op", "op"])
        line = (
            f'%v{index} = "{name}"({", ".join(f"%v{n}" for n in used)}){rng.choice(dictionaries)}'
            f" : ({', '.join(types[n] for n in used)}) -> {type}{rng.choice(ENDINGS)}"
        )
        lines.append(line.replace(*rng.choice(DAMAGE), 1) if rng.random() < 0.04 else line)
        if rng.random() < 0.2:
            lines.append('"test.op"() ({\n"op"() : () -> ()\n}) : () -> ()')
    return "builtin.module {\n" + "\n".join(lines) + "\n}\n"


def outcome(parser):
    try:
        return structure(parser.parse_module())
    except ParseError as error:
        return error.msg, error.span.start


@pytest.mark.slow
def test_generated_text():
    rng, kinds = random.Random(0), []
    for _ in range(120):
        text = generated(rng)
        expected = outcome(Parser(context(True), text))
        assert outcome(ShapeParser(context(True), text, "", None)) == expected, text
        kinds.append(type(expected))
    assert min(kinds.count(list), kinds.count(tuple)) > 15


def test_ops_of_one_shape_share_attributes_but_not_dictionaries():
    text = "builtin.module {\n" + '"test.op"() {a = [1]} : () -> ()\n' * 2 + "}"
    first, second = ShapeParser(context(), text, "", None).parse_module().ops
    assert first.attributes["a"] is second.attributes["a"]
    first.attributes.clear()
    assert list(second.attributes) == ["a"]
