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
      pipeline: "builtin.module(holds)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22holds\22:\22golden_passes.py\22}",
      options: "{\22holds#1\22:{\22pipeline\22:[\22dataclass\22,\22repro.pipeline.model:Pipeline\22,{\22_steps\22:[\22tuple\22,[\22dataclass\22,\22repro.pipeline.model:Step\22,{\22anchor\22:[\22tuple\22,\22func.func\22],\22name\22:\22test-pass-failure\22,\22options\22:[\22tuple\22],\22exact\22:[\22dict\22],\22origin\22:\22repro_passes.fail\22,\22missing\22:[\22tuple\22],\22needs_trust\22:false,\22decisions\22:null,\22pass_\22:[\22pass\22,{\22text\22:\22test-pass-failure\22,\22exact\22:{},\22origin\22:\22repro_passes.fail\22}],\22place\22:null}]],\22_stored\22:false,\22_from_mlir\22:false}]}}",
      ops: "4",
      step_seconds: "[0.00078]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "holds/test-pass-failure:exception:PassFailedException:FailPass.apply:0d74d228",
      failure.step: "0",
      failure.pass: "holds",
      failure.on: "builtin.module",
      failure.type: "PassFailedException",
      failure.message: "this pass always fails",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/fail.py\22, line 16, in FailPass.apply\0A    raise PassFailedException(\22this pass always fails\22)\0APassFailedException: this pass always fails\0A"
    }
  }
#-}
