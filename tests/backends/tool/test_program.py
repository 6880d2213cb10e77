"""What a tool is handed of a stranger's file, with the real mlir-opt."""

import os
import random
import subprocess

import pytest

from repro import read_reproducer
from repro.backends.tool.program import Program
from repro.errors import UntrustedError
from repro.pipeline.model import Option, Pipeline, Step
from repro.pipeline.syntax import parse_stored_pipeline
from repro.pipeline.tool_trust import text_for_tool
from repro.triage import replay
from support.mlir_cases import FINE, STUCK, reproducer

# `print-ir` takes any text, and a dump shows the passes in the pipelines of `inline`.
PIECES = [
    *"{}()[]\"' ,=\t\\",
    *("a", "{a b}", "'a b'", "x=1", "cse", "func.func(", "unknown<", ">", " label=b"),
    *("),sccp,any(", "},sccp,print-ir{label=", " max-iterations=7"),
]


def generated_pipeline(rng):
    def noise():
        return "".join(rng.choices(PIECES, k=rng.randint(1, 4)))

    def step():
        anchor = tuple(rng.choices(["func.func", "any", "a.b"], k=rng.randint(0, 2)))
        if rng.random() < 0.1:
            anchor += (rng.choice([f"unknown<{noise()}>", f"a{noise()}"]),)
        name, option, value = rng.choice(
            [
                ("print-ir", "label", noise()),
                ("print-ir", "label", "{" + noise() + "}"),
                ("print-ir", "label", f'"{noise()}"'),
                ("inline", "default-pipeline", "cse,print-ir{label=" + noise() + "}"),
                ("inline", "op-pipelines", "func.func(print-ir{label=" + noise() + "})"),
            ]
        )
        return Step(anchor, name, (Option(option, value),))

    return Pipeline((step(),))


def test_mlir_reads_the_pipelines_that_we_allow_as_we_do(mlir_opt):
    rng, steps, refused = random.Random(1), [], 0
    while len(steps) < 300:
        pipeline = generated_pipeline(rng)
        try:
            text_for_tool(pipeline, trust=False)
        except UntrustedError:
            refused += 1
            continue
        # MLIR rejects a second option of `print-ir`, and with it the whole pipeline.
        [step] = pipeline.steps
        if step.options[0].name != "op-pipelines" or " " not in str(step):
            steps.append(step)
    assert refused > 300
    # A pass at the top after each step keeps MLIR from merging neighbours with one anchor.
    steps = [each for step in steps for each in (step, Step((), "cse"))]
    flag = Program([str(mlir_opt)]).pipeline_flag(Pipeline(tuple(steps)))
    command = [mlir_opt, flag, "--dump-pass-pipeline", "--mlir-disable-threading"]
    said = subprocess.run(command, input="", capture_output=True, text=True).stderr
    assert said.startswith(f"Pass Manager with {len(steps)} passes:\nbuiltin.module(\n"), said[:500]

    # The dump has a line for each pass, and one for each end of an anchor.
    anchor, dumped = [], []
    for line in said.partition("\n)\n")[0].splitlines()[2:]:
        if (line := line.strip().removesuffix(",")).endswith("("):
            anchor.append(line[:-1])
        elif line == ")":
            anchor.pop()
        else:
            dumped.append((tuple(anchor), line))
    for step, (anchor, line) in zip(steps, dumped, strict=True):
        assert (anchor, line.partition("{")[0]) == (step.anchor, step.name)
        if step.name == "print-ir":
            assert bare(line) == bare(str(step))
        elif step.name == "inline":
            assert " max-iterations=4 " in line
            assert bare(str(step.options[0])) in bare(line)


def bare(text):
    """MLIR takes a value out of its braces or quotes, and prints it in braces if it has a space."""
    return text.translate(dict.fromkeys(map(ord, "{}\"' ")))


@pytest.mark.parametrize(
    "text",
    [
        "unknown<(cse),sccp,x>(cse)",
        "print-ir{label=f(a other=1)}",
        "inline{default-pipeline=print-ir{label=f(a other=1)}}",
        "print-ir{label=a'b other='}",
        "print-ir{label='},sccp,print-ir{label='}",
        "print-ir{label={a\tb}}",
        "print-ir{label=" + "{" * 5000 + "}" * 5000 + "}",
        "cs\N{CYRILLIC SMALL LETTER IE}",
    ],
    ids=lambda text: text[:50],
)
def test_what_is_outside_the_grammar_needs_trust(text, mlir_opt):
    pipeline = Pipeline(parse_stored_pipeline(f"builtin.module({text})"))
    with pytest.raises(UntrustedError, match="no telling"):
        Program([str(mlir_opt)]).call("", pipeline)
    assert text in Program([str(mlir_opt)], trust=True).pipeline_flag(pipeline)


@pytest.mark.parametrize(
    "text",
    [
        "snapshot-op-locations{filename=,}",
        "inline{op-pipelines={func.func(cse, snapshot-op-locations {filename='a'})}}",
        "inline{default-pipeline=sparsifier{gpu-triple=nvptx64}}",
    ],
)
def test_so_does_what_reaches_outside_from_within_it(text):
    with pytest.raises(UntrustedError, match=r"would (open|start)"):
        text_for_tool(Pipeline(parse_stored_pipeline(text)), trust=False)


def test_a_pipeline_as_mlir_prints_it_is_handed_on_unchanged(mlir_opt, here):
    written = (
        "inline{default-pipeline=cse,canonicalize op-pipelines=func.func(canonicalize),a.b(cse)},"
        "one-shot-bufferize,func.func(affine-loop-tile{tile-sizes=1,2}),convert-func-to-llvm,"
        "nvvm-attach-target,print-ir{label='a b'},sparsification-and-bufferization"
    )
    flags = [f"--pass-pipeline=builtin.module({written})", "--mlir-generate-reproducer=r.mlir"]
    subprocess.run([mlir_opt, *flags], input=b"", capture_output=True, check=True)
    pipeline = read_reproducer("r.mlir").pipeline
    assert text_for_tool(pipeline, trust=False) == str(pipeline)
    assert replay("r.mlir", tool=mlir_opt).verdict == "succeeds"


@pytest.mark.parametrize(
    "later",
    [
        "unknown<mlir::Mine>",
        "func.func(unknown<(anonymous namespace)::Mine<a, b>>{x=1})",
        "unknown<{anonymous}::Mine>",
    ],
)
def test_an_unregistered_pass_after_the_failure_is_left_out(later, mlir_opt, here):
    result = replay(reproducer(STUCK, f"func.func(affine-loop-unroll),{later}"), tool=mlir_opt)
    assert result.observed.pass_name == "affine-loop-unroll"
    assert "left out 1 step" in result.notes[0]


def test_no_pass_hides_in_the_name_of_an_unregistered_one():
    steps = parse_stored_pipeline("unknown<a(cse),sccp,b>")
    assert text_for_tool(Pipeline(steps), trust=False) == "builtin.module(unknown<a)"


INVALID = "func.func @f(%a: i32) -> i64 {{ return {attribute} %a : i32 loc({location}) }}"


@pytest.mark.parametrize(
    ("location", "attribute"),
    [
        ('"side.txt":1:1', ""),
        ('"HERE/side.txt":1:1 to 2:2', ""),
        (r'"\73ide.txt\00":1:1', ""),
        ('\0"side.txt" // a\n : 0x1 // b\r:\t1', ""),
        ('"name"("side.txt":1:1)', ""),
        ('fused<"a">[unknown,"side.txt":1:1]', ""),
        ('callsite("a":1:1 at"side.txt":1:1)', ""),
        ('"side.txt":1:1', "{a = #x.y<//>}"),
    ],
)
def test_the_file_in_a_location_is_not_quoted(location, attribute, mlir_opt, here):
    (here / "side.txt").write_text("private\nprivate\n")
    ir = INVALID.format(location=location.replace("HERE", str(here)), attribute=attribute)
    trusted, untrusted = (
        Program([str(mlir_opt)], trust=trust).call(ir, None, ["--allow-unregistered-dialect"]).said
        for trust in (True, False)
    )
    assert "private" in trusted.text()
    lines = trusted.text().splitlines()
    assert untrusted.text().splitlines() == [x for x in lines if x != "private" and x[0] != "^"]


def test_nor_is_it_opened_for_text_or_bytecode(mlir_opt, here):
    ir = INVALID.format(location='"pipe":1:1', attribute="")
    flags = ["--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0", "--emit-bytecode"]
    made = subprocess.run([mlir_opt, *flags], input=ir.encode(), capture_output=True, check=True)
    os.mkfifo("pipe")  # Opening it would wait for a writer.
    program = Program(["timeout", "20", str(mlir_opt)])
    assert "doesn't match function result type" in program.call(ir, None).said.text()
    printed = program.call(made.stdout, None, ["--mlir-print-debuginfo"], for_output=True)
    assert 'loc("pipe":1:1)' in printed.output


def test_locations_and_strings_come_back_as_they_were(mlir_opt):
    ir = f'module attributes {{x.a = ["a", ":1:2", "\\"b\\":1:2"]}} {{ {FINE} }} loc("a.py":1:2)'
    trusted, untrusted = (
        Program([str(mlir_opt)], trust=trust).call(
            ir, None, ["--mlir-print-debuginfo"], for_output=True
        )
        for trust in (True, False)
    )
    assert 'loc("a.py":1:2)' in untrusted.output
    assert untrusted.output == trusted.output


def test_a_command_passes_its_trust_on_to_the_tool(mlir_opt, here):
    (here / "side.txt").write_text("private\n")
    path = reproducer('module {} loc("side.txt":1:1)\n', "transform-interpreter")
    trusted, untrusted = (replay(path, tool=mlir_opt, trust=t).observed for t in (True, False))
    assert "private" in trusted.traceback
    assert "private" not in untrusted.traceback
    assert untrusted.signature == trusted.signature
