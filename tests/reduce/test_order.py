from itertools import pairwise

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, ModuleOp, UnitAttr
from xdsl.ir.affine import AffineExpr, AffineMap

from repro.reduce.order import Measurer
from support.tools import parse


def key(text):
    return Measurer().key(parse(text)[1])


def test_what_counts_as_smaller():
    cast = "builtin.unrealized_conversion_cast"
    ascending = [
        '"test.op"() : () -> ()',
        '"test.op"() {a = dense<1> : tensor<4xi8>} : () -> ()',
        '"test.op"() {a = dense<[1, 2, 3, 4]> : tensor<4xi8>} : () -> ()',
        '"test.op"() {a, b} : () -> ()',
        f'%a = {cast} to i1 "test.op"(%a) : (i1) -> ()',
        f'%a = {cast} to i1 %b = {cast} to i1 "test.op"(%a, %b) : (i1, i1) -> ()',
        '"test.op"() : () -> () "test.op"() : () -> ()',
    ]
    for smaller, larger in pairwise(ascending):
        assert key(smaller) < key(larger), larger


def test_only_modules_that_are_alike_share_a_key():
    text = (
        '%a, %b = "test.op"() {x = 0.0 : f32} : () -> (i1, i1) "test.op"(%a, %b) : (i1, i1) -> ()'
    )
    others = [
        text.replace(*change)
        for change in (("(%a, %b)", "(%b, %a)"), ("0.0", "-0.0"), ("i1", "i2"), ("{x", "{y"))
    ]
    assert key(text) == key(text)
    assert len({key(each).text for each in (text, *others)}) == 5


def test_attributes_that_share_parts_or_nest_deeply_have_a_short_key():
    module, attribute = parse()[1], UnitAttr()
    for _ in range(3000):
        attribute = ArrayAttr([attribute, attribute])
    module.attributes["deep"] = attribute
    assert len(Measurer().key(module).text) < 3000


def test_a_long_affine_sum_is_longer_than_a_shorter_one():
    def key(terms):
        total = sum((AffineExpr.dimension(n % 2) for n in range(terms)), AffineExpr.dimension(0))
        module = ModuleOp([], {"map": AffineMapAttr(AffineMap(2, 0, (total,)))})
        return Measurer().key(module)

    assert key(1999) < key(2000)
