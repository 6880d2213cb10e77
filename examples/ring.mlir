// Positions in a ring buffer of eight slots. xDSL's `lower-affine` gets `mod` wrong below zero:
//   repro-opt ring.mlir -p cse,lower-affine,dce --verify-results

func.func @capacity() -> index {
  %slots = arith.constant 8 : index
  func.return %slots : index
}

func.func @previous(%slot: index) -> index {
  %one = arith.constant 1 : index
  %back = arith.subi %slot, %one : index
  %wrapped = affine.apply affine_map<(d0) -> (d0 mod 8)> (%back)
  func.return %wrapped : index
}
