builtin.module {
  "func.func"() <{sym_name = "double", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %b = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %c = "arith.muli"(%a, %b) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%c) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "main", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %unused = "arith.constant"() <{value = 7 : i32}> : () -> i32
    %r = "func.call"(%x_1) <{callee = @double}> : (i32) -> i32
    %s = "arith.subi"(%r, %x_1) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%s) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(advised-inline,test-pass-crash{how=kill})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pending: true,
      pass_origins: "{\22advised-inline\22:\22repro_passes.advised_inline\22,\22test-pass-crash\22:\22repro_passes.crash\22}",
      ops: "11",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0"
    }
  }
#-}
// xdsl-repro: running step 1 of 2: advised-inline
// xdsl-repro: decision "[\22advisor\22,[{\22name\22:\22callee_ops\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22callee_basic_block_count\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22callee_users\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22callee_is_private\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22caller_ops\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22arguments\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22nr_ctant_params\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},{\22name\22:\22loop_depth\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]}],{\22name\22:\22inlining_decision\22,\22type\22:\22int64_t\22,\22port\22:0,\22shape\22:[1]},[]]"
// xdsl-repro: decision "[\22decision\22,0,\22@main calls @double\22,[4,1,1,0,4,1,0,0],1,1,[]]"
// xdsl-repro: running step 2 of 2: test-pass-crash
