// RUN: ! repro-opt %s -p 'cse,func.func(test-pass-failure),dce' --crash-reproducer=%t --local-reproducer
// RUN: filecheck %s < %t

func.func @f(%x: i32) -> (i32, i32) {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %x, %x : i32
  func.return %a, %b : i32, i32
}

// CHECK:      %a = "arith.addi"(%x, %x)
// CHECK-NEXT: "func.return"(%a, %a)
// CHECK:      pipeline: "builtin.module(func.func(test-pass-failure))"
// CHECK:      failure.message: "this pass always fails"
