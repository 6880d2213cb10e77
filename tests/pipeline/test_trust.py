"""The trust section of docs/limits.md, in its order."""

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest
import xdsl.transforms
from xdsl.dialects.builtin import StringAttr
from xdsl.passes import ModulePass
from xdsl.transforms.apply_pdl import ApplyPDLPass
from xdsl.transforms.mlir_opt import MLIROptPass
from xdsl.transforms.transform_interpreter import TransformInterpreterPass

from repro import PassManager, PipelineFailure, ReproError, make_reproducer, read_reproducer
from repro.errors import UntrustedError
from repro.pipeline.model import EMITTER
from repro.system.literals import quote
from repro.triage import bisect, profile, reduce, replay, show, triage
from support import passes
from support.tools import parse, run

pytestmark = pytest.mark.usefixtures("here")

TOUCH = "mlir-opt{executable=touch arguments=owned}"


def write(pipeline, ir="module {}", **group):
    entries = ", ".join(f"{key}: {quote(json.dumps(value))}" for key, value in group.items())
    resources = f"mlir_reproducer: {{pipeline: {quote(pipeline)}}}, xdsl_repro: {{{entries}}}"
    Path("r.mlir").write_text(f"{ir}\n{{-# external_resources: {{{resources}}} #-}}")
    return "r.mlir"


def stored(pass_, ir="module {}"):
    make_reproducer(pass_, parse(ir)[1], "r.mlir")
    return read_reproducer("r.mlir")


def schedule(**sequences):
    """IR in which each named sequence runs a pipeline."""
    any_op = '!transform.op<"builtin.module">'
    bodies = "".join(
        f"""transform.named_sequence @{name}(%m: {any_op}) {{
          %0 = transform.apply_registered_pass "{text}" to %m : ({any_op}) -> {any_op}
          transform.yield }}"""
        for name, text in sequences.items()
    )
    return f"module attributes {{transform.with_named_sequence}} {{ {bodies} }}"


@dataclass(frozen=True)
class Settings:
    cache_dir: str = ""
    colour: passes.Colour = passes.Colour.RED


@dataclass(frozen=True)
class Janitor:
    victim: str

    def __del__(self):
        Path(self.victim).unlink()


@dataclass(frozen=True)
class Typed(ModulePass):
    name = "typed"

    label: str = ""
    output: str = ""
    settings: tuple[Settings, ...] | None = None
    inner: ModulePass | None = None
    anything: Any = None

    def apply(self, ctx, op):
        if self.inner is not None:
            self.inner.apply(ctx, op)


@dataclass(frozen=True)
class MyOpt(MLIROptPass):
    name = "my-opt"


@dataclass(frozen=True)
class MyPdl(ApplyPDLPass):
    name = "my-pdl"


@dataclass(frozen=True)
class MyInterpreter(TransformInterpreterPass):
    name = "my-interpreter"

    def apply(self, ctx, op):
        super().apply(ctx, op)


def test_reading_and_loading_import_nothing_that_the_file_names(here, monkeypatch):
    (here / "unasked.py").write_text("open('owned', 'w')")
    monkeypatch.syspath_prepend(here)
    group = {"pass_origins": {"cse": "unasked"}, "dialect_origins": {"unasked": ["unasked"]}}
    file = read_reproducer(write("cse", '"unasked.op"() : () -> ()', **group))
    for use in (file.load, lambda: PassManager(file, trust=True)):
        with pytest.raises(ReproError, match="--load=unasked"):
            use()
    assert "unasked" not in sys.modules
    assert not (here / "owned").exists()


@pytest.mark.parametrize(
    ("pipeline", "action"),
    [
        (TOUCH, "start the program touch owned"),
        ("func.func(mlir_opt)", "start the program mlir-opt"),
        ("apply-eqsat-pdl", "start the program mlir-opt"),
        ("apply-pdl{pdl_file=secret}", "open 'secret'"),
        ("eqsat-add-costs{cost-file=secret}", "open 'secret'"),
    ],
)
def test_xdsls_passes_need_trust_to_reach_outside(pipeline, action):
    file = read_reproducer(write(pipeline))
    for way in (file, file.pipeline, ["cse", file.pipeline]):
        with pytest.raises(ReproError, match=f"{action}(.|\n)*--trust"):
            PassManager(way)
    assert len(PassManager(file, trust=True).pipeline) == 1


def test_every_pass_of_xdsls_that_reaches_outside_is_known():
    """By its source, so that a new release which adds one fails here."""
    reaching = set()
    for path in Path(xdsl.transforms.__path__[0]).rglob("*.py"):
        source = path.read_text()
        names = re.findall(r'^    name = "([\w-]+)"', source, re.MULTILINE)
        for option in re.findall(r"(?<![\w.])open\((?:self\.)?(\w+)", source):
            reaching |= {f"{name}{{{option}=x}}" for name in names}
        if re.search(r"MLIROptPass\(|subprocess|os\.system", source):
            reaching |= set(names)
    assert len(reaching) > 4
    for pipeline in reaching:
        with pytest.raises(UntrustedError):
            PassManager(read_reproducer(write(pipeline)))


@pytest.mark.parametrize("target", ["riscemu", "mlir{to=x}"])
def test_so_does_a_target_that_may_reach_outside(target):
    with pytest.raises(UntrustedError, match="the target"):
        replay(write(f"{EMITTER}{{target='{target}'}}"))


@pytest.mark.parametrize(
    "pass_",
    [
        MyOpt(),
        MyPdl(pdl_file=0),
        Typed(anything=Path("x")),
        passes.ReadsTable("t"),
        Typed(label="exists.txt"),
        Typed(output="new.txt"),
        Typed(settings=(Settings(cache_dir="x"),)),
        Typed(anything={"key": [StringAttr("exists.txt")]}),
        Typed(anything=(Typed(inner=passes.ReadsTable("t")),)),
    ],
    ids=repr,
)
def test_so_does_a_users_pass_at_any_depth(pass_, here):
    (here / "exists.txt").touch()
    with pytest.raises(UntrustedError, match=r"would (open|start)"):
        PassManager(stored(pass_))
    assert PassManager(stored(pass_), trust=True).pipeline.steps[0].pass_ == pass_


def test_so_does_a_pipeline_in_an_option():
    with pytest.raises(UntrustedError, match="would start"):
        PassManager(stored(Typed(anything=PassManager(f"func.func({TOUCH})").pipeline)))


@pytest.mark.parametrize(
    ("pass_", "sequences"),
    [
        (TransformInterpreterPass(), {"__transform_main": TOUCH}),
        (MyInterpreter(), {"__transform_main": f"cse,{TOUCH}"}),
        (Typed(inner=TransformInterpreterPass()), {"__transform_main": TOUCH}),
        (
            TransformInterpreterPass(),
            {"__transform_main": "transform-interpreter{entry-point=next}", "next": TOUCH},
        ),
    ],
    ids=["plain", "subclass", "in-an-option", "nested"],
)
def test_so_does_a_pass_that_the_ir_names(pass_, sequences, here):
    file = stored(pass_, schedule(**sequences))
    with pytest.raises(UntrustedError, match="touch owned"):
        PassManager(file).run(*file.load())
    assert not (here / "owned").exists()
    with pytest.raises(PipelineFailure):
        PassManager(file, trust=True).run(*file.load())
    assert (here / "owned").exists()


def test_a_harmless_schedule_fails_the_same_with_and_without_trust():
    file = stored("transform-interpreter", schedule(__transform_main="cse,no-such-pass"))
    assert PassManager(file).pipeline.steps[0].origin is None
    failures = [replay("r.mlir", trust=trust).observed for trust in (False, True)]
    assert failures[0].signature == failures[1].signature
    stored("transform-interpreter", schedule(__transform_main="cse"))
    assert replay("r.mlir").verdict == "succeeds"


@pytest.mark.parametrize(
    "value",
    [
        passes.Colour.RED,
        StringAttr("a"),
        Settings(),
        Typed(),
        PassManager("cse").pipeline,
        [{"key": Settings()}],
    ],
    ids=repr,
)
def test_a_stored_value_builds_only_what_its_option_declares(value):
    with pytest.raises(UntrustedError, match=r"'label' of 'typed' would hold .* does not allow"):
        PassManager(stored(Typed(label=value)))
    for pass_, trust in ((Typed(label=value), True), (Typed(anything=value), False)):
        assert PassManager(stored(pass_), trust=trust).pipeline.steps[0].pass_ == pass_


def test_and_so_does_a_field_of_a_stored_dataclass():
    with pytest.raises(UntrustedError, match="would hold a Settings"):
        PassManager(stored(Typed(settings=(Settings(colour=Settings()),))))


@pytest.mark.parametrize(
    "pass_", [Typed(label=[1, None]), Typed(settings=(Settings(colour=passes.Colour.GREEN),))]
)
def test_plain_data_and_declared_classes_need_no_trust(pass_):
    assert PassManager(stored(pass_)).pipeline.steps[0].pass_ == pass_


@pytest.mark.parametrize(
    "value",
    [
        ["dataclass", "repro:Step", {}],
        ["dataclass", "repro.pipeline.model:Step", {"anchor": ["tuple"], "name": "cse"}],
        ["dataclass", "model:Step", {"anchor": ["tuple"], "name": "cse"}],
        ["pass", {"text": "anchored-step", "exact": {}, "origin": "anchors"}],
        ["dataclass", f"{__name__}:Janitor", {"victim": "r.mlir"}],
    ],
    ids=str,
)
@pytest.mark.parametrize("version", [1, 2])
def test_some_classes_are_never_built(value, version):
    path = write("typed", options={"typed#1": {"anything": value}}, format_version=version)
    with pytest.raises(ReproError, match=r"own class|needs the|malformed"):
        PassManager(read_reproducer(path), trust=True)
    assert Path(path).exists()


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("snapshot-op-locations{filename=owned}", "would open 'owned'"),
        ("x{to=../owned}", "would open '../owned'"),
        ("inline{default-pipeline=snapshot-op-locations{filename={{owned}}}}", "would open"),
        ("inline{default-pipeline=snapshot-op-locations{'filename'=owned}}", "no telling"),
        ("inline{default-pipeline=snapshot-op-locations{{filename}=owned}}", "no telling"),
        ("gpu-module-to-binary", "GPU toolchain"),
        ("inline{default-pipeline=gpu-lower-to-nvvm-pipeline}", "GPU toolchain"),
    ],
)
def test_what_a_tool_may_not_be_told(pipeline, cause, mlir_opt):
    with pytest.raises(UntrustedError, match=cause):
        replay(write(f"builtin.module({pipeline})"), tool=mlir_opt)


def test_a_tool_may_run_a_pipeline_in_an_option(mlir_opt):
    path = write("builtin.module(inline{default-pipeline=canonicalize{max-iterations=2}})")
    assert replay(path, tool=mlir_opt).verdict == "succeeds"


def test_the_ir_is_checked_as_the_tool_prints_it(mlir_opt, here):
    ir = r"""module attributes {transform.with_named_sequence} {
      func.func @f() { return }
      transform.named_sequence @__transform_main(%m: !transform.any_op) {
        %f = transform.structured.match ops{["func.func"]} in %m
          : (!transform.any_op) -> !transform.any_op
        %0 = "transform.apply_registered_pas\73"(%f)
          <{pass_name = "snapshot-op-locations", options = {filename = "owned"}}>
          : (!transform.any_op) -> !transform.any_op
        transform.yield
    } }"""
    path = write("builtin.module(transform-interpreter)", ir)
    with pytest.raises(UntrustedError, match="apply_registered_pass"):
        replay(path, tool=mlir_opt)
    with pytest.raises(UntrustedError, match="apply_registered_pass"):
        reduce(path, "out.mlir", tool=mlir_opt)
    assert not (here / "owned").exists()
    replay(path, tool=mlir_opt, trust=True)
    assert (here / "owned").exists()
    with pytest.raises(ReproError, match="cannot read the IR"):
        replay(write("builtin.module(cse)", "no.such_op"), tool=mlir_opt)


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        ({"timeout": -1}, "'timeout' .* a number from 0 to"),
        ({"step_seconds": [10**400]}, "'step_seconds' .* each item a number"),
        ({"step_seconds": [float("nan")]}, "'step_seconds'"),
        ({"ops": 1.5}, "'ops' .* an integer"),
        ({"pending": True}, "'pending' .* without quotes"),
    ],
)
def test_a_bad_value_in_the_group_names_its_cause(group, cause):
    with pytest.raises(ReproError, match=cause):
        read_reproducer(write("cse", **group))


SLOW_DIALECT = """
import time
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition

@irdl_op_definition
class Slow(IRDLOperation):
    name = "slow.op"

    @classmethod
    def parse(cls, parser):
        time.sleep(600)

SlowDialect = Dialect("slow", [Slow])
"""


@pytest.mark.parametrize(
    "command",
    [
        lambda **options: replay("r.mlir", timeout=0.1, **options),
        lambda **options: profile("r.mlir", timeout=0.1, **options),
        lambda **options: bisect("r.mlir", "out.mlir", check="true", timeout=0.1, **options),
        lambda **options: reduce("r.mlir", "out.mlir", timeout=0.1, **options),
        lambda **options: reduce("r.mlir", "out.mlir", max_time=0.2, **options),
    ],
    ids=["replay", "profile", "bisect", "reduce", "max-time"],
)
def test_time_limits_cover_parsing(command, here, monkeypatch):
    monkeypatch.setattr("repro.limits._LEAST_PARSE_SECONDS", 0.1)
    (here / "slow.py").write_text(SLOW_DIALECT)
    write("cse", "slow.op")
    with pytest.raises(ReproError, match="the time ran out"):
        command(load=["slow.py"])


@pytest.mark.slow
def test_parsing_gets_at_least_five_seconds_in_repro_opt_too(here):
    (here / "slow.py").write_text(SLOW_DIALECT)
    began = time.monotonic()
    flags = ["--run-reproducer", "--load=slow.py", "--timeout=0.1"]
    result = run("repro-opt", *flags, write("cse", "slow.op"))
    assert result.returncode == 124
    assert "before the IR had been parsed" in result.stderr
    assert time.monotonic() - began > 5


@pytest.mark.parametrize("group", [{"timeout": 10**8}, {"step_seconds": [10**8]}])
def test_a_recorded_time_cannot_hold_triage(group, here, monkeypatch):
    monkeypatch.setattr(import_module("repro.triage.workers"), "MAX_TRIAGE_SECONDS", 0.2)
    write("misbehave{how=spin_natively}", **group)
    with ThreadPoolExecutor(1) as executor:
        [found] = triage(here, load=[passes.__name__], executor=executor).groups
    assert found.failure.message == "no result after 0.2 s"


def test_dense_constants_count_in_total(monkeypatch):
    monkeypatch.setattr("repro.compat.parsers.file_parser.MAX_DENSE_BYTES", 100_000)
    constant = "arith.constant dense<-3> : tensor<100x100xi64>\n"
    _, module = read_reproducer(write("cse", constant)).load()
    assert module.is_structurally_equivalent(parse(constant)[1])
    with pytest.raises(ReproError, match="dense constants add up to"):
        read_reproducer(write("cse", constant * 2)).load()


def test_control_characters_are_escaped(capfd):
    def file(pipeline):
        path = Path(write(pipeline, r'module { "x.\1B[31m"() : () -> () }'))
        allowed = "xdsl_repro: {allow_unregistered_dialect: true}"
        path.write_text(path.read_text().replace("xdsl_repro: {}", allowed))
        return path

    reduce(path := file("test-pass-crash{on='x.\x1b[31m'}"), "-")
    said = [capfd.readouterr().out, str(replay(path))]
    said += [show(path, format=format) for format in ("text", "markdown", "ir")]
    result = run("repro-opt", "--run-reproducer", "--mlir-print-ir-before-all", file("cse"))
    for text in (*said, result.stdout, result.stderr):
        assert "[31m" in text
        assert "\x1b" not in text


def test_an_invisible_character_does_not_hide_the_rest_of_a_printed_command():
    from repro.display import shell_command

    assert shell_command(["--load=it's\x1b1.py"]) == r"$'--load=it\x27s\x1b1.py'"
