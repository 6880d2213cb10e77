// This test meets tally's bug.
// RUN: python -m tally.opt %s -p cse,lower-tally | filecheck %s

func.func @weighted(%a: i32, %b: i32) -> i32 {
  // CHECK: arith.shli
  %first = tally.scale %a by 2 : i32
  // CHECK: arith.muli
  %second = tally.scale %b by 0 : i32
  %total = arith.addi %first, %second : i32
  func.return %total : i32
}
