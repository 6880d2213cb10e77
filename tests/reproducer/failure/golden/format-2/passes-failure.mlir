builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%a) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(test-module-pass,test-pass-failure)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-module-pass\22:\22repro_passes.do_nothing\22,\22test-pass-failure\22:\22repro_passes.fail\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[1e-05,1.1e-05]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "test-pass-failure:exception:PassFailedException:2818b7f9a5",
      failure.step: "1",
      failure.pass: "test-pass-failure",
      failure.type: "PassFailedException",
      failure.message: "this pass always fails",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/fail.py\22, line 16, in FailPass.apply\0A    raise PassFailedException(\22this pass always fails\22)\0APassFailedException: this pass always fails\0A"
    }
  }
#-}
