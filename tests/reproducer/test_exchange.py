"""Files go both ways between us and the real mlir-opt."""

import re
import subprocess

import pytest
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, ModuleOp, TensorType, i1

from repro import PassManager, ReproError, make_reproducer, read_reproducer
from repro.compat.contexts import installed_universe
from support.tools import parse, round_trip

WIDTHS = (2, 4, 7, 8, 12, 16, 17, 24, 32, 33, 48, 63, 64)
ELEMENTS = {
    "i1": ["true", "false", "false"],
    "si1": ["-1", "0", "0"],
    "ui1": ["1", "0", "0"],
    "index": ["-1", "2", "3"],
    **{f"{s}i{w}": ["-1", "1", str(-(1 << w - 1))] for w in WIDTHS for s in ("", "s")},
    **{f"ui{w}": [str((1 << w) - 1), "1", "0"] for w in WIDTHS},
    **{f"complex<i{w}>": ["(-1,2)", "(3,-4)", "(5,6)"] for w in (4, 24, 32)},
    "complex<f32>": ["(-1.0,2.0)", "(3.0,4.0)", "(0.5,6.0)"],
    **{name: ["-1.0", "2.0", "0.5"] for name in ("f16", "bf16", "f32", "f64", "tf32")},
    **{name: ["-1.0", "2.0", "0.5"] for name in ("f8E5M2", "f8E4M3FN", "f6E2M3FN", "f4E2M1FN")},
}


def known_to_xdsl(name):
    try:
        return bool(
            parse(f"module attributes {{t.a = dense<{ELEMENTS[name][0]}> : tensor<2x{name}>}} {{}}")
        )
    except Exception:
        return False


def constants(names, rows):
    def attributes(name):
        row = f"[{','.join(ELEMENTS[name])}]"
        yield f'"t.{name}" = dense<[{",".join([row] * rows)}]> : tensor<{rows}x3x{name}>'
        yield f'"t.{name}.splat" = dense<{ELEMENTS[name][0]}> : tensor<{rows}x3x{name}>'

    return f"module attributes {{{', '.join(a for n in names for a in attributes(n))}}} {{}}"


def through(mlir_opt, text, *flags):
    result = subprocess.run([mlir_opt, *flags], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:500]
    return result.stdout


def data_of(module):
    return {key: value.data.data for key, value in module.attributes.items()}


@pytest.mark.parametrize("rows", [2, 43])
@pytest.mark.slow
def test_constants_of_every_type(rows, mlir_opt, here):
    source = constants(list(filter(known_to_xdsl, ELEMENTS)), rows)
    assert all(f"x{name}>" in source for name in ("i1", "i24", "ui48", "f32"))
    module = parse(source)[1]
    make_reproducer("cse", module, "ours.mlir")
    printed = through(mlir_opt, (here / "ours.mlir").read_text(), "--run-reproducer")
    assert printed.partition("{-#")[0].strip() == through(mlir_opt, source).strip()
    assert data_of(read_reproducer("ours.mlir").load()[1]) == data_of(module)
    hex_flag = "--mlir-print-elementsattrs-with-hex-if-larger=0"
    through(mlir_opt, source, "--cse", "--mlir-generate-reproducer=theirs.mlir", hex_flag)
    assert data_of(read_reproducer("theirs.mlir").load()[1]) == data_of(module)


def test_constants_too_large_to_list(mlir_opt, here):
    small = parse(constants(["i1", "i24", "si33"], 1))[1].attributes
    module = ModuleOp([])
    for key, one in small.items():
        shaped = TensorType(one.get_element_type(), [30_001, 3])
        module.attributes[key] = DenseIntOrFPElementsAttr(shaped, BytesAttr(one.data.data * 30_001))
    make_reproducer("cse", module, "ours.mlir")
    text = (here / "ours.mlir").read_text()
    assert "#exact" not in text
    through(mlir_opt, text, "--run-reproducer", "--mlir-generate-reproducer=theirs.mlir")
    for name in ("ours.mlir", "theirs.mlir"):
        assert data_of(read_reproducer(name).load()[1]) == data_of(module)


def test_bytes_that_xdsl_would_not_have_made_are_kept(mlir_opt, here):
    mask = DenseIntOrFPElementsAttr(TensorType(i1, [200]), BytesAttr(b"\1\0" * 100))
    module = ModuleOp([], {"t.mask": mask})
    assert data_of(round_trip(module, here)) == data_of(module)
    assert f'"0x{"55" * 25}"' in through(mlir_opt, (here / "trip.mlir").read_text())


@pytest.mark.parametrize(
    ("digits", "type", "data"),
    [
        ("FF00" * 60, "120xi1", b"\xff\0" * 60),
        ("FEFFFFFF" * 120, "120xi24", b"\xfe\xff\xff\xff" * 120),
        ("01", "120xi1", b"\1" * 120),
        ("0F01" * 60, "120xi4", b"\x0f\1" * 60),
    ],
    ids=range(4),
)
def test_format_1_wrote_xdsls_own_bytes(digits, type, data, here):
    (here / "r.mlir").write_text(
        f'module attributes {{t.a = dense<"0x{digits}"> : tensor<{type}>}} {{}}\n'
        '{-# external_resources: {mlir_reproducer: {pipeline: "builtin.module(cse)"}, '
        'xdsl_repro: {format_version: "1"}} #-}'
    )
    assert data_of(read_reproducer("r.mlir").load()[1]) == {"t.a": data}


def test_hexadecimal_of_the_wrong_size_is_refused(here):
    ir = 'module attributes {t.a = dense<"0x0102"> : tensor<9xi24>} {}'
    (here / "r.mlir").write_text(f"// configuration: -pass-pipeline='cse'\n{ir}")
    with pytest.raises(ReproError, match="2 bytes of hexadecimal do not fill"):
        read_reproducer("r.mlir").load()


@pytest.mark.slow
def test_every_pass_that_both_sides_have_takes_the_options_that_mlir_prints(mlir_opt, here):
    theirs = set(re.findall(r"(?m)^ {6}--([\w-]+)", through(mlir_opt, "", "--help")))
    shared = sorted(theirs & set(installed_universe().all_passes))
    assert {"canonicalize", "test-pass-failure", "scf-parallel-loop-tiling"} <= set(shared)
    # Under `any`, with nothing to run on, MLIR takes every pass and none of them fails.
    pipeline = f"--pass-pipeline=builtin.module(any({','.join(shared)}))"
    through(mlir_opt, "", pipeline, "--mlir-generate-reproducer=r.mlir")
    bound = PassManager(read_reproducer("r.mlir").pipeline).pipeline
    assert [step.name for step in bound.steps] == shared
