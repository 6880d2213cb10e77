func.func @area(%side: i32) -> i32 {
  %square = arith.muli %side, %side : i32
  %six = tally.scale %square by 6 : i32
  func.return %six : i32
}
func.func @weighted(%a: i32, %b: i32, %c: i32) -> i32 {
  %first = tally.scale %a by 4 : i32
  %second = tally.scale %b by 0 : i32
  %third = func.call @area(%c) : (i32) -> i32
  %partial = arith.addi %first, %second : i32
  %total = arith.addi %partial, %third : i32
  func.return %total : i32
}
