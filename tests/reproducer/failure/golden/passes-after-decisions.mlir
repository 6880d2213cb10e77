builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%a) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "g", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %r = "func.call"(%x_1) <{callee = @f}> : (i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(advised-inline,advised-unroll,advised-score,test-pass-failure)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22advised-inline\22:\22repro_passes.advised_inline\22,\22advised-unroll\22:\22repro_passes.advised_unroll\22,\22advised-score\22:\22repro_passes.advised_score\22,\22test-pass-failure\22:\22repro_passes.fail\22}",
      decisions: "{\22advised-inline#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22callee_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_basic_block_count\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_users\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_is_private\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22caller_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22arguments\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22nr_ctant_params\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22loop_depth\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]}],{\\\22name\\\22:\\\22inlining_decision\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22decision\\\22,0,\\\22@g calls @f\\\22,[2,1,1,0,2,1,0,0],1,1,[]]\22],\22advised-unroll#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1,5]},{\\\22name\\\22:\\\22trip_count\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22body_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22inner_loops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22loop_depth\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22carried_values\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]}],{\\\22name\\\22:\\\22unroll_decision\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22]}",
      ops: "7",
      step_seconds: "[0.002382,0.001062,1.6e-05,5e-06]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "test-pass-failure:exception:PassFailedException:FailPass.apply:0d74d228",
      failure.step: "3",
      failure.pass: "test-pass-failure",
      failure.on: "builtin.module",
      failure.type: "PassFailedException",
      failure.message: "this pass always fails",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/fail.py\22, line 16, in FailPass.apply\0A    raise PassFailedException(\22this pass always fails\22)\0APassFailedException: this pass always fails\0A"
    }
  }
#-}
