"""Which changes to a function raise an alarm, and what is said of those that cannot be judged."""

import math
import random
import subprocess
import tracemalloc

import pytest
from xdsl.dialects.builtin import f16

from repro.interpreter import arrays, machine
from repro.interpreter import comparison as comparison_module
from repro.interpreter.comparison import Comparison
from repro.interpreter.data import Datum, input_from_json, input_to_json, simpler_inputs
from repro.interpreter.values import FLOAT_FORMATS, _round_to_format, fitter
from support.random_programs import random_module
from support.tools import parse

pytestmark = pytest.mark.each_xdsl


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
VIEW = "memref<2xi32, strided<[?], offset: ?>>"
VIEWED = {"arguments": f"%m: {VIEW}"}
LOAD_VIEW = f"%r = memref.load %m[%i1] : {VIEW}"
SQUARE = "memref<2x2xi32, strided<[?, ?]>>"
SUMMING = {"arguments": "%m: memref<4xi32>, %s: memref<i32>", "result": ""}
ADD_TO_SUM = """%e = memref.load %m[%k] : memref<4xi32>; %o = memref.load %s[] : memref<i32>
  %t = arith.addi %o, %e : i32; memref.store %t, %s[] : memref<i32>"""
ADD_ATOMICALLY = """%e = memref.load %m[%k] : memref<4xi32>
  %o = "memref.atomic_rmw"(%e, %s) <{kind = 1}> : (i32, memref<i32>) -> i32"""
THROUGH_SCRATCH = """%a = memref.alloc() : memref<i32>; %e = memref.load %s[] : memref<i32>
  memref.store %e, %a[] : memref<i32>; %t = memref.load %a[] : memref<i32>
  memref.store %t, %m[%k] : memref<4xi32>"""
LINALG_SUM = """linalg.generic {{indexing_maps = [affine_map<(a) -> (a)>, affine_map<(a) -> ()>],
  iterator_types = ["{}"]}} ins(%m : memref<4xi32>) outs(%s : memref<i32>) {{
  ^b(%e: i32, %o: i32): %t = arith.addi %e, %o : i32; linalg.yield %t : i32 }}"""
PRODUCT = """linalg.generic {{indexing_maps = [affine_map<(a, b) -> ({})>,
  affine_map<(a, b) -> ()>], iterator_types = ["reduction", "reduction"]}}
  ins(%m : memref<3x3xf16>) outs(%s : memref<f16>) {{
  ^b(%e: f16, %o: f16): %t = arith.mulf %e, %o : f16; linalg.yield %t : f16 }}"""
SLICES = """%a = "tensor.extract_slice"(%t, %i) <{static_offsets = array<i64: -9223372036854775808>,
  static_sizes = array<i64: 1>, static_strides = array<i64: 1>,
  operandSegmentSizes = array<i32: 1, 1, 0, 0>}> : (tensor<2xi32>, index) -> tensor<1xi32>
  %b = tensor.cast %a : tensor<1xi32> to tensor<?xi32>
  %c = tensor.cast %b : tensor<?xi32> to tensor<3xi32>; %d = arith.addi %c, %c : tensor<3xi32>
  %e = tensor.extract %d[%i0] : tensor<3xi32>;"""
VIEWS = """
  %a = memref.subview %m[%i] [2] [1] : memref<2xi32> to memref<2xi32, strided<[1], offset: ?>>
  %b = "memref.cast"(%a) : (memref<2xi32, strided<[1], offset: ?>>) -> memref<?xi32>
  %n = "memref.dim"(%b, %i0) : (memref<?xi32>, index) -> index
  %k = "memref.rank"(%b) : (memref<?xi32>) -> index;"""
ROW = "%row = vector.extract %v[%i] : vector<2xi32> from vector<2x2xi32>;"
VECTORS = {"arguments": "%x: i32, %y: i32, %v: vector<2x2xi32>, %i: index"}
OUTER_STRIDE = """%a = memref.alloc(%i) : memref<{0}xi32>
  %d:6 = "memref.extract_strided_metadata"(%a)
    : (memref<{0}xi32>) -> (memref<i32>, index, index, index, index, index)
  %r = arith.index_cast %d#4 : index to i32"""
SCALED = """%k = arith.constant dense<[15000.0, 15000.0, -15000.0]> : vector<3xf16>
  %w = arith.mulf %v, %k : vector<3xf16>;"""
ALLOCA = '"memref.alloca"() <{operandSegmentSizes = array<i32: 0, 0>}> : () ->'
FREED = f"%a = {ALLOCA} memref<i32>; memref.dealloc %a : memref<i32>; {ADD}"

WIDE_SHIFT = "%s = arith.shli %x, %y : i32; %c = arith.cmpi slt, %s, %x : i32;"
CHOICE = "%v = scf.if %c -> (i32) { scf.yield %x : i32 } else { scf.yield %y : i32 };"
TENSOR_SUM = """%r = linalg.generic {{
  indexing_maps = [affine_map<(a) -> (a)>, affine_map<(a) -> ()>], iterator_types = ["{}"]}}
  ins(%m : tensor<4xi32>) outs(%s : tensor<i32>) {{
  ^b(%e: i32, %o: i32): %t = arith.addi %e, %o : i32; linalg.yield %t : i32 }} -> tensor<i32>"""


def loop(body):
    return f"%n = arith.constant 4 : index; scf.for %k = %i0 to %n step %i1 {{ {body} }}"


def parallel(body):
    return f"""%n = arith.constant 4 : index
      "scf.parallel"(%i0, %n, %i1) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> ({{
      ^b(%k: index): {body}; scf.reduce }}) : (index, index, index) -> ()"""


def reinterpreted(offset, stride):
    """Loads from `%m`, with its own offset (`%d#1`) and stride (`%d#3`), or with others."""
    return f"""%d:4 = "memref.extract_strided_metadata"(%m)
        : ({VIEW}) -> (memref<i32>, index, index, index)
      %w = memref.reinterpret_cast %d#0 to offset: [{offset}], sizes: [2], strides: [{stride}]
        : memref<i32> to {VIEW}
      %r = memref.load %w[%i1] : {VIEW}"""


HARMLESS = {
    "a hoisted conversion of poison": (
        ADD,
        "%k = arith.constant 40 : i32; %s = arith.shli %x, %k : i32;"
        f"%u = builtin.unrealized_conversion_cast %s : i32 to i64; {ADD}",
        {},
    ),
    "a hoisted choice on poison": (ADD, WIDE_SHIFT + CHOICE + ADD, {}),
    "a hoisted loop up to poison": (
        ADD,
        WIDE_SHIFT + "%n = arith.andi %s, %1 : i32; scf.for %k = %0 to %n step %1 : i32 {};" + ADD,
        {},
    ),
    "a choice on poison that becomes a branch": (
        WIDE_SHIFT + CHOICE + ADD,
        WIDE_SHIFT + "cf.cond_br %c, ^next, ^next; ^next:;" + ADD,
        {},
    ),
    "hoisted slices and casts": (
        ADD,
        SLICES + ADD,
        {"arguments": "%x: i32, %y: i32, %t: tensor<2xi32>, %i: index"},
    ),
    "hoisted views": (LOAD, VIEWS + LOAD, MEMORY),
    "hoisted parts of a vector": (
        ADD,
        f"{ROW} %e = vector.extract %row[1] : i32 from vector<2xi32>;"
        f"%s = vector.reduction <add>, %row : vector<2xi32> into i32; {ADD}",
        VECTORS,
    ),
    "storing a poison vector": (
        ADD,
        f"{ROW} %a = memref.alloc() : memref<2xi32>;"
        f"vector.store %row, %a[%i0] : memref<2xi32>, vector<2xi32>; {ADD}",
        VECTORS,
    ),
    "a layout that is respected": (LOAD_VIEW, reinterpreted("%d#1", "%d#3"), VIEWED),
    "the stride of an empty memref": (
        OUTER_STRIDE.format("2x?"),
        "%r = arith.index_cast %i : index to i32",
        MEMORY,
    ),
    "the stride of a unit dimension": (
        OUTER_STRIDE.format("1x?"),
        "%r = arith.addi %0, %1 : i32",
        MEMORY,
    ),
    "parallel atomic updates": (loop(ADD_TO_SUM), parallel(ADD_ATOMICALLY), SUMMING),
    "parallel reads and private memory": (
        loop(THROUGH_SCRATCH),
        parallel(THROUGH_SCRATCH),
        SUMMING,
    ),
    "a race that was there before": (LINALG_SUM.format("parallel"), parallel(ADD_TO_SUM), SUMMING),
    "a zero operand under nsz": (
        "%k = arith.constant 1.0 : f32; %s = arith.negf %x : f32;"
        "%r = arith.divf %k, %s fastmath<nsz> : f32",
        "%k = arith.constant 1.0 : f32; %o = arith.constant 0.0 : f32;"
        "%s = arith.subf %o, %x : f32; %r = arith.divf %k, %s : f32",
        FLOATS,
    ),
    "a product that overflows in one order": (
        PRODUCT.format("a, b"),
        PRODUCT.format("b, a"),
        {"arguments": "%m: memref<3x3xf16>, %s: memref<f16>", "result": ""},
    ),
    "a sum that overflows in one order": (
        SCALED + "%r = vector.reduction <add>, %w : vector<3xf16> into f16",
        SCALED
        + "".join(f"%e{n} = vector.extract %w[{n}] : f16 from vector<3xf16>;" for n in range(3))
        + "%s = arith.addf %e0, %e2 : f16; %r = arith.addf %s, %e1 : f16",
        {"arguments": "%v: vector<3xf16>", "result": "f16"},
    ),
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
    "a side effect that poison decides": (
        ADD,
        WIDE_SHIFT + "%m = memref.alloc() : memref<i32>;"
        "scf.if %c { memref.store %x, %m[] : memref<i32> };" + ADD,
        {},
        ("Undefined", "undefined: scf.if depends on poison"),
    ),
    "a reduction of a tensor marked parallel": (
        TENSOR_SUM.format("reduction"),
        TENSOR_SUM.format("parallel"),
        {"arguments": "%m: tensor<4xi32>, %s: tensor<i32>", "result": "tensor<i32>"},
        ("Undefined", "undefined: linalg.generic has iterations that race"),
    ),
    "an ignored offset": (LOAD_VIEW, reinterpreted(0, "%d#3"), VIEWED, ("Undefined", "poison")),
    "an ignored stride": (LOAD_VIEW, reinterpreted("%d#1", 1), VIEWED, ("Undefined", "poison")),
    "strides that are taken to descend": (
        f'%d:6 = "memref.extract_strided_metadata"(%m) : ({SQUARE})'
        " -> (memref<i32>, index, index, index, index, index);"
        "%r = arith.cmpi sgt, %d#4, %d#5 : index",
        "%r = arith.constant true",
        {"arguments": f"%m: {SQUARE}", "result": "i1"},
        ("WrongResult", "true"),
    ),
    "a cast to a wrong layout": (
        LOAD_VIEW,
        f'%w = "memref.cast"(%m) : ({VIEW}) -> memref<2xi32>;'
        "%r = memref.load %w[%i1] : memref<2xi32>",
        VIEWED,
        ("Undefined", "undefined: memref.load depends on poison (memref.cast is given another lay"),
    ),
    "a new race, though any order gives one sum": (
        loop(ADD_TO_SUM),
        parallel(ADD_TO_SUM),
        SUMMING,
        ("Undefined", "undefined: scf.parallel has iterations that race"),
    ),
    "a plain read beside atomic updates": (
        loop(ADD_TO_SUM),
        parallel(ADD_ATOMICALLY + "; %p = memref.load %s[] : memref<i32>"),
        SUMMING,
        ("Undefined", "undefined: scf.parallel has iterations that race"),
    ),
    "a reduction marked parallel": (
        LINALG_SUM.format("reduction"),
        LINALG_SUM.format("parallel"),
        SUMMING,
        ("Undefined", "undefined: linalg.generic has iterations that race"),
    ),
    "freeing the stack": (
        FREED.replace("alloca", "alloc"),
        FREED,
        {},
        ("Undefined", "undefined: memref.dealloc frees memory that is not from memref.alloc"),
    ),
    "a poison element that is used": (
        ADD,
        f"{ROW} %e = vector.extract %row[1] : i32 from vector<2xi32>;"
        "%z = arith.andi %e, %0 : i32; %s = arith.addi %x, %z : i32; %r = arith.addi %s, %y : i32",
        VECTORS,
        ("Undefined", "poison (vector.extract is out of bounds)"),
    ),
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
        ([function("%r = arith.divui %x, %0 : i32")] * 2, "arith.divui divides by zero"),
        ([function(ADD, "%x: i32, %y: i32, %m: memref<4096x4096xf32>")] * 2, "more than 1,048,576"),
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


@pytest.fixture
def calls(monkeypatch):
    """The inputs on which functions are run."""
    observe, inputs = comparison_module.observe, []

    def counting(executable, function, input, steps):
        inputs.append(input)
        return observe(executable, function, input, steps)

    monkeypatch.setattr(comparison_module, "observe", counting)
    return inputs


def test_no_stage_is_run_until_another_can_be_compared_with_it(calls):
    compare(function(ADD), function(OPAQUE), function(ADD, "%x: i32, %y: i32, %z: i1"))
    assert calls == []
    compare(function(ADD), function(ADD))
    assert calls


def test_the_earlier_stage_is_compared_as_it_was_before_the_pass():
    _, module = parse(function(ADD))
    comparison = Comparison(module)
    add = module.body.block.first_op.body.block.last_op.prev_op
    add.operands = (add.lhs, add.lhs)
    assert comparison.advance(module, 1).effect == "WrongResult"


BIG = "memref<200x200xf32>"
LONG_LOOPS = {
    "linalg": f"linalg.matmul ins(%m, %m : {BIG}, {BIG}) outs(%m : {BIG})",
    "scf.for": f'%n = "memref.dim"(%m, %i0) : ({BIG}, index) -> index;'
    "%l = arith.constant 5000 : index;"
    "scf.for %j = %i0 to %n step %i1 { scf.for %k = %i0 to %l step %i1 {} }",
    "affine.for": '"affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, step = 1 : index,'
    " upperBoundMap = affine_map<() -> (2000000)>, operandSegmentSizes = array<i32: 0, 0, 0>}>"
    ' ({ ^b(%k: index): "affine.yield"() : () -> () }) : () -> ()',
}


@pytest.mark.parametrize("name", LONG_LOOPS)
def test_loops_that_plainly_pass_the_budget_are_not_begun(name, calls):
    text = function(f"func.call @g(%m) : ({BIG}) -> ()", f"%m: {BIG}", "")
    text += function(LONG_LOOPS[name], f"%m: {BIG}", "", "private @g")
    assert "its loops pass the step budget" in compare(text, text).skipped["@f"]
    assert calls == []


def test_large_arguments_count_though_the_call_never_begins(calls, monkeypatch):
    monkeypatch.setattr(comparison_module, "STEPS_PER_CALL", 1000)
    text = function(ADD, f"%x: i32, %y: i32, %m: {BIG}")
    assert "passes the step budget" in compare(text, text).skipped["@f"]
    assert len(calls) == 1


@pytest.mark.parametrize(
    "body",
    [
        "%v = vector.broadcast %x : i32 to vector<40000xi32>",
        "%a = memref.alloc() : memref<2xi32, strided<[40000]>>",
        "%t = tensor.empty() : tensor<40000xi32>",
        f'printf.print_format "{"." * 40000}"',
    ],
    ids=["vector", "memref", "tensor", "text"],
)
def test_the_size_of_an_array_or_of_printed_text_counts_towards_the_budget(body, monkeypatch):
    monkeypatch.setattr(comparison_module, "STEPS_PER_CALL", 1000)
    monkeypatch.setattr(comparison_module, "_MAX_DRAWS", 3)
    text = function(f"{body}; {ADD}")
    assert "passes the step budget" in compare(text, text).skipped["@f"]


def test_allocas_in_a_loop_are_not_all_kept():
    body = f"scf.for %k = %i0 to %n step %i1 {{ %a = {ALLOCA} memref<50000xi32> }}"
    text = function(f"%n = arith.constant 100 : index; {body}", "", "")
    tracemalloc.start()
    try:
        assert compare(text, text).inputs == 1
        assert tracemalloc.get_traced_memory()[1] < 20_000_000  # All of them take 40 MB.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "is_compared"),
    [
        ("%a{0} = memref.alloc() : {1};", False),
        ("%a{0} = tensor.empty() : tensor<1000000xi8>;", False),
        ("%a{0} = memref.alloc() : {1}; memref.dealloc %a{0} : {1};", True),
    ],
    ids=["memrefs", "tensors", "freed"],
)
def test_the_larger_budget_after_a_pass_cannot_all_be_held_as_memory(make, is_compared):
    slow = "%n = arith.constant 1000000 : index; %b = memref.alloc(%n) : memref<?xi8>;"
    before = function(slow, "", "")
    after = function("".join(make.format(n, "memref<1000000xi8>") for n in range(20)), "", "")
    coverage = compare(before, after)
    assert ("elements at once" not in str(coverage)) == is_compared
    assert coverage.inputs == is_compared


@pytest.mark.parametrize(
    "make",
    [
        "memref.alloc() : memref<100xi8>",
        "arith.addi %t, %t : tensor<100xi8>",
        "memref.get_global @g{0} : memref<100xi8>",
    ],
)
def test_every_way_to_make_an_array_counts_towards_the_memory(make, monkeypatch):
    monkeypatch.setattr(machine, "MAX_LIVE_ELEMENTS", 500)
    body = "%t = arith.constant dense<1> : tensor<100xi8>;"
    definition = """"memref.global"() <{{sym_name = "g{0}", sym_visibility = "private",
      type = memref<100xi8>, initial_value = dense<1> : tensor<100xi8>}}> : () -> ()"""
    made = "".join(f"%a{n} = {make.format(n)};" for n in range(6))
    after = function(body + made, "", "") + "".join(map(definition.format, range(6)))
    assert "500 elements at once" in str(compare(function(body, "", ""), after))


def test_a_race_is_found_in_a_loop_that_touches_too_much_to_watch(monkeypatch):
    monkeypatch.setattr(arrays, "MAX_WATCHED", 2)
    stages = (function(form(ADD_TO_SUM), **SUMMING) for form in (loop, parallel))
    assert compare(*stages).after == "undefined: scf.parallel has iterations that race"


def test_our_rounding_for_bf16_is_that_of_struct_when_tried_on_f16():
    rng = random.Random(0)
    numbers = [rng.randint(-4096, 4096) * 2.0 ** rng.randint(-38, 6) for _ in range(5000)]
    for number in (*numbers, -0.0, 65519.9, 65520.0, 1e308, -math.inf, math.nan):
        assert repr(_round_to_format(FLOAT_FORMATS[f16], number)) == repr(fitter(f16)(number))


@pytest.mark.parametrize("visibility", ["private", "nested"])
def test_a_private_function_may_be_fitted_to_its_callers(visibility):
    caller = function("%r = func.call @g(%x, %0) : (i32, i32) -> i32")
    before = caller + function(ADD, name=f"{visibility} @g")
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
    input += (Datum(VIEW, (2,), (1, 2), layout=(3, 2)),)
    assert repr(input_from_json(input_to_json(input))) == repr(input)


def test_shrinking_an_input_ends_at_the_simplest_that_will_do():
    def will_do(input):
        return input[0].elements[0] < -1000 and any(x > 2.5 for x in input[1].elements)

    input = (Datum("i32", None, (-98765432,)), Datum("memref<?xf32>", (4,), (0.1, 1e9, 3.7, -0.0)))
    while simpler := next(filter(will_do, simpler_inputs(input)), None):
        input = simpler
    assert input == (Datum("i32", None, (-1001,)), Datum("memref<?xf32>", (2,), (0.0, 3.0)))
