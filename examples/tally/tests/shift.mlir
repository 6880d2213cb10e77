// RUN: python -m tally.opt %s -p lower-tally | filecheck %s

func.func @times_four(%x: i32) -> i32 {
  // CHECK: arith.shli
  %r = tally.scale %x by 4 : i32
  func.return %r : i32
}
