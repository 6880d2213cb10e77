"""Large constants and blobs go to a file and come back without being copied."""

import io
import random
import subprocess
import tracemalloc

import pytest
from xdsl.dialects import builtin as b
from xdsl.dialects import test

from repro import PassManager, ReproError, make_reproducer, read_reproducer
from repro.ir.text import attribute_writer, writer
from repro.triage import show
from support.structure import structure
from support.tools import context, parse, round_trip

pytestmark = pytest.mark.each_xdsl

SIZE = 8 << 20


def constant(data):
    return b.DenseIntOrFPElementsAttr(b.TensorType(b.f32, [len(data) // 4]), b.BytesAttr(data))


def weights(size=SIZE):
    return constant(random.Random(size).randbytes(size))


def blob():
    attribute = "dense_resource<weights> : tensor<2097152xf32>"
    digits = "0x04000000" + weights().data.data.hex()
    return parse(
        f'"test.op"() {{a = {attribute}}} : () -> ()\n'
        f'{{-# dialect_resources: {{builtin: {{weights: "{digits}"}}}} #-}}'
    )[1]


def holding(*attributes):
    return b.ModuleOp([test.TestOp(attributes={"a": attribute}) for attribute in attributes])


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


MODULES = {
    "constant": lambda: holding(weights()),
    "used by many": lambda: holding(*[weights() for _ in range(3)]),
    "inside an array": lambda: holding(b.ArrayAttr([weights(), b.i1])),
    "many": lambda: holding(*[weights((SIZE >> 5) + 4 * n) for n in range(32)]),
    "all but a splat": lambda: holding(constant(bytes(SIZE - 1) + b"\1")),
    "blob": blob,
}


@pytest.mark.parametrize("kind", MODULES)
def test_weights_are_streamed_out_and_held_once_when_read(kind, tmp_path):
    module, path = MODULES[kind](), tmp_path / "r.mlir"
    manager = PassManager("dce")
    manager.enable_reproducer(path, always=True, local=True)
    assert peak_bytes(lambda: manager.run(context(), module)) < SIZE / 2
    assert 2 * SIZE < path.stat().st_size < 2.1 * SIZE
    assert peak_bytes(lambda: show(path)) < 2.6 * SIZE
    assert structure(read_reproducer(path).load()[1]) == structure(module)


def test_mlir_reads_a_streamed_constant_as_we_do(tmp_path, mlir_opt):
    attribute = weights(1 << 17)
    make_reproducer("cse", holding(attribute), tmp_path / "r.mlir")
    text = io.StringIO()
    make_reproducer("cse", holding(attribute), lambda: text)
    assert text.getvalue() == (tmp_path / "r.mlir").read_text()
    command = [mlir_opt, "--allow-unregistered-dialect", "--run-reproducer", tmp_path / "r.mlir"]
    assert attribute.data.data.hex().upper() in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    "attribute",
    [
        b.BytesAttr(bytes(range(256)) * 4),
        b.DenseArrayBase.from_list(b.i8, [-128, 127, 0] * 100),
        b.DenseArrayBase.from_list(b.i64, []),
        *(
            b.DenseIntOrFPElementsAttr(b.TensorType(element, [200]), b.BytesAttr(data * 200))
            for element in (b.i1, b.IntegerType(4), b.IntegerType(1, b.Signedness.UNSIGNED))
            for data in (b"\1", b"\xff", b"\x70")
        ),
        *(
            b.DenseIntOrFPElementsAttr(b.TensorType(b.i1, [2, n]), b.BytesAttr(pair * n))
            for pair in (b"\0\1", b"\0\xff")
            for n in (100, 40_000)
        ),
    ],
    ids=lambda attribute: attribute.name,
)
def test_other_bulky_values_are_exact_without_being_parsed_back(attribute, tmp_path, monkeypatch):
    def parse_small(ctx, text, aliases, parse=attribute_writer.parse_attribute_alone, **options):
        parsed.append(text)
        return parse(ctx, text, aliases, **options)

    parsed = []
    monkeypatch.setattr(attribute_writer, "parse_attribute_alone", parse_small)
    assert structure(round_trip(holding(attribute), tmp_path)) == structure(holding(attribute))
    assert all(len(text) < 20 for text in parsed)


def test_long_digits_in_raw_text_and_in_an_inexact_attribute(tmp_path):
    digits = "0x" + "AB" * 2000
    raw = parse(f'"test.op"() {{a = #x.y<dense<"{digits}">>}} : () -> ()', True)[1]
    for module in (raw, holding(b.ArrayAttr([weights(4000), b.NoneAttr()]))):
        assert structure(round_trip(module, tmp_path)) == structure(module)


def test_a_fault_in_a_long_constant_is_reported_as_in_a_short_one(tmp_path):
    make_reproducer("cse", holding(weights(4000)), path := tmp_path / "r.mlir")
    path.write_text(path.read_text().replace("1000xf32", "999xf32"))
    with pytest.raises(ReproError, match="Expected 999 elements from the type, but got 1000"):
        read_reproducer(path).load()


def test_splats_are_spelled_out_once_reading_would_refuse_more(tmp_path, monkeypatch):
    monkeypatch.setattr(attribute_writer, "MAX_DENSE_BYTES", 400_000)
    module = holding(*[constant(bytes([n]) * 80_000) for n in range(3)])
    assert structure(round_trip(module, tmp_path)) == structure(module)
    assert 160_000 < (tmp_path / "trip.mlir").stat().st_size < 170_000


def test_a_file_past_the_limit_is_written_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MAX_FILE_BYTES", 3 * SIZE)
    make_reproducer("cse", holding(weights()), tmp_path / "r.mlir")
    assert "lacks a way to read this file back: it has" in caplog.text
