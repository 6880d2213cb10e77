"""Each way in which xDSL's own print and parse lose something, and generated IR besides."""

import math
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import arith, test
from xdsl.dialects import builtin as b
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.parser import Parser

from repro import PassManager, PipelineFailure, make_reproducer, read_reproducer
from repro.compat.snapshot import Snapshot
from repro.ir.text.model import KnownTexts
from repro.ir.text.writer import write_ir
from support.structure import structure
from support.tools import parse, round_trip

pytestmark = pytest.mark.each_xdsl

ODD_NAN = struct.unpack(">d", bytes.fromhex("7ff8000000000123"))[0]


def dense(values, element=b.f32):
    return b.DenseIntOrFPElementsAttr.from_list(b.TensorType(element, [len(values)]), values)


def place(name, line=1, column=2):
    return b.FileLineColLoc(b.StringAttr(name), b.IntAttr(line), b.IntAttr(column))


def assert_exact(module, folder):
    expected = structure(module)
    assert structure(round_trip(module, folder)) == expected
    assert structure(module) == expected


ATTRIBUTES = [
    dense([299792458.0, 299792458.0]),
    dense([math.inf, 1.0]),
    dense([0.0, -0.0]),
    dense([0.0] * 200 + [-0.0]),
    dense([ODD_NAN, 0.1], b.f64),
    dense([(math.inf, 0.5)], b.ComplexType(b.f32)),
    b.DenseArrayBase.from_list(b.f32, [math.inf, -math.inf, math.nan, 299792458.0]),
    b.FloatAttr(ODD_NAN, b.f64),
    b.FloatAttr(-0.0, b.f16),
    b.StringAttr("é"),
    b.StringAttr('é "\\ \n\r\0 // ----- {-# #-}'),
    b.StringAttr("lone \udc80"),
    b.BytesAttr(b"abc"),
    b.BytesAttr(b""),
    b.BytesAttr("é".encode()),
    b.NoneAttr(),
    b.ArrayAttr([b.NoneAttr(), b.NoneType(), b.BytesAttr(b"a"), b.StringAttr("a")]),
    b.DictionaryAttr({"z": b.UnitAttr(), "é": b.IntegerAttr(1, 1), "a": b.UnitAttr()}),
    b.SymbolRefAttr("é", ["a b"]),
    b.IntegerAttr.new([b.IntAttr(255), b.i8]),
    b.AffineMapAttr(
        AffineMap(
            1, 0, (AffineBinaryOpExpr(AffineBinaryOpKind.Add, *[AffineExpr.constant(1)] * 2),)
        )
    ),
]
if hasattr(b, "FusedLoc"):
    ATTRIBUTES.append(b.FusedLoc((place("é.py"), place("b")), b.StringAttr("why")))


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=lambda attribute: type(attribute).__name__)
def test_an_attribute_comes_back_with_its_class_and_bits(attribute, tmp_path):
    assert_exact(b.ModuleOp([test.TestOp(attributes={"a": attribute})]), tmp_path)


def test_mlir_reads_all_of_those(tmp_path, mlir_opt):
    attributes = {f"a{index}": attribute for index, attribute in enumerate(ATTRIBUTES)}
    make_reproducer("cse", b.ModuleOp([test.TestOp(attributes=attributes)]), tmp_path / "a.mlir")
    command = [mlir_opt, "--allow-unregistered-dialect", "--run-reproducer", tmp_path / "a.mlir"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "a1 = dense<[0x7F800000, 1.000000e+00]>" in result.stdout


def test_hints_that_collide_or_cannot_be_spelled(tmp_path):
    hints = ["a", "a_1_2", "a_3", "a", "aé", "_1", None, "bb2"]
    op = test.TestOp(
        result_types=[b.i32] * 8, regions=[[Block([test.TestTermOp()]) for _ in hints]]
    )
    for hint, result, block in zip(hints, op.results, op.regions[0].blocks, strict=True):
        result.name_hint = block.name_hint = hint
    assert_exact(b.ModuleOp([op]), tmp_path)


def test_a_missing_default_and_an_attribute_named_like_a_property(tmp_path):
    _, module = parse()
    first, second, *_ = (op for op in module.walk() if isinstance(op, arith.AddiOp))
    first.properties.clear()
    second.attributes.update(overflowFlags=second.properties.pop("overflowFlags"))
    module.attributes["sym_name"] = b.StringAttr("m")
    assert_exact(module, tmp_path)


def test_ops_stay_unregistered_although_their_dialect_is_installed(tmp_path):
    ctx = Context(allow_unregistered=True)
    ctx.load_dialect(b.Builtin)
    text = '%0 = "arith.addi"() {a = #arith.fastmath<none>, b = #x.y<{\n// -----\n}>} : () -> !x.t'
    module = Parser(ctx, text).parse_module()
    module.body.block.first_op.attributes["added"] = b.UnitAttr()
    assert_exact(module, tmp_path)
    assert "// -----" not in (tmp_path / "trip.mlir").read_text()


def test_a_value_used_out_of_scope_and_a_branch_out_of_its_region(tmp_path):
    inner = test.TestOp(result_types=[b.i32])
    target = Block([inner, test.TestTermOp()])
    user = test.TestTermOp([inner.results[0]], successors=[target])
    module = b.ModuleOp([test.TestOp(regions=[Region(target)]), test.TestOp(regions=[[user]])])
    assert_exact(module, tmp_path)


@pytest.mark.parametrize("erase", [False, True])
def test_a_value_that_is_not_in_the_module_is_named_and_still_fails(erase, tmp_path):
    ctx, module = parse()
    definition = next(op for op in module.walk() if isinstance(op, arith.MuliOp))
    definition.detach()
    if erase:
        definition.erase(safe_erase=False)
    manager = PassManager("cse")
    manager.enable_reproducer(tmp_path / "r.mlir")
    with pytest.raises(PipelineFailure, match=r"not stored: the definition of %c \(i32\)") as first:
        manager.run(ctx, module)
    with pytest.raises(PipelineFailure) as again:
        PassManager("cse").run(*read_reproducer(tmp_path / "r.mlir").load())
    assert again.value.failure.signature == first.value.failure.signature


def test_blobs_survive_repeated_loads_and_clashing_keys(tmp_path):
    def blob_of(module):
        handle = module.body.block.first_op.attributes["a"].resource_handle.data
        return handle, b.Builtin.get_interface(OpAsmDialectInterface).lookup(handle)

    text = '"test.op"() {a = dense_resource<clash> : tensor<1xi8>} : () -> ()'
    _, module = parse(text + '{-# dialect_resources: {builtin: {clash: "0x0100000007"}} #-}')
    for _ in range(2):
        assert blob_of(round_trip(module, tmp_path)) == ("clash", "0x0100000007")
    other = tmp_path / "other.mlir"
    other.write_text((tmp_path / "trip.mlir").read_text().replace("07", "09"))
    assert blob_of(read_reproducer(other).load()[1])[1] == "0x0100000009"
    assert blob_of(module) == ("clash", "0x0100000007")


def test_notes_that_no_longer_fit_an_edited_file_are_passed_over(tmp_path):
    ctx, module = parse()
    PassManager("cse").run(ctx, module)
    add = next(op for op in module.walk() if isinstance(op, arith.AddiOp))
    add.operands[0] = add.operands[0]
    add.attributes["raw"] = b.BytesAttr(b"old")
    make_reproducer("cse", module, path := tmp_path / "r.mlir")
    assert "ir.use_order" in path.read_text()
    extra = '\n    "test.op"(%x) : (i32) -> ()\n    %c ='
    path.write_text(path.read_text().replace("\n    %c =", extra).replace('= "old"', '= "new"'))
    _, edited = read_reproducer(path).load()
    edited.verify()
    assert 'raw = "new"' in str(edited)


floats = st.floats(width=32)
leaves = st.one_of(
    st.builds(b.StringAttr, st.text(max_size=6)),
    st.builds(b.BytesAttr, st.binary(max_size=4)),
    st.builds(b.FloatAttr, floats, st.sampled_from([b.f32, b.f64, b.bf16])),
    st.builds(b.IntegerAttr, st.integers(-128, 255), st.sampled_from([b.i8, b.IndexType()])),
    st.builds(dense, st.lists(floats, min_size=1, max_size=3)),
    st.builds(b.DenseArrayBase.from_list, st.just(b.f32), st.lists(floats, max_size=3)),
    st.builds(b.SymbolRefAttr, st.text(max_size=3)),
    st.sampled_from([b.NoneAttr(), b.UnitAttr(), b.NoneType(), b.IntAttr(3)]),
)
keys = st.text(max_size=3)
attributes = st.recursive(
    leaves,
    lambda inner: (
        st.builds(b.ArrayAttr, st.lists(inner, max_size=2))
        | st.builds(b.DictionaryAttr, st.dictionaries(keys, inner, max_size=2))
    ),
    max_leaves=3,
)
types = st.sampled_from(
    [b.i1, b.i32, b.NoneType(), b.NoneAttr(), b.FunctionType.from_lists([b.i32], [b.i32])]
) | st.builds(b.TensorType, st.just(b.f32), st.just([2]), leaves)
hints = st.none() | st.from_regex(r"(a|bb[01]|_)(é|_[01]){0,3}", fullmatch=True)
locations = st.just(b.UnknownLoc()) | st.builds(place, st.text(max_size=3), st.integers(-1, 9))


@st.composite
def modules(draw):
    """Any links at all, in any order, so most are invalid."""
    ops, blocks = [], []

    def new_op(depth):
        regions = [
            Region([new_block(depth + 1) for _ in range(draw(st.integers(0, 2)))])
            for _ in range(draw(st.integers(0, 2 - depth)))
        ]
        op = draw(st.sampled_from([test.TestOp, b.ModuleOp, arith.AddiOp])).create(
            result_types=draw(st.lists(types, max_size=2)),
            attributes=draw(st.dictionaries(keys, attributes, max_size=2)),
            regions=regions,
        )
        if hasattr(op, "location"):
            op.location = draw(locations)
        ops.append(op)
        return op

    def new_block(depth):
        inside = [new_op(depth) for _ in range(draw(st.integers(0, 2)))]
        blocks.append(Block(inside, arg_types=draw(st.lists(types, max_size=2))))
        return blocks[-1]

    module = b.ModuleOp([new_op(0) for _ in range(draw(st.integers(1, 3)))])
    values = [value for op in ops for value in op.results] + [a for k in blocks for a in k.args]
    for named in (*values, *blocks):
        named.name_hint = draw(hints)
    # The last one stays outside the module, as an op that a pass forgot to erase.
    for op in draw(st.permutations([*ops, test.TestOp()])):
        op.operands = draw(st.lists(st.sampled_from(values), max_size=3)) if values else []
        op.successors = draw(st.lists(st.sampled_from(blocks), max_size=2)) if blocks else []
    return module


@settings(max_examples=150)
@given(module=modules())
@pytest.mark.slow
def test_generated_ir(module, tmp_path):
    assert_exact(module, tmp_path)


def test_a_later_snapshot_of_a_run_is_written_as_if_it_were_the_first():
    module = b.ModuleOp([test.TestOp(attributes={"a": attribute}) for attribute in ATTRIBUTES])
    module.attributes["weights"] = dense([float(number) for number in range(300)])
    known = KnownTexts()
    for op in list(module.ops)[::4]:
        assert write_ir(Snapshot(module), {}, known) == write_ir(Snapshot(module), {})
        op.detach()
