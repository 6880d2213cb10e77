"""The interpreter gives what `mlir-runner` gives, wherever it says that a program is defined."""

import math
import os
from itertools import islice
from pathlib import Path

import pytest
from xdsl.dialects import arith, get_all_dialects
from xdsl.dialects import math as math_dialect

from repro.interpreter.behaviour import observe
from repro.interpreter.dialects.arith import ATOMIC_KINDS, FORMULAS
from repro.interpreter.executable import Executable, call_types
from repro.interpreter.inputs import constants_in, seeded_inputs
from repro.interpreter.machine import ACTIONS
from repro.interpreter.values import CannotRun, Poison
from support.native import run_natively
from support.shaped_programs import MLIR_PIPELINES, compare_across, shaped_module
from support.tools import parse

INPUTS = int(os.environ.get("REPRO_TEST_INPUTS", "8"))
"""For each function. Raise it after changing how an op is run."""

INTEGER_PAIRS = """addi subi muli shli shrsi shrui andi ori xori divsi divui floordivsi ceildivsi
    ceildivui remsi remui minsi maxsi minui maxui"""
FLOAT_PAIRS = "addf subf mulf divf minimumf maximumf minnumf maxnumf"
FLOAT_FUNCTIONS = """absf ceil floor trunc round roundeven sqrt rsqrt acos acosh asin asinh atan
    atanh cbrt cos cosh erf exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"""


def op_cases():
    """Each is an op's name, its operand types, its result types and its properties."""
    for t in ("i8", "i64"):
        yield from ((f"arith.{name}", [t, t], [t], "") for name in INTEGER_PAIRS.split())
        yield from (("arith.cmpi", [t, t], ["i1"], f"predicate = {n}") for n in range(10))
        yield from ((f"math.{name}", [t], [t], "") for name in ("absi", "ctlz", "cttz", "ctpop"))
        yield "math.ipowi", [t, t], [t], ""
        yield "arith.addui_extended", [t, t], [t, "i1"], ""
        yield from ((f"arith.mul{s}i_extended", [t, t], [t, t], "") for s in "su")
        yield from ((f"arith.{s}itofp", [t], [f], "") for s in "su" for f in ("f32", "f64"))
        yield from ((f"arith.fpto{s}i", ["f32"], [t], "") for s in "su")
        yield from (("arith.index_cast", [a], [b], "") for a, b in ((t, "index"), ("index", t)))
    for name in ("addi", "muli", "xori", "maxsi", "maxui"):
        yield f"arith.{name}", ["i1", "i1"], ["i1"], ""
    for t in ("f32", "f64"):
        yield from ((f"arith.{name}", [t, t], [t], "") for name in FLOAT_PAIRS.split())
        yield from ((f"math.{name}", [t, t], [t], "") for name in ("powf", "atan2", "copysign"))
        yield "arith.negf", [t], [t], ""
        yield "math.fma", [t, t, t], [t], ""
    yield from ((f"math.{name}", ["f64"], ["f64"], "") for name in FLOAT_FUNCTIONS.split())
    yield from (("arith.cmpf", ["f32", "f32"], ["i1"], f"predicate = {n}") for n in range(16))
    yield from ((f"arith.ext{s}i", [t], ["i32"], "") for s in "su" for t in ("i1", "i8"))
    yield from (("arith.trunci", ["i32"], [t], "") for t in ("i1", "i8"))
    yield from (("arith.bitcast", [a], [b], "") for a, b in (("i32", "f32"), ("f64", "i64")))
    yield "math.fpowi", ["f64", "i8"], ["f64"], ""
    yield "arith.extf", ["f32"], ["f64"], ""
    yield "arith.truncf", ["f64"], ["f32"], ""
    yield "arith.select", ["i1", "f32", "f32"], ["f32"], ""
    yield "vector.fma", ["vector<2xf32>"] * 3, ["vector<2xf32>"], ""
    for number, kind in enumerate(ATOMIC_KINDS):
        if kind.startswith("mul"):  # MLIR 22 cannot lower these.
            continue
        t = "f32" if kind.endswith("f") else "i8"
        yield "memref.atomic_rmw", [t, f"memref<{t}>"], [t], f"kind = {number}"


def one_op_functions():
    for number, (name, operands, results, properties) in enumerate(op_cases()):
        names = [f"%a{at}" for at in range(len(operands))]
        outputs, types = ", ".join(f"%r{at}" for at in range(len(results))), ", ".join(results)
        arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, operands, strict=True))
        yield f"""func.func @{name}_{number}({arguments}) -> ({types}) {{
          {outputs} = "{name}"({", ".join(names)}) {properties and f"<{{{properties}}}>"}
              : ({", ".join(operands)}) -> ({types})
          func.return {outputs} : {types}
        }}"""


def agree(ours, theirs, tolerance, is_near_one):
    if isinstance(ours, Poison) or repr(ours) == repr(theirs):
        return True
    return bool(tolerance) and math.isclose(
        ours, theirs, rel_tol=tolerance, abs_tol=tolerance * is_near_one
    )


@pytest.mark.slow
@pytest.mark.each_xdsl
@pytest.mark.parametrize(
    "text",
    ["\n".join(one_op_functions()), (Path(__file__).parent / "structures.mlir").read_text()],
    ids=["one op", "structures"],
)
def test_results_are_those_of_mlir_runner(mlir_opt, text):
    _, module = parse(text)
    program, calls, observations = Executable(module), [], []
    for function in program.functions():
        assert program.obstacle(function) is None
        inputs = seeded_inputs(call_types(function)[0], constants_in([function]))
        before = len(calls)
        for input in {repr(input): input for input in islice(inputs, 10 * INPUTS)}.values():
            seen = observe(program, function, input, 2000)
            assert not isinstance(seen.stop, CannotRun) or "deep" in str(seen.stop)
            if seen.why_useless() is None and all(datum.elements for datum in input):
                calls.append((function, input, [output.datum.shape for output in seen.outputs]))
                observations.append(seen)
            if len(calls) - before == INPUTS:
                break
        assert len(calls) - before >= 2, function.sym_name

    wrong = []
    for (function, input, _), seen, native in zip(
        calls, observations, run_natively(mlir_opt, text, calls), strict=True
    ):
        for output, elements in zip(seen.outputs, native, strict=True):
            tolerance = 8 * output.epsilon * (seen.spreads is not None)
            is_near_one = function.sym_name.data.startswith(("math.expm1", "math.log1p"))
            pairs = zip(output.datum.elements, elements, strict=True)
            if not all(agree(ours, theirs, tolerance, is_near_one) for ours, theirs in pairs):
                given = [datum.elements for datum in input]
                wrong.append(f"{function.sym_name}{given}: {output.datum.elements} != {elements}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 12 + len(MLIR_PIPELINES)))
def test_mlirs_passes_raise_no_alarm_on_memrefs_tensors_and_vectors(mlir_opt, seed):
    """`benchmarks/alarms.py --shaped-seeds N` tries more programs."""
    flags = MLIR_PIPELINES[seed % len(MLIR_PIPELINES)].split()
    difference, comparison = compare_across(mlir_opt, shaped_module(seed, 3), flags)
    assert difference is None
    assert comparison.coverage(str).inputs >= 5


@pytest.mark.each_xdsl
def test_every_op_of_arith_and_math_is_run_and_tested():
    ops = {op.name for op in (*arith.Arith.operations, *math_dialect.Math.operations)}
    assert ops - set(FORMULAS) == {"arith.constant", "arith.select"}
    assert set(FORMULAS) <= {case[0] for case in op_cases()}


def test_each_op_that_we_run_is_named_as_in_xdsl():
    names = {*ACTIONS, *FORMULAS}
    dialects = (get_all_dialects()[prefix]() for prefix in {name.split(".")[0] for name in names})
    assert not names - {op.name for dialect in dialects for op in dialect.operations}
