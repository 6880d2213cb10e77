// Functions that test_against_mlir.py runs with the interpreter and with mlir-runner.

"memref.global"() <{sym_name = "table", sym_visibility = "private", type = memref<3xi32>, initial_value = dense<[5, -6, 7]> : tensor<3xi32>}> : () -> ()

func.func @for_loop(%lb: i8, %ub: i8, %step: i8) -> (i8, i8) {
  %r:2 = scf.for %i = %lb to %ub step %step iter_args(%a = %lb, %b = %ub) -> (i8, i8) : i8 {
    %s = arith.addi %a, %i : i8
    scf.yield %b, %s : i8, i8
  }
  func.return %r#0, %r#1 : i8, i8
}

func.func @while_and_if(%n: i8, %c: i1) -> i8 {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i8
  %r:2 = scf.while (%x = %n, %k = %zero) : (i8, i8) -> (i8, i8) {
    %go = arith.cmpi ne, %x, %zero : i8
    scf.condition(%go) %x, %k : i8, i8
  } do {
  ^bb0(%y: i8, %j: i8):
    %half = arith.shrui %y, %one : i8
    %next = scf.if %c -> (i8) {
      %t = arith.addi %j, %y : i8
      scf.yield %t : i8
    } else {
      %t = arith.addi %j, %one : i8
      scf.yield %t : i8
    }
    scf.yield %half, %next : i8, i8
  }
  func.return %r#1 : i8
}

func.func @index_switch(%n: index, %x: i32) -> i32 {
  %r = scf.index_switch %n -> i32
  case 2 {
    %k = arith.constant 20 : i32
    scf.yield %k : i32
  }
  case -1 {
    %k = scf.execute_region -> (i32) {
      %d = arith.addi %x, %x : i32
      scf.yield %d : i32
    }
    scf.yield %k : i32
  }
  default {
    scf.yield %x : i32
  }
  func.return %r : i32
}

func.func @parallel(%m: memref<2x3xi32>, %init: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %r = "scf.parallel"(%c0, %c0, %c2, %c3, %c1, %c2, %init) <{operandSegmentSizes = array<i32: 2, 2, 2, 1>}> ({
  ^bb0(%i: index, %j: index):
    %v = memref.load %m[%i, %j] : memref<2x3xi32>
    memref.store %init, %m[%i, %j] : memref<2x3xi32>
    scf.reduce(%v : i32) {
    ^bb1(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }) : (index, index, index, index, index, index, i32) -> i32
  func.return %r : i32
}

func.func @branches(%flag: i8, %x: i32, %y: i32) -> i32 {
  %ok = arith.cmpi ne, %x, %y : i32
  cf.assert %ok, "equal"
  cf.switch %flag : i8, [
    default: ^one(%x : i32),
    2: ^two(%y, %x : i32, i32),
    -1: ^one(%y : i32)
  ]
^one(%a: i32):
  func.return %a : i32
^two(%b: i32, %c: i32):
  %less = arith.cmpi slt, %b, %c : i32
  %d = arith.subi %b, %c : i32
  cf.cond_br %less, ^one(%d : i32), ^three
^three:
  cf.br ^one(%c : i32)
}

func.func @recursive(%n: i8) -> i8 {
  %one = arith.constant 1 : i8
  %small = arith.cmpi sle, %n, %one : i8
  cf.cond_br %small, ^done, ^more
^done:
  func.return %one : i8
^more:
  %m = arith.subi %n, %one : i8
  %r = func.call @recursive(%m) : (i8) -> i8
  %p = arith.muli %n, %r : i8
  func.return %p : i8
}

func.func @global(%x: i32) -> (i32, i32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = memref.get_global @table : memref<3xi32>
  memref.store %x, %a[%c1] : memref<3xi32>
  %b = memref.get_global @table : memref<3xi32>
  %stored = memref.load %b[%c1] : memref<3xi32>
  %initial = memref.load %b[%c2] : memref<3xi32>
  func.return %stored, %initial : i32, i32
}

func.func @copy(%m: memref<?x2xf32>) -> (memref<?x2xf32>, index) {
  %c0 = arith.constant 0 : index
  %n = "memref.dim"(%m, %c0) : (memref<?x2xf32>, index) -> index
  %stack = "memref.alloca"(%n) <{operandSegmentSizes = array<i32: 1, 0>}> : (index) -> memref<?x2xf32>
  %heap = memref.alloc(%n) : memref<?x2xf32>
  "memref.copy"(%m, %stack) : (memref<?x2xf32>, memref<?x2xf32>) -> ()
  "memref.copy"(%stack, %heap) : (memref<?x2xf32>, memref<?x2xf32>) -> ()
  %rank = "memref.rank"(%m) : (memref<?x2xf32>) -> index
  func.return %heap, %rank : memref<?x2xf32>, index
}

func.func @subview(%m: memref<3x5xi16>, %row: index, %x: i16) -> (index, index) {
  %c1 = arith.constant 1 : index
  %v = memref.subview %m[%row, 1] [1, 2] [1, 2] : memref<3x5xi16> to memref<2xi16, strided<[2], offset: ?>>
  memref.store %x, %v[%c1] : memref<2xi16, strided<[2], offset: ?>>
  %base, %offset, %size, %stride = "memref.extract_strided_metadata"(%v) : (memref<2xi16, strided<[2], offset: ?>>) -> (memref<i16>, index, index, index)
  func.return %offset, %stride : index, index
}

func.func @any_layout(%m: memref<2x3xi16, strided<[?, ?], offset: ?>>, %x: i16) -> (index, index, index) {
  %c1 = arith.constant 1 : index
  %d:6 = "memref.extract_strided_metadata"(%m) : (memref<2x3xi16, strided<[?, ?], offset: ?>>) -> (memref<i16>, index, index, index, index, index)
  memref.store %x, %m[%c1, %c1] : memref<2x3xi16, strided<[?, ?], offset: ?>>
  func.return %d#1, %d#4, %d#5 : index, index, index
}

func.func @reshapes(%m: memref<2x6xi8>, %i: index) -> (i8, i8, i8) {
  %c1 = arith.constant 1 : index
  %flat = memref.collapse_shape %m [[0, 1]] : memref<2x6xi8> into memref<12xi8>
  %tall = memref.expand_shape %flat [[0, 1]] output_shape [4, 3] : memref<12xi8> into memref<4x3xi8>
  %any = "memref.cast"(%tall) : (memref<4x3xi8>) -> memref<?x3xi8>
  %odd = memref.reinterpret_cast %m to offset: [1], sizes: [3, 2], strides: [1, 5] : memref<2x6xi8> to memref<3x2xi8, strided<[1, 5], offset: 1>>
  %a = memref.load %flat[%i] : memref<12xi8>
  %b = memref.load %any[%i, %c1] : memref<?x3xi8>
  %c = memref.load %odd[%i, %c1] : memref<3x2xi8, strided<[1, 5], offset: 1>>
  func.return %a, %b, %c : i8, i8, i8
}

func.func @affine_apply(%x: index, %y: index) -> (index, index, index, index) {
  %a = affine.apply affine_map<(d0)[s0] -> (d0 mod 8 + s0 * 3)>(%x)[%y]
  %b = affine.apply affine_map<(d0) -> (d0 floordiv 3)>(%x)
  %c = affine.apply affine_map<(d0) -> (d0 ceildiv 3)>(%y)
  %d = "affine.min"(%x, %y) <{map = affine_map<(d0)[s0] -> (d0 + 1, s0, 3)>}> : (index, index) -> index
  func.return %a, %b, %c, %d : index, index, index, index
}

func.func @affine_loop(%m: memref<8xi32>, %n: index, %init: i32) -> i32 {
  %r = "affine.for"(%n, %n, %init) <{lowerBoundMap = affine_map<()[s0] -> (0, s0 - 3)>, upperBoundMap = affine_map<()[s0] -> (7, s0 + 3)>, step = 2 : index, operandSegmentSizes = array<i32: 1, 1, 1>}> ({
  ^bb0(%i: index, %sum: i32):
    %v = "affine.load"(%m, %i) <{map = affine_map<(d0) -> (d0 + 1)>}> : (memref<8xi32>, index) -> i32
    "affine.store"(%sum, %m, %i) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<8xi32>, index) -> ()
    %next = "affine.if"(%i, %n) <{condition = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)>}> ({
      %t = arith.addi %sum, %v : i32
      "affine.yield"(%t) : (i32) -> ()
    }, {
      "affine.yield"(%v) : (i32) -> ()
    }) : (index, index) -> i32
    "affine.yield"(%next) : (i32) -> ()
  }) : (index, index, i32) -> i32
  func.return %r : i32
}

func.func @affine_parallel(%m: memref<6xi32>, %n: index, %x: i32) {
  "affine.parallel"(%n) <{lowerBoundsMap = affine_map<() -> (1)>, lowerBoundsGroups = dense<1> : tensor<1xi32>, upperBoundsMap = affine_map<()[s0] -> (s0 + 2, 6)>, upperBoundsGroups = dense<2> : tensor<1xi32>, steps = [2 : i64], reductions = []}> ({
  ^bb0(%i: index):
    "affine.store"(%x, %m, %i) <{map = affine_map<(d0) -> (d0)>}> : (i32, memref<6xi32>, index) -> ()
    "affine.yield"() : () -> ()
  }) : (index) -> ()
  func.return
}

func.func @vectors(%m: memref<2x4xi32>, %i: index, %x: i32) -> (i32, i32, vector<2x2xi32>) {
  %c1 = arith.constant 1 : index
  %k = arith.constant dense<[3, -4]> : vector<2xi32>
  %v = vector.load %m[%c1, %c1] : memref<2x4xi32>, vector<2xi32>
  %b = vector.broadcast %x : i32 to vector<2xi32>
  %p = arith.muli %v, %b : vector<2xi32>
  %less = "arith.cmpi"(%p, %k) <{predicate = 2 : i64}> : (vector<2xi32>, vector<2xi32>) -> vector<2xi1>
  %s = "arith.select"(%less, %p, %k) : (vector<2xi1>, vector<2xi32>, vector<2xi32>) -> vector<2xi32>
  %t = vector.insert %x, %s[1] : i32 into vector<2xi32>
  vector.store %t, %m[%i, %c1] : memref<2x4xi32>, vector<2xi32>
  %e = vector.extract %s[1] : i32 from vector<2xi32>
  %r = vector.reduction <maxui>, %p, %x : vector<2xi32> into i32
  %wide = vector.broadcast %p : vector<2xi32> to vector<2x2xi32>
  func.return %e, %r, %wide : i32, i32, vector<2x2xi32>
}

func.func @tensors(%t: tensor<2x3xf64>, %i: index, %x: f64) -> (tensor<2x3xf64>, f64) {
  %c1 = arith.constant 1 : index
  %row = "tensor.extract_slice"(%t, %i) <{static_offsets = array<i64: -9223372036854775808, 0>, static_sizes = array<i64: 1, 2>, static_strides = array<i64: 1, 2>, operandSegmentSizes = array<i32: 1, 1, 0, 0>}> : (tensor<2x3xf64>, index) -> tensor<2xf64>
  %pair = tensor.splat %x : tensor<2xf64>
  %sum = arith.addf %row, %pair : tensor<2xf64>
  %put = tensor.insert %x into %sum[%c1] : tensor<2xf64>
  %all = "tensor.insert_slice"(%put, %t) <{static_offsets = array<i64: 0, 1>, static_sizes = array<i64: 2, 1>, static_strides = array<i64: 1, 1>, operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>}> : (tensor<2xf64>, tensor<2x3xf64>) -> tensor<2x3xf64>
  %old = tensor.extract %t[%c1, %c1] : tensor<2x3xf64>
  func.return %all, %old : tensor<2x3xf64>, f64
}

func.func @matmul(%a: memref<2x3xi32>, %b: memref<3x2xi32>, %c: memref<2x2xi32>, %x: i32) {
  linalg.matmul ins(%a, %b : memref<2x3xi32>, memref<3x2xi32>) outs(%c : memref<2x2xi32>)
  linalg.transpose ins(%a : memref<2x3xi32>) outs(%b : memref<3x2xi32>) permutation = [1, 0]
  linalg.fill ins(%x : i32) outs(%a : memref<2x3xi32>)
  func.return
}

func.func @named(%a: memref<2xf32>, %b: memref<2xf32>, %c: memref<2xf32>) {
  linalg.add ins(%a, %b : memref<2xf32>, memref<2xf32>) outs(%c : memref<2xf32>)
  linalg.mul ins(%c, %b : memref<2xf32>, memref<2xf32>) outs(%a : memref<2xf32>)
  linalg.sub ins(%a, %b : memref<2xf32>, memref<2xf32>) outs(%c : memref<2xf32>)
  linalg.copy ins(%a : memref<2xf32>) outs(%b : memref<2xf32>)
  func.return
}

func.func @two_outputs(%t: tensor<3xindex>) -> (tensor<3xindex>, tensor<3xindex>) {
  %empty = tensor.empty() : tensor<3xindex>
  %a, %b = "linalg.generic"(%t, %empty, %t) <{indexing_maps = [affine_map<(d0) -> (2 - d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = [#linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 1, 2>}> ({
  ^bb0(%in: index, %unset: index, %out: index):
    %i = linalg.index 0 : index
    %s = arith.addi %i, %out : index
    linalg.yield %in, %s : index, index
  }) : (tensor<3xindex>, tensor<3xindex>, tensor<3xindex>) -> (tensor<3xindex>, tensor<3xindex>)
  func.return %a, %b : tensor<3xindex>, tensor<3xindex>
}
