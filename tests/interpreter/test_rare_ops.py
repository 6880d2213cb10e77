"""Ops that no generated program has, each with a result that was worked out by hand."""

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


def test_they_print_what_they_should():
    executable = Executable(parse(PROGRAM)[1])
    (function,) = executable.functions()
    seen = observe(executable, function, (), 1000)
    assert (seen.stop, seen.printed) == (None, "[1.0, 2.0] [5, 6]\n")
