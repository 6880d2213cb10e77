"""Ops that no generated program has, each with a result that was worked out by hand."""

import math

import pytest

from repro.interpreter.behaviour import observe
from repro.interpreter.executable import Executable
from support.tools import parse

PROGRAM = """func.func @f() {
  %i = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %four = arith.constant 4.0 : f32
  %t = tensor.from_elements %one, %four : tensor<2xf32>
  %roots = linalg.sqrt ins(%t : tensor<2xf32>) outs(%t : tensor<2xf32>) -> tensor<2xf32>
  %shape = arith.constant dense<[1, 2]> : tensor<2xi32>
  %row = tensor.reshape %roots(%shape) : (tensor<2xf32>, tensor<2xi32>) -> tensor<1x2xf32>
  printf.print_format "{} ", %row : tensor<1x2xf32>
  %v = arith.constant dense<[5, 6]> : vector<2xi32>
  %w = "memref.alloca_scope"() ({
    %m = memref.alloc() : memref<4xi32>
    %far = "memref.memory_space_cast"(%m) : (memref<4xi32>) -> memref<4xi32, 1>
    "affine.vector_store"(%v, %far, %i) <{map = affine_map<(d0) -> (d0 + 1)>}>
      : (vector<2xi32>, memref<4xi32, 1>, index) -> ()
    %loaded = "affine.vector_load"(%m, %i) <{map = affine_map<(d0) -> (d0 * 2)>}>
      : (memref<4xi32>, index) -> vector<2xi32>
    "memref.alloca_scope.return"(%loaded) : (vector<2xi32>) -> ()
  }) : () -> vector<2xi32>
  "vector.print"(%w) : (vector<2xi32>) -> ()
  func.return
}"""


def call(text):
    executable = Executable(parse(text)[1])
    (function,) = executable.functions()
    return observe(executable, function, (), 1000)


def test_they_print_what_they_should():
    seen = call(PROGRAM)
    assert (seen.stop, seen.printed) == (None, "[1.0, 2.0] [5, 6]\n")


@pytest.mark.parametrize(("name", "results"), [("exp", (math.e, 54.59815)), ("log", (0, 1.386294))])
def test_linalgs_functions_apply_to_each_element(name, results):
    seen = call(f"""func.func @f() -> tensor<2xf32> {{
      %t = arith.constant dense<[1.0, 4.0]> : tensor<2xf32>
      %r = linalg.{name} ins(%t : tensor<2xf32>) outs(%t : tensor<2xf32>) -> tensor<2xf32>
      func.return %r : tensor<2xf32>
    }}""")
    assert seen.outputs[0].datum.elements == pytest.approx(results)


def test_memory_that_is_assumed_aligned_is_the_same_memory():
    seen = call("""func.func @f() -> i32 {
      %m = memref.alloc() : memref<i32>
      %a = "memref.assume_alignment"(%m) <{alignment = 4 : i32}> : (memref<i32>) -> memref<i32>
      %seven = arith.constant 7 : i32
      memref.store %seven, %a[] : memref<i32>
      %r = memref.load %m[] : memref<i32>
      func.return %r : i32
    }""")
    assert seen.outputs[0].datum.elements == (7,)


def test_to_reach_the_unreachable_is_undefined():
    seen = call('func.func @f() { "ub.unreachable"() : () -> () }')
    assert seen.why_useless() == "undefined behaviour: ub.unreachable is reached"
