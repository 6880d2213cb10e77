// RUN: xdsl-opt %s -p advised-unroll,advised-score | filecheck %s

// CHECK-LABEL: func.func @whole
// CHECK-NOT:     scf.for
// CHECK:         %[[FIRST:[0-9]+]] = arith.constant 3 : index
// CHECK-NEXT:    %[[A:.*]] = "test.op"(%[[FIRST]], %x)
// CHECK-NEXT:    %[[SECOND:.*]] = arith.constant 5 : index
// CHECK-NEXT:    %[[B:.*]] = "test.op"(%[[SECOND]], %[[A]])
// CHECK-NEXT:    func.return %[[B]]
func.func @whole(%x: i32) -> i32 {
  %lb = arith.constant 3 : index
  %ub = arith.constant 6 : index
  %by = arith.constant 2 : index
  %r = scf.for %i = %lb to %ub step %by iter_args(%sum = %x) -> (i32) {
    %next = "test.op"(%i, %sum) : (index, i32) -> i32
    scf.yield %next : i32
  }
  func.return %r : i32
}

// CHECK-LABEL: func.func @partly
// CHECK:         %[[OFFSET:[0-9]+]] = arith.constant 1 : index
// CHECK-NEXT:    %[[STEP:.*]] = arith.constant 2 : index
// CHECK-NEXT:    scf.for %i = %lb to %ub step %[[STEP]] {
// CHECK-NEXT:      "test.op"(%i)
// CHECK-NEXT:      %[[NEXT:.*]] = arith.addi %i, %[[OFFSET]]
// CHECK-NEXT:      "test.op"(%[[NEXT]])
// CHECK-NEXT:    }
func.func @partly() {
  %lb = arith.constant 0 : index
  %ub = arith.constant 50 : index
  %by = arith.constant 1 : index
  scf.for %i = %lb to %ub step %by {
    "test.op"(%i) : (index) -> ()
  }
  func.return
}

// CHECK-LABEL: func.func @unknown_bound
// CHECK:         scf.for %i = %one to %n step %one {
// CHECK-NEXT:      "test.op"(%i)
// CHECK-NEXT:    }
func.func @unknown_bound(%n: index) {
  %one = arith.constant 1 : index
  scf.for %i = %one to %n step %one {
    "test.op"(%i) : (index) -> ()
  }
  func.return
}
