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
      pipeline: "builtin.module(golden{does=command_is_text})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[1.2e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:<lambda>:d34496aa",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "a policy's command is a list: the program, then its arguments",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 173, in <lambda>\0A    \22command_is_text\22: lambda: PolicyProcess(\22policy\22),\0A  File \22repro/decisions/policy_process.py\22, line 27, in PolicyProcess.__init__\0A    raise ReproError(\22a policy's command is a list: the program, then its arguments\22)\0AReproError: a policy's command is a list: the program, then its arguments\0A"
    }
  }
#-}
