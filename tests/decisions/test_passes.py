import dataclasses
import itertools
import random
import shutil
import subprocess
import sys

import pytest
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.interpreter import Interpreter
from xdsl.interpreters.arith import ArithFunctions
from xdsl.interpreters.cf import CfFunctions
from xdsl.interpreters.func import FuncFunctions
from xdsl.interpreters.scf import ScfFunctions
from xdsl.passes import ModulePass

from decisions.support import advised_by, parse, read_strictly, step, transform
from repro import PassManager, PipelineFailure
from repro.decisions import logging_to, read_log
from repro.decisions.policy import PolicyError
from repro.pipeline.options import MODEL_OPTION
from repro_passes.advised_inline import AdvisedInlinePass
from repro_passes.advised_score import AdvisedScorePass
from repro_passes.advised_unroll import AdvisedUnrollPass
from support import tools

ALWAYS_INLINE = advised_by(AdvisedInlinePass, lambda inputs: 1)
LARGEST_FACTOR = advised_by(AdvisedUnrollPass, lambda inputs: inputs["mask"].index(1))
SIGNATURE = "(i32, i32) -> (i32, i32)"

# Counts its first argument's low bits down by calling itself.
RECURSIVE = f"""
func.func private @f0(%a: i32, %b: i32) -> (i32, i32) {{
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %n = arith.andi %a, %three : i32
  %done = arith.cmpi slt, %n, %one : i32
  cf.cond_br %done, ^stop, ^again
^stop:
  func.return %b, %a : i32, i32
^again:
  %m = arith.subi %n, %one : i32
  %s = arith.addi %a, %b : i32
  %x, %y = func.call @f0(%m, %s) : {SIGNATURE}
  func.return %x, %y : i32, i32
}}
"""


class Programs:
    """Random programs of calls, branches and loops, in which every value reaches the result."""

    def __init__(self, rng):
        self.rng = rng
        self.names = (f"%v{n}" for n in itertools.count())

    def module(self):
        return RECURSIVE + "".join(self.function(number) for number in range(1, 4))

    def function(self, number):
        lines = []
        a, b = self.statements(lines, number, "%a", "%b", 0)
        if self.rng.random() < 0.4:
            lines.append(f"%c = arith.cmpi slt, {a}, {b} : i32\ncf.cond_br %c, ^early, ^late")
            lines.append(f"^early:\nfunc.return {b}, %a : i32, i32\n^late:")
            a, b = self.statements(lines, number, a, b, 1)
        body = "\n".join([*lines, f"func.return {a}, {b} : i32, i32"])
        name = "@main" if number == 3 else f"private @f{number}"
        return f"func.func {name}(%a: i32, %b: i32) -> (i32, i32) {{\n{body}\n}}\n"

    def statements(self, lines, number, a, b, depth):
        for _ in range(self.rng.randint(1, 2)):
            x, y = next(self.names), next(self.names)
            kind = self.rng.choice(["mix", "call", "call", "loop", "loop"][: 5 - depth])
            if kind == "mix":
                lines.append(f"{x} = arith.subi {a}, {b} : i32\n{y} = arith.xori {x}, {a} : i32")
            elif kind == "call":
                callee = self.rng.randrange(number)
                lines.append(f"{x}, {y} = func.call @f{callee}({a}, {b}) : {SIGNATURE}")
            else:
                self.loop(lines, number, a, b, depth, f"{x}, {y}")
            a, b = x, y
        return a, b

    def loop(self, lines, number, a, b, depth, results):
        lb, ub, by, i, p, q, r, s = itertools.islice(self.names, 8)
        start, stride = self.rng.randint(-5, 5), self.rng.randint(1, 3)
        span = self.rng.randint(-1, 19 if number == 3 and depth == 0 else 4) * stride
        for name, value in [(lb, start), (ub, start + span + self.rng.randint(0, 1)), (by, stride)]:
            lines.append(f"{name} = arith.constant {value} : i32")
        lines.append(
            f"{results} = scf.for {i} = {lb} to {ub} step {by} "
            f"iter_args({p} = {a}, {q} = {b}) -> (i32, i32) : i32 {{\n"
            f"{r} = arith.muli {q}, {i} : i32\n{s} = arith.addi {r}, {p} : i32"
        )
        x, y = self.statements(lines, number, q, s, depth + 1)
        lines.append(f"scf.yield {x}, {y} : i32, i32\n}}")


def interpret(module, *arguments):
    interpreter = Interpreter(module)
    for functions in (ArithFunctions(), CfFunctions(), FuncFunctions(), ScfFunctions()):
        interpreter.register_implementations(functions)
    return interpreter.call_op("main", tuple(IntegerAttr(value, i32) for value in arguments))


def random_passes(rng):
    def any_allowed(inputs):
        return rng.choice([index for index, flag in enumerate(inputs["mask"]) if flag])

    inline = advised_by(AdvisedInlinePass, lambda inputs: rng.random() < 0.7)
    return rng.sample([inline, advised_by(AdvisedUnrollPass, any_allowed)], 2)


@pytest.mark.parametrize("seed", range(25))
def test_programs_compute_the_same_under_random_advice(seed):
    rng = random.Random(seed)
    text = Programs(rng).module()
    inputs = [(rng.randint(-99, 99), rng.randint(-99, 99)) for _ in range(2)]
    module = parse(text)
    expected = [interpret(module, *arguments) for arguments in inputs]
    for pass_ in random_passes(rng):
        pass_.apply(None, module)
        module.verify()
        assert [interpret(module, *arguments) for arguments in inputs] == expected


def counting_loop(lb, ub, stride, type_):
    return f"""
func.func @main(%seed: i32) -> i32 {{
  %lb = arith.constant {lb} : {type_}
  %ub = arith.constant {ub} : {type_}
  %by = arith.constant {stride} : {type_}
  %r = scf.for %i = %lb to %ub step %by iter_args(%sum = %seed) -> (i32) : {type_} {{
    %index = arith.index_cast %i : {type_} to index
    %wide = arith.index_cast %index : index to i32
    %twice = arith.addi %sum, %sum : i32
    %next = arith.addi %twice, %wide : i32
    scf.yield %next : i32
  }}
  func.return %r : i32
}}"""


@pytest.mark.parametrize(
    "bounds", [(-128, 127, 8), (-128, 127, 7), (0, 127, 1), (0, 32, 1), (120, 127, 2)]
)
def test_unrolling_does_not_overflow_a_narrow_type(bounds):
    text = counting_loop(*bounds, "i8")
    unrolled = transform(LARGEST_FACTOR, text)
    assert unrolled.count("index to i32") > 1
    assert interpret(parse(unrolled), 1) == interpret(parse(text), 1)


def test_the_longest_loop_unrolls():
    text = counting_loop(-(2**63), 2**63 - 1, 1, "i64")
    assert transform(LARGEST_FACTOR, text).count("index to i32") == 16 + 15


def test_a_forbidden_factor_is_an_error():
    with pytest.raises(PolicyError, match=r"\(loop in @main\), but the mask allows only \[3, 4\]"):
        transform(advised_by(AdvisedUnrollPass, lambda inputs: 0), counting_loop(0, 3, 1, "i8"))


def chain(length, calls_each):
    text = 'func.func private @f0() {\n"test.op"() : () -> ()\nfunc.return\n}\n'
    for n in range(1, length + 1):
        calls = f"func.call @f{n - 1}() : () -> ()\n" * calls_each
        text += f"func.func {'' if n == length else 'private'} @f{n}() {{\n{calls}func.return\n}}\n"
    return text


@pytest.mark.slow
def test_a_chain_longer_than_pythons_stack_is_inlined():
    text = "}\n".join(reversed(chain(1100, 1).split("}\n")[:-1])) + "}\n"
    assert transform(AdvisedInlinePass(), text).count("func.func") == 1


def test_growth_is_bounded(monkeypatch):
    monkeypatch.setattr("repro_passes.advised_inline.MAX_CALLER_OPS", 50)
    module = parse(transform(ALWAYS_INLINE, chain(12, 2)))
    assert 25 < max(len(list(function.body.walk())) for function in module.ops) <= 50


SMALL = (
    """
func.func @large(%x: i32) -> i32 {
"""
    + '"test.op"() : () -> ()\n' * 20
    + """func.return %x : i32
}
func.func @caller(%x: i32) -> i32 {
  %y = func.call @large(%x) : (i32) -> i32
  func.return %y : i32
}
"""
    + counting_loop(0, 40, 1, "i32")
)


@pytest.mark.slow
def test_a_models_run_replays_with_no_model_no_onnxruntime_and_no_trust(tmp_path, mock_models):
    passes = {"inline": AdvisedInlinePass, "unroll": AdvisedUnrollPass}
    for kind, pass_class in passes.items():
        model = shutil.copytree(mock_models[kind].parent, tmp_path / kind)
        with step() as lines:
            output = transform(pass_class(str(model)), SMALL)
        assert output != transform(pass_class(), SMALL)
        shutil.rmtree(model)
        script = f"""
import sys
sys.modules.update(onnxruntime=None, onnx=None, numpy=None)
from xdsl.xdsl_opt_main import xDSLOptMain
from repro.pipeline.model import Journal, current_journal
current_journal.set(Journal([].append, stored={lines!r}, trusted=False))
xDSLOptMain(args=["-p", 'advised-{kind}{{model="{model}"}}']).run()
"""
        replayed = subprocess.check_output([sys.executable, "-c", script], input=SMALL, text=True)
        assert replayed.strip() == output
        assert dataclasses.fields(pass_class)[0].metadata == {MODEL_OPTION: True}


def test_an_unusual_decision_survives_shrinking():
    with step() as lines:
        transform(ALWAYS_INLINE, SMALL)
    larger = SMALL.replace('"test.op"() : () -> ()\n', "", 5)
    assert "func.call" in transform(AdvisedInlinePass(), larger)
    with step(stored=lines, lenient=True):
        assert "func.call" not in transform(AdvisedInlinePass(), larger)


def test_the_score_rewards_both_passes_with_the_final_op_count(tmp_path):
    module = parse(SMALL)
    with logging_to(tmp_path / "run.log"):
        for pass_ in (ALWAYS_INLINE, AdvisedUnrollPass(), AdvisedScorePass()):
            pass_.apply(None, module)
    ops = len(list(module.walk()))
    assert [row[3] for row in read_strictly(tmp_path / "run.log")] == [ops]
    assert [row[3] for row in read_strictly(tmp_path / "run.unroll_decision.log")] == [ops]
    features = next(read_log(tmp_path / "run.log")).features
    assert (features["inlining_default"], features["inlining_decision"]) == (0, 1)


def test_the_score_is_not_for_each_function():
    with pytest.raises(PipelineFailure, match="run this pass at module level"):
        PassManager("builtin.module(func.func(advised-score))").run(*tools.parse())


@pytest.mark.parametrize("order", [1, -1])
def test_one_pass_may_call_two_advised_passes(order):
    class Both(ModulePass):
        name = "both"

        def apply(self, ctx, op):
            for pass_ in [ALWAYS_INLINE, AdvisedScorePass()][::order]:
                pass_.apply(ctx, op)

    ctx, module = tools.parse()
    PassManager(Both()).run(ctx, module)
    assert "func.call" not in str(module)
