// RUN: xdsl-opt %s -p advised-inline --split-input-file --allow-unregistered-dialect | filecheck %s

// A private function goes once it is inlined everywhere. A public one stays.

// CHECK-LABEL: builtin.module
// CHECK-NOT:     @double
// CHECK:         func.func @same
// CHECK:         func.func @straight(%a{{ ?}}: i32) -> i32 {
// CHECK-NEXT:      %[[SUM:.*]] = arith.addi %a, %a : i32
// CHECK-NEXT:      func.return %[[SUM]] : i32
func.func private @double(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  func.return %y : i32
}
func.func @same(%x: i32) -> i32 {
  func.return %x : i32
}
func.func @straight(%a: i32) -> i32 {
  %b = func.call @double(%a) : (i32) -> i32
  %c = func.call @same(%b) : (i32) -> i32
  func.return %c : i32
}

// -----

// Declarations, recursion and `no_inline` are left alone.

// CHECK-LABEL: func.func @ping
// CHECK-NEXT:    func.call @pong
// CHECK:       func.func @pong
// CHECK-NEXT:    func.call @ping
// CHECK:       func.func @left_alone
// CHECK-NEXT:    func.call @declared
// CHECK-NEXT:    func.call @itself
// CHECK-NEXT:    func.call @ping
// CHECK-NEXT:    func.call @pinned
// CHECK-NEXT:    func.call @empty() {no_inline}
// CHECK-NEXT:    func.return
func.func private @declared()
func.func @itself() {
  func.call @itself() : () -> ()
  func.return
}
func.func @ping() {
  func.call @pong() : () -> ()
  func.return
}
func.func @pong() {
  func.call @ping() : () -> ()
  func.return
}
func.func @pinned() attributes {no_inline} {
  func.return
}
func.func @empty() {
  func.return
}
func.func @left_alone() {
  func.call @declared() : () -> ()
  func.call @itself() : () -> ()
  func.call @ping() : () -> ()
  func.call @pinned() : () -> ()
  func.call @empty() {no_inline} : () -> ()
  func.call @empty() : () -> ()
  func.return
}

// -----

// Several blocks fit in a function's body, but not in an `scf.if`.

// CHECK-LABEL: func.func @branches(
// CHECK-NEXT:    cf.cond_br %c, ^[[YES:\w+]], ^[[NO:\w+]]
// CHECK-NEXT:  ^[[YES]]:
// CHECK-NEXT:    cf.br ^[[AFTER:\w+]](%a : i32)
// CHECK-NEXT:  ^[[NO]]:
// CHECK-NEXT:    cf.br ^[[AFTER]](%b : i32)
// CHECK-NEXT:  ^[[AFTER]](%[[PICKED:\w+]]{{ ?}}: i32):
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      func.call @pick(%c, %[[PICKED]], %b)
func.func private @pick(%p: i1, %x: i32, %y: i32) -> i32 {
  cf.cond_br %p, ^yes, ^no
^yes:
  func.return %x : i32
^no:
  func.return %y : i32
}
func.func @branches(%c: i1, %a: i32, %b: i32) -> i32 {
  %r = func.call @pick(%c, %a, %b) : (i1, i32, i32) -> i32
  scf.if %c {
    %s = func.call @pick(%c, %r, %b) : (i1, i32, i32) -> i32
  }
  func.return %r : i32
}

// -----

// A function that an attribute mentions stays, and a nested module has its own names.

// CHECK-LABEL: func.func private @mentioned
// CHECK:       func.func private @opaque
// CHECK:       func.func @outer() {
// CHECK-NEXT:    "test.op"() {outer}
// CHECK:       func.func @inner() {
// CHECK-NEXT:    "test.op"() {inner}
func.func private @mentioned() {
  "test.op"() {outer} : () -> ()
  func.return
}
func.func private @opaque() {
  func.return
}
func.func @outer() {
  func.call @mentioned() : () -> ()
  func.call @opaque() : () -> ()
  "test.op"() {table = [{entry = @mentioned}], other = #unknown.ref<@opaque>} : () -> ()
  func.return
}
builtin.module {
  func.func @mentioned() {
    "test.op"() {inner} : () -> ()
    func.return
  }
  func.func @inner() {
    func.call @mentioned() : () -> ()
    func.return
  }
}

// -----

// An `scf.for`'s induction variable is no valid affine symbol.

// CHECK-LABEL: func.func @in_a_loop
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      func.call @affine
func.func private @affine(%n: index) {
  %m = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%n]
  func.return
}
func.func @in_a_loop(%n: index) {
  scf.for %i = %n to %n step %n {
    func.call @affine(%i) : (index) -> ()
  }
  func.return
}
