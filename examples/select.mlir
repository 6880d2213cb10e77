// A clamped dot product. xDSL cannot lower `arith.select` to RISC-V, so the last pass crashes:
//   repro-opt examples/select.mlir -p canonicalize,cse,convert-arith-to-riscv

func.func @square(%x: i32) -> i32 {
  %product = arith.muli %x, %x : i32
  func.return %product : i32
}

func.func @clamped_dot(%a: memref<16xi32>, %b: memref<16xi32>, %use_limit: i1, %limit: i32) -> i32 {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %length = arith.constant 16 : index
  %zero = arith.constant 0 : i32
  %dot = scf.for %i = %first to %length step %step iter_args(%sum = %zero) -> (i32) {
    %left = memref.load %a[%i] : memref<16xi32>
    %right = memref.load %b[%i] : memref<16xi32>
    %term = arith.muli %left, %right : i32
    %clamped = arith.select %use_limit, %limit, %term : i32
    %next = arith.addi %sum, %clamped : i32
    scf.yield %next : i32
  }
  %result = func.call @square(%dot) : (i32) -> i32
  func.return %result : i32
}
