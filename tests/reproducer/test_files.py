"""Writing with no pass manager, and reading what people really have."""

import re
import subprocess
from pathlib import Path

import pytest
from xdsl.context import Context
from xdsl.dialects import builtin, test
from xdsl.passes import PassPipeline
from xdsl.transforms.canonicalize import CanonicalizePass

from repro import (
    PassInstrumentation,
    PassManager,
    PipelineFailure,
    ReproError,
    make_reproducer,
    read_reproducer,
)
from repro.triage import replay
from support import passes
from support.structure import structure
from support.tools import FUNCTIONS, parse, run

pytestmark = pytest.mark.each_xdsl

SAMPLES = Path(__file__).parent / "samples"


def trailer(pipeline="builtin.module(cse)", extra=""):
    group = f'mlir_reproducer: {{ pipeline: "{pipeline}" }}'
    return f"{{-#\n external_resources: {{ {group}{extra} }}\n#-}}\n"


@pytest.fixture
def read(tmp_path):
    def read(contents):
        (tmp_path / "r.txt").write_bytes(
            contents.encode() if isinstance(contents, str) else contents
        )
        return read_reproducer(tmp_path / "r.txt")

    return read


def test_make_reproducer_runs_nothing_and_always_writes_the_same(tmp_path):
    ways = [CanonicalizePass(), "canonicalize", [CanonicalizePass()], PassManager("canonicalize")]
    written = set()
    for way in (*ways, PassPipeline((CanonicalizePass(),))):
        make_reproducer(way, module := parse()[1], tmp_path / "r.mlir")
        assert structure(module) == structure(parse()[1])
        written.add((tmp_path / "r.mlir").read_bytes())
    assert len(written) == 1


def test_a_function_comes_with_declarations_of_what_it_uses(tmp_path, mlir_opt):
    uses_global = "%g = memref.get_global @table : memref<1xi32>\n  %unused"
    table = """"memref.global"() <{sym_name = "table", type = memref<1xi32>, initial_value,
        sym_visibility = "private"}> : () -> ()"""
    _, module = parse(
        f"{table}\nfunc.func private @other()\n{FUNCTIONS.replace('%unused', uses_global)}"
    )
    before = structure(module)
    make_reproducer("cse", module.ops.last, tmp_path / "r.mlir")
    assert structure(module) == before
    _, loaded = read_reproducer(tmp_path / "r.mlir").load()
    loaded.verify()
    main, _, double = loaded.ops
    assert [op.sym_name.data for op in loaded.ops] == ["main", "table", "double"]
    assert (str(main), double.is_declaration) == (str(module.ops.last), True)
    subprocess.run(
        [mlir_opt, "--run-reproducer", tmp_path / "r.mlir"], check=True, capture_output=True
    )


def test_an_op_that_uses_outside_values_is_refused(tmp_path):
    add = parse()[1].ops.first.body.block.first_op
    with pytest.raises(ReproError, match=r"arith\.addi uses %x, which is defined outside"):
        make_reproducer("cse", add, tmp_path / "r.mlir")
    assert not list(tmp_path.iterdir())


def test_real_mlir_opt_runs_our_file_whatever_its_strings(here, mlir_opt):
    manager = PassManager("builtin.module(func.func(cse),canonicalize)")
    manager.enable_reproducer("ours.mlir")

    class Fails(PassInstrumentation):
        def after_pass(self, event):
            raise ValueError('0xnot hex "é" #-}\n// -----')

    manager.add_instrumentation(Fails())
    with pytest.raises(ValueError, match="not hex"):
        manager.run(*parse())
    command = [mlir_opt, "--run-reproducer", "--split-input-file", "ours.mlir"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("arith.addi") == 1
    assert read_reproducer("ours.mlir").failure.message == '0xnot hex "é" #-}\n// -----'


@pytest.mark.slow
def test_we_run_real_mlir_opts_crash_reproducer(here, mlir_opt):
    source = f"""
    func.func @places() -> (tensor<2xf32>, tensor<1xi8>) attributes {{note = "é\\22"}} {{
      %0 = arith.constant dense<[0x7F800000, 1.0]> : tensor<2xf32> loc("é.py":1:2 to 3:4)
      %1 = arith.constant dense_resource<blob> : tensor<1xi8>
        loc(fused<"m">["a":1, "n"("b":5:6 to :9)])
      return %0, %1 : tensor<2xf32>, tensor<1xi8> loc(callsite("f" at "c":7:8))
    }}
    {FUNCTIONS}
    {{-# dialect_resources: {{builtin: {{blob: "0x010000002A"}}}} #-}}"""
    pipeline = "--pass-pipeline=builtin.module(func.func(cse),canonicalize,transform-interpreter)"
    flags = [pipeline, "--mlir-print-debuginfo", "--mlir-pass-pipeline-crash-reproducer=r.mlir"]
    subprocess.run([mlir_opt, *flags], input=source, capture_output=True, text=True)
    stored = read_reproducer("r.mlir")
    assert stored.failure is None
    assert "max-iterations=10" in str(stored.pipeline)
    function, first, second, end, *_ = list(stored.load()[1].walk())[1:]
    assert function.attributes["note"] == builtin.StringAttr('é"')
    assert first.value.get_values() == (float("inf"), 1.0)
    if hasattr(first, "location"):  # Early releases of xDSL keep none.
        assert (first.location.filename.data, first.location.column.data) == ("é.py", 2)
        assert (second.location.metadata.data, type(end.location)) == ("m", builtin.CallSiteLoc)

    # Without the pass that was there to fail.
    Path("r.mlir").write_text(
        re.sub(r", *transform-interpreter{.*}", "", Path("r.mlir").read_text())
    )
    replayed = run("repro-opt", "--run-reproducer", "r.mlir")
    assert (replayed.returncode, replayed.stdout.count("arith.addi")) == (0, 1)
    assert "0x010000002A" in replayed.stdout
    stock = run(
        "xdsl-opt", "--print-debuginfo", stdin=run("repro", "show", "--ir", "r.mlir").stdout
    )
    assert (stock.returncode, stock.stdout.count("0x010000002A")) == (0, 1), stock.stderr


@pytest.mark.parametrize(
    ("text", "pipeline", "verify_each"),
    [
        ("\ufeff" + ("module {\n}\n" + trailer()).replace("\n", "\r\n"), "cse", True),
        (f"// {{-# not this\n{trailer()}module {{}} // nor this", "cse", True),
        ("module {}" + trailer("dce") + trailer("cse, dce"), "cse,dce", True),
        ("module {}" + trailer(r"a{b=\22c\" d=\\\C3\A9é}"), 'a{b="c" d=\\éé}', True),
        ("module {}" + trailer("builtin.module(any())"), "", True),
        ("module {}" + trailer(extra=', "other.group": {x: true}'), "cse", True),
        (
            "// configuration: -pass-pipeline='func(cse, dce), cse' -verify-each\nmodule {}",
            "func.func(cse,dce),cse",
            True,
        ),
        (
            "// configuration: -pass-pipeline='cse'\n// note: verifyPasses=false\nmodule {}",
            "cse",
            False,
        ),
        (
            "// configuration: -pass-pipeline='unknown<{anonymous}::P<a, b>>'\nmodule {}",
            "unknown<{anonymous}::P<a, b>>",
            True,
        ),
    ],
)
def test_forms_found_in_the_wild(text, pipeline, verify_each, read):
    stored = read(text)
    assert (str(stored.pipeline), stored.verify_each) == (
        f"builtin.module({pipeline})",
        verify_each,
    )
    assert not stored.load()[1].ops


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("module {}", "has no pipeline"),
        (trailer(), "no IR"),
        (b"ML\xefR\x0d", "MLIR bytecode"),
        ("module {}".encode("utf-16"), "not UTF-8"),
        ("module {}" + trailer()[:50], "cut off"),
        ("module {}" + trailer("cse,\ndce"), "broken across lines"),
        ("module {}" + trailer(r"\r"), "unknown escape"),
        ("module {}" + trailer("builtin.module(cse"), "column 19"),
        ("module {}" + trailer(extra=', xdsl_repro: {format_version: "4"}'), "format version 4"),
        ("module {}" + trailer(extra=', xdsl_repro: {ir.use_order: "[1]"}'), "'ir.use_order'"),
        ('module { "a' + "x" * 5000 + "\n}" + trailer(), "closing string"),
        ("module { my.op }" + trailer(), "only in generic form"),
        ('"a.b"() {c = ' + "[" * 5000 + "]" * 5000 + "} : () -> ()" + trailer(), "too deeply"),
        ('"a.b"() {c = dense<0> : tensor<99999999999xi8>} : () -> ()' + trailer(), "1 GiB"),
        ("module {" * 251 + "}" * 251 + trailer(), "more than 250 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_their_cause(contents, cause, read):
    with pytest.raises(ReproError, match=cause) as caught:
        read(contents).load()
    assert len(str(caught.value)) < 500


def test_a_context_without_the_dialects_is_named_as_the_cause(read):
    stored, ctx = read("module { func.func private @f() }" + trailer()), Context()
    with pytest.raises(ReproError, match="the context lacks the builtin dialect"):
        stored.load(ctx)
    ctx.load_dialect(builtin.Builtin)
    with pytest.raises(ReproError, match="no registered dialect has this op"):
        stored.load(ctx)


def test_a_context_may_have_its_ops_loaded_one_by_one(read):
    (ctx := Context()).load_op(builtin.ModuleOp)
    assert not read("builtin.module {}" + trailer()).load(ctx)[1].ops


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "r.mlir", "wb") as stream:
        stream.truncate((16 << 30) + 1)
    with pytest.raises(ReproError, match="larger than 16 GiB"):
        read_reproducer(tmp_path / "r.mlir")


@pytest.mark.slow
def test_regions_as_deep_as_the_limit(tmp_path):
    op = test.TestOp()
    for _ in range(249):
        op = test.TestOp(regions=[[op, test.TestTermOp()]])
    make_reproducer("cse", module := builtin.ModuleOp([op]), tmp_path / "r.mlir")
    assert structure(read_reproducer(tmp_path / "r.mlir").load()[1]) == structure(module)
    assert run("repro-opt", "--run-reproducer", tmp_path / "r.mlir").stdout.count("test.op") == 250


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("symbol-dce", "only MLIR has"),
        ("cse{depth=1}", "an option that only MLIR has"),
        ("unknown<Foo>", "never registered"),
    ],
)
def test_what_only_mlir_has_is_said_to_be_so(pipeline, cause, read):
    with pytest.raises(ReproError, match=cause):
        PassManager(read("module {}" + trailer(pipeline)).pipeline)


def test_format_version_1_still_opens_whole():
    stored = read_reproducer(SAMPLES / "version-1.mlir")
    assert (
        str(stored.pipeline)
        == "builtin.module(func.func(options{count=2}),advised-inline,test-pass-failure)"
    )
    assert (stored.failure.step, stored.failure.type) == (2, "PassFailedException")
    manager = PassManager(stored)
    assert manager.pipeline.steps[0].pass_ == passes.Options(count=2, maybe=None)
    ctx, module = stored.load()
    add = next(op for op in module.walk() if op.name == "arith.addi")
    assert (add.result.name_hint, add.attributes["raw"]) == ("aé", builtin.BytesAttr(b"abc"))
    assert next(iter(add.lhs.uses)).operation is add
    assert isinstance(module.ops.last, passes.StrikeOp)
    with pytest.raises(PipelineFailure, match="always fails"):
        manager.run(ctx, module)
    assert "func.call" not in str(module)


def test_a_pending_file_of_format_version_1_still_opens_whole():
    stored = read_reproducer(SAMPLES / "version-1.pending.mlir")
    assert (stored.failure.kind, stored.failure.pass_name) == ("died", "test-pass-crash")
    assert stored.pipeline.steps[0].decisions
    assert structure(stored.load()[1]) == structure(parse()[1])


def test_format_version_3_still_opens_whole():
    result = replay(SAMPLES / "version-3.mlir", load=[SAMPLES / "version_3_passes.py"])
    assert (result.verdict, result.observed.signature) == ("same", result.recorded.signature)
    assert result.recorded.message.endswith("ended with exit status 3: no unit for 'speed'")


def test_format_version_2_still_opens_whole():
    golden = SAMPLES.parent / "failure" / "golden" / "golden_passes.py"
    result = replay(SAMPLES / "version-2.mlir", load=[golden])
    assert result.verdict == "same"
    assert result.observed.message == "holds a TensorSpec"
