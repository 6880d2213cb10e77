"""Attributes that are deep, shared, huge or broken still leave a file that loads."""

import cProfile
import subprocess
from functools import reduce

import pytest
from xdsl.dialects import builtin as b
from xdsl.dialects import test
from xdsl.ir import Data
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.irdl import irdl_attr_definition

from repro import make_reproducer, read_reproducer
from repro.ir.text.parts import parts_of
from repro.triage import show
from support.tools import parse, round_trip

pytestmark = pytest.mark.each_xdsl
needs_locations = pytest.mark.skipif(
    not hasattr(b.ModuleOp([]), "location"), reason="this xDSL keeps no locations"
)


def place(line):
    return b.FileLineColLoc(b.StringAttr("m.py"), b.IntAttr(line), b.IntAttr(1))


def fused(*parts, metadata=b.NoneAttr()):  # noqa: B008
    return b.FusedLoc(b.ArrayAttr(parts), metadata)


def chain(link, first, length):
    return reduce(link, range(length), first)


def affine(expression):
    return b.AffineMapAttr(AffineMap(2, 0, (expression,)))


def add(left, right):
    return AffineBinaryOpExpr(AffineBinaryOpKind.Add, left, right)


def holding(attribute):
    return b.ModuleOp([test.TestOp(attributes={"a": attribute})])


def assert_alike(first, second):
    """Without recursion, and once for each pair of parts."""
    pairs, seen = [(first, second)], {}
    while pairs:
        one, other = pair = pairs.pop()
        if seen.setdefault((id(one), id(other)), pair) is pair:
            assert type(one) is type(other)
            parts = list(zip(parts_of(one), parts_of(other), strict=True))
            assert parts or one == other
            pairs += parts


LOCATIONS = {
    "deep": lambda: chain(lambda inner, n: fused(inner, place(n)), place(0), 1200),
    "shared": lambda: chain(lambda inner, _: fused(inner, inner), place(0), 80),
    "calls": lambda: chain(lambda inner, _: b.CallSiteLoc(inner, inner), place(0), 80),
    "names": lambda: chain(lambda inner, _: b.NameLoc(b.StringAttr("é"), inner), place(0), 600),
    "inexact": lambda: chain(
        lambda inner, n: fused(inner, place(-n), metadata=b.BytesAttr(b"a")), place(0), 40
    ),
}
ATTRIBUTES = {
    "deep array": lambda: chain(lambda inner, _: b.ArrayAttr([inner]), b.UnitAttr(), 1200),
    "shared array": lambda: chain(lambda inner, _: b.ArrayAttr([inner] * 2), b.NoneAttr(), 80),
    "shared dictionary": lambda: chain(
        lambda inner, _: b.DictionaryAttr({"x": inner, "y": inner}), b.i1, 80
    ),
    "deep type": lambda: chain(lambda inner, _: b.FunctionType.from_lists([inner], []), b.i1, 600),
    "long sum": lambda: affine(
        chain(lambda e, n: add(e, AffineExpr.dimension(n % 2)), AffineExpr.dimension(0), 400)
    ),
    "longer sum": lambda: affine(
        chain(lambda e, n: add(e, AffineExpr.constant(n)), AffineExpr.dimension(0), 2000)
    ),
    "shared sum": lambda: affine(chain(lambda e, _: add(e, e), AffineExpr.dimension(0), 80)),
    "wide integer": lambda: b.IntegerAttr(-(3**10_000), 16_000),
    "wide integer inside": lambda: b.ArrayAttr([b.IntegerAttr(3**10_000, 16_000)]),
    "bare integer": lambda: b.IntAttr(3**10_000),
}


@needs_locations
@pytest.mark.parametrize("kind", LOCATIONS)
def test_a_location_comes_back_from_a_small_file(kind, tmp_path):
    module = b.ModuleOp([])
    module.location = LOCATIONS[kind]()
    assert_alike(round_trip(module, tmp_path).location, module.location)
    assert (tmp_path / "trip.mlir").stat().st_size < 100_000


@pytest.mark.parametrize("kind", ATTRIBUTES)
def test_an_attribute_comes_back_from_a_small_file(kind, tmp_path):
    attribute = ATTRIBUTES[kind]()
    loaded = round_trip(holding(attribute), tmp_path)
    assert_alike(loaded.body.block.first_op.attributes["a"], attribute)
    assert (tmp_path / "trip.mlir").stat().st_size < 1_000_000


@needs_locations
def test_mlir_and_stock_xdsl_read_the_aliases(tmp_path, mlir_opt):
    module = holding(ATTRIBUTES["wide integer"]())
    module.location = chain(lambda inner, n: b.CallSiteLoc(fused(inner), place(n)), place(99), 30)
    make_reproducer("cse", module, path := tmp_path / "r.mlir")
    assert "#part0 = loc(" in path.read_text()
    assert parse(show(path, format="ir"))[1].location == module.location
    command = [mlir_opt, "-allow-unregistered-dialect", "-mlir-print-debuginfo", path]
    printed = subprocess.check_output(command, text=True)
    assert '"m.py":99:1' in printed


@irdl_attr_definition
class Opaque(Data[object]):
    name = "unwieldy.opaque"

    @classmethod
    def parse_parameter(cls, parser):
        parser.raise_error("this attribute has no syntax")

    def print_parameter(self, printer):
        printer.print_string("<?>")


class Unhashable:
    def __hash__(self):
        raise RuntimeError


def holding_itself():
    parts = []
    parts.append(attribute := Opaque(parts))
    return attribute


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (lambda: Opaque(print), "holds a callable"),
        (lambda: Opaque(Unhashable()), "Opaque, which raises RuntimeError"),
        (holding_itself, "Opaque, which raises RecursionError"),
    ],
)
def test_what_cannot_be_stored_is_named_and_the_rest_loads(make, phrase, tmp_path, caplog):
    module = holding(make())
    module.body.block.first_op.attributes["b"] = b.i32
    loaded = round_trip(module, tmp_path).body.block.first_op
    assert loaded.attributes == {"a": b.UnitAttr(), "b": b.i32}
    assert phrase in caplog.text


def test_the_class_of_many_stored_attributes_is_looked_for_once(tmp_path):
    module = b.ModuleOp([test.TestOp(attributes={"a": Opaque(n)}) for n in range(20)])
    with cProfile.Profile() as profile:
        make_reproducer("cse", module, tmp_path / "r.mlir")
    calls = {getattr(each.code, "co_name", None): each.callcount for each in profile.getstats()}
    assert (calls["_stored"], calls["_find_class"]) == (20, 1)


@needs_locations
def test_a_key_that_is_no_string_and_a_location_that_is_none(tmp_path, caplog):
    module = holding(b.i32)
    module.attributes[3], module.location = b.i32, b.StringAttr("here")
    make_reproducer("cse", module, tmp_path / "r.mlir")
    assert list(read_reproducer(tmp_path / "r.mlir").load()[1].attributes.values()) == [b.i32]
    assert "where a string belongs" in caplog.text
    assert "where a location belongs" in caplog.text
