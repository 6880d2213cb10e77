#exact0 = "abc"
builtin.module {
  "func.func"() <{sym_name = "double", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %0 = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> {raw = #exact0} : (i32, i32) -> i32
    %b = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %c = "arith.muli"(%0, %b) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%c) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "main", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %unused = "arith.constant"() <{value = 7 : i32}> : () -> i32
    %r = "func.call"(%x_1) <{callee = @double}> : (i32) -> i32
    %s = "arith.subi"(%r, %x_1) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%s) : (i32) -> ()
  }) : () -> ()
  %1 = "mint.strike"() <{motto = "a"}> : () -> !mint.coin
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(options{count=2}),advised-inline,test-pass-failure)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22options\22:\22support.passes\22,\22advised-inline\22:\22repro_passes.advised_inline\22,\22test-pass-failure\22:\22repro_passes.fail\22}",
      dialect_origins: "{\22mint\22:[\22support.passes\22]}",
      options: "{\22options#1\22:{\22maybe\22:null}}",
      ir.hints: "{\22%0\22:\22a\\u00e9\22}",
      ir.use_order: "{\22%x\22:[0,3,2,1]}",
      ir.attributes: "{\22#exact0\22:[\22\\\22abc\\\22\22,[\22attribute\22,\22xdsl.dialects.builtin:BytesAttr\22,\22bytes\22,[\22bytes\22,\22616263\22]]]}",
      decisions: "{\22advised-inline#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22callee_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_basic_block_count\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_users\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_is_private\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22caller_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22arguments\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22nr_ctant_params\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22loop_depth\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]}],{\\\22name\\\22:\\\22inlining_decision\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22decision\\\22,0,\\\22@main calls @double\\\22,[4,1,1,0,4,1,0,0],1,1,[]]\22]}",
      ops: "12",
      step_seconds: "[0.001094,0.001146,5e-06]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "test-pass-failure:exception:PassFailedException:FailPass.apply:0d74d228",
      failure.step: "2",
      failure.pass: "test-pass-failure",
      failure.on: "builtin.module",
      failure.type: "PassFailedException",
      failure.message: "this pass always fails",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/fail.py\22, line 16, in FailPass.apply\0A    raise PassFailedException(\22this pass always fails\22)\0APassFailedException: this pass always fails\0A"
    }
  }
#-}
