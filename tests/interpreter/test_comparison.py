"""Which changes to a function raise an alarm, and what is said of those that cannot be judged."""

import math
import subprocess

import pytest

from repro.interpreter import comparison as comparison_module
from repro.interpreter.comparison import Comparison
from repro.interpreter.data import Datum, input_from_json, input_to_json, simpler_inputs
from support.random_programs import random_module
from support.tools import parse


def function(body, arguments="%x: i32, %y: i32", result="i32", name="@f"):
    """`%r` is returned. `%0`, `%1` and `%2` are constants, and so are `%i0` and `%i1`."""
    constants = [f"%{n} = arith.constant {n} : i32" for n in range(3)]
    constants += [f"%i{n} = arith.constant {n} : index" for n in range(2)]
    end = f"func.return %r : {result}" if result else "func.return"
    lines = "\n".join([*constants, *body.split(";"), end])
    return f"func.func {name}({arguments}) -> ({result}) {{\n{lines}\n}}\n"


def compare(*stages):
    comparison = Comparison(parse(stages[0])[1])
    for number, text in enumerate(stages[1:], 1):
        if difference := comparison.advance(parse(text)[1], number):
            return difference
    return comparison.coverage(lambda stage: f"stage {stage}")


ADD = "%r = arith.addi %x, %y : i32"
FLOATS = {"arguments": "%x: f32, %y: f32, %z: f32", "result": "f32"}
MEMORY = {"arguments": "%x: i32, %m: memref<2xi32>, %i: index", "result": "i32"}
LOAD = "%r = memref.load %m[%i0] : memref<2xi32>"
SUM = "%s = arith.addf %x, %y {0} : f32; %r = arith.addf %s, %z {0} : f32"
REGROUPED = "%s = arith.addf %y, %z {0} : f32; %r = arith.addf %x, %s {0} : f32"
FAST = "fastmath<fast>"
RACE = """"scf.parallel"(%i0, %i, %i1) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> ({{
  ^b(%k: index): %v = affine.apply affine_map<(d0) -> ({})>(%k)
  %w = arith.index_cast %v : index to i32
  memref.store %w, %m[%i0] : memref<2xi32>
  scf.reduce }}) : (index, index, index) -> (); %r = arith.addi %x, %x : i32"""

HARMLESS = {
    "division by zero": ("%r = arith.divsi %x, %x : i32", "%r = arith.addi %0, %1 : i32", {}),
    "overflow under nsw": (
        "%s = arith.addi %x, %1 overflow<nsw> : i32; %r = arith.maxsi %s, %x : i32",
        "%r = arith.addi %x, %1 : i32",
        {},
    ),
    "overflow under nuw": (
        "%s = arith.muli %x, %2 overflow<nuw> : i32; %r = arith.divui %s, %2 : i32",
        "%r = arith.addi %x, %0 : i32",
        {},
    ),
    "too wide a shift": (
        "%r = arith.shli %x, %y : i32",
        "%k = arith.constant 31 : i32; %n = arith.andi %y, %k : i32; %r = arith.shli %x, %n : i32",
        {},
    ),
    "poison that nothing uses": (ADD, f"%p = arith.shli %x, %y : i32; {ADD}", {}),
    "poison that is not selected": (
        ADD,
        "%p = arith.shli %x, %y : i32; %s = arith.addi %x, %y : i32; %t = arith.constant true;"
        "%r = arith.select %t, %s, %p : i32",
        {},
    ),
    "out of bounds": (
        "%r = memref.load %m[%i] : memref<2xi32>",
        "%j = arith.andi %i, %i1 : index; %r = memref.load %m[%j] : memref<2xi32>",
        MEMORY,
    ),
    "an unused element out of bounds": (
        "%t = arith.constant dense<1> : tensor<2xi32>; %e = tensor.extract %t[%i] : tensor<2xi32>;"
        + LOAD,
        f"%e = memref.load %m[%i] : memref<2xi32>; {LOAD}",
        MEMORY,
    ),
    "expm1 as MLIR lowers it": (
        "%r = math.expm1 %x : f32",
        "%k = arith.constant 1.0 : f32; %p = math.exp %x : f32;%r = arith.subf %p, %k : f32",
        FLOATS,
    ),
    "uninitialised memory": (
        "%a = memref.alloc() : memref<2xi32>; memref.store %x, %a[%i0] : memref<2xi32>;"
        "%r = memref.load %a[%i] : memref<2xi32>",
        "%r = arith.addi %x, %0 : i32",
        MEMORY,
    ),
    "a race": (RACE.format("d0"), RACE.format("d0 floordiv 2 * 4"), MEMORY),
    "a buffer too large for the interpreter": (
        ADD,
        "%n = arith.index_cast %x : i32 to index; %k = arith.constant 4000000 : index;"
        "%c = arith.cmpi eq, %n, %i0 : index; scf.if %c { %a = memref.alloc(%k) : memref<?xi8> };"
        + ADD,
        {},
    ),
    "NaN": ("%r = arith.addf %x, %y : f32", "%r = arith.addf %y, %x : f32", FLOATS),
    "regrouping under fast-math": (SUM.format(FAST), REGROUPED.format(FAST), FLOATS),
    "cancellation under fast-math": (
        f"%k = arith.constant 1.0e+30 : f32; %s = arith.addf %x, %k {FAST} : f32;"
        f"%r = arith.subf %s, %k {FAST} : f32",
        "%r = arith.maximumf %x, %x : f32",
        FLOATS,
    ),
    "a fused multiply-add": (
        "%p = arith.mulf %x, %y : f32; %r = arith.addf %p, %z : f32",
        "%r = math.fma %x, %y, %z : f32",
        FLOATS,
    ),
}

HARMFUL = {
    "one value in four billion": (
        "%k = arith.constant 123456 : i32; %c = arith.cmpi eq, %x, %k : i32;"
        "%r = arith.select %c, %1, %0 : i32",
        "%r = arith.addi %0, %0 : i32",
        {},
        ("WrongResult", "0"),
    ),
    "a new division": (
        ADD,
        f"%q = arith.remui %x, %y : i32; {ADD}",
        {},
        ("Undefined", "undefined: arith.remui divides by zero"),
    ),
    "a new flag": (
        ADD,
        "%r = arith.addi %x, %y overflow<nsw> : i32",
        {},
        ("Undefined", "poison (arith.addi overflows under nsw)"),
    ),
    "a use before its definition": (
        ADD,
        "%r = arith.addi %s, %0 : i32; %s = arith.addi %x, %y : i32",
        {},
        ("Undefined", "undefined: arith.addi uses a value that has not been computed"),
    ),
    "a use after free": (
        LOAD,
        '%a = memref.alloc() : memref<2xi32>; "memref.copy"(%m, %a) : (memref<2xi32>,'
        " memref<2xi32>) -> (); memref.dealloc %a : memref<2xi32>;"
        "%r = memref.load %a[%i0] : memref<2xi32>",
        MEMORY,
        ("Undefined", "undefined: memref.load uses memory that was freed"),
    ),
    "a lost store": (
        f"memref.store %0, %m[%i1] : memref<2xi32>; {LOAD}",
        LOAD,
        MEMORY,
        ("WrongResult", "argument 2 at [1] is "),
    ),
    "a lost print": (
        f'printf.print_format "x={{}}", %x : i32; {ADD}',
        ADD,
        {},
        ("WrongResult", "prints ''"),
    ),
    "an endless loop": (
        ADD,
        f"%n = arith.constant 99999999999 : index; scf.for %k = %i0 to %n step %i1 {{}}; {ADD}",
        {},
        ("Endless", "does not end in "),
    ),
    "regrouping without fast-math": (
        SUM.format(""),
        REGROUPED.format(""),
        FLOATS,
        ("WrongResult", ""),
    ),
    "a wrong op under fast-math": (
        SUM.format(FAST),
        SUM.format(FAST).replace("addf", "subf", 1),
        FLOATS,
        ("WrongResult", ""),
    ),
    "the sign of zero": (
        "%k = arith.constant 0.0 : f32; %r = arith.subf %k, %x : f32",
        "%r = arith.negf %x : f32",
        FLOATS,
        ("WrongResult", "-0.0"),
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_no_alarm_where_the_original_leaves_it_open(name):
    before, after, signature = HARMLESS[name]
    coverage = compare(function(before, **signature), function(after, **signature))
    assert coverage.compared == ["@f"]
    assert coverage.inputs >= 10


@pytest.mark.parametrize("name", HARMFUL)
def test_an_alarm_says_what_happens_afterwards(name):
    before, after, signature, (effect, text) = HARMFUL[name]
    difference = compare(function(before, **signature), function(after, **signature))
    assert (difference.function, difference.effect) == ("@f", effect)
    assert difference.after.startswith(text)


def test_mlirs_own_passes_raise_no_alarm_on_random_programs(mlir_opt):
    text = random_module(seed=0, functions=4)
    flags = ["--canonicalize", "--lower-affine", "--math-uplift-to-fma", "--convert-scf-to-cf"]
    command = [mlir_opt, *flags, "--mlir-print-op-generic"]
    coverage = compare(text, subprocess.check_output(command, input=text, text=True))
    assert len(coverage.compared) >= 2


OPAQUE = '%r = "test.op"() : () -> i32'


@pytest.mark.parametrize(
    ("stages", "reason"),
    [
        ([function(OPAQUE)], "the interpreter lacks test.op"),
        ([function(ADD), function(OPAQUE)], "after stage 1, the interpreter lacks test.op"),
        ([function(ADD), function(ADD, "%x: i32, %y: i32, %z: i1")], "its signature changed"),
        ([function(ADD), "builtin.module {}"], "after stage 1, it is gone"),
        ([function(ADD, "%x: i32, %y: i32, %z: f80")], "its signature has the type f80"),
        ([function("%r = arith.divui %x, %0 : i32")], "arith.divui divides by zero"),
        ([function(ADD, "%x: i32, %y: i32, %m: memref<4096x4096xf32>")], "more than 1,048,576"),
        (
            ["func.func private @g() -> i32\n" + function("%r = func.call @g() : () -> i32")],
            "@g has no body",
        ),
    ],
)
def test_it_says_why_a_function_was_not_compared(stages, reason):
    coverage = compare(*stages)
    assert coverage.is_empty
    assert reason in coverage.skipped["@f"]
    assert reason in str(coverage)


def test_a_stage_that_cannot_be_run_is_stepped_over():
    assert compare(function(ADD), function(OPAQUE), function(ADD)).compared == ["@f"]
    assert compare(function(ADD), function(ADD), function(OPAQUE)).partly.keys() == {"@f"}
    wrong = function(ADD.replace("addi", "subi"))
    assert compare(function(ADD), function(ADD), function(OPAQUE), wrong).since == 2


def test_a_private_function_may_be_fitted_to_its_callers():
    caller = function("%r = func.call @g(%x, %0) : (i32, i32) -> i32")
    before = caller + function(ADD, name="private @g")
    assert compare(before, before.replace("addi", "subi")).compared == ["@f", "@g"]
    assert compare(before, before.replace("addi", "muli")).function == "@f"


def test_functions_in_nested_modules_are_compared():
    before = f"builtin.module {{ builtin.module @inner {{ {function(ADD)} }} }}"
    assert compare(before, before.replace("addi", "muli")).function == "@inner::@f"


def test_only_changed_functions_run_again_and_cheap_ones_get_more_inputs(monkeypatch):
    loop = "%n = arith.constant 5000 : index; scf.for %k = %i0 to %n step %i1 {};"
    _, module = parse(function(ADD) + function(loop + ADD, name="@costly"))
    comparison, checked = Comparison(module), []

    def check(baseline, program, function):
        checked.append((function.sym_name.data, len(baseline.cases)))

    monkeypatch.setattr(comparison_module.Baseline, "check", check)
    for stage, changed in enumerate(module.ops, 1):
        changed.body.block.erase_op(changed.body.block.first_op)
        comparison.advance(module, stage)
    assert checked == [("f", 100), ("costly", 6)]


def test_an_input_survives_the_file_exactly():
    input = (Datum("memref<?xf32>", (3,), (-0.0, math.nan, -math.inf)), Datum("i8", None, (-1,)))
    assert repr(input_from_json(input_to_json(input))) == repr(input)


def test_shrinking_an_input_ends_at_the_simplest_that_will_do():
    def will_do(input):
        return input[0].elements[0] < -1000 and any(x > 2.5 for x in input[1].elements)

    input = (Datum("i32", None, (-98765432,)), Datum("memref<?xf32>", (4,), (0.1, 1e9, 3.7, -0.0)))
    while simpler := next(filter(will_do, simpler_inputs(input)), None):
        input = simpler
    assert input == (Datum("i32", None, (-1001,)), Datum("memref<?xf32>", (2,), (0.0, 3.0)))
