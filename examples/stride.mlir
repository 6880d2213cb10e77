// MLIR 22 accepts a loop whose step is 0, and then crashes as it unrolls it:
//   mlir-opt stride.mlir -p 'builtin.module(canonicalize,func.func(affine-loop-unroll),cse)'

func.func @halve(%x: f32) -> f32 {
  %half = arith.constant 0.5 : f32
  %product = arith.mulf %x, %half : f32
  return %product : f32
}

func.func @halve_all(%data: memref<12xf32>) {
  affine.for %i = 0 to 12 step 0 {
    %old = affine.load %data[%i] : memref<12xf32>
    %new = func.call @halve(%old) : (f32) -> f32
    affine.store %new, %data[%i] : memref<12xf32>
  }
  return
}
