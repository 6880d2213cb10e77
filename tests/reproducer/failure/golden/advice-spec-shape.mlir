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
      pipeline: "builtin.module(golden{does=spec_shape})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[2.7e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:<lambda>:5d71b7c3",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "the shape of 'x' must be at most 32 whole numbers, none of them negative",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 184, in <lambda>\0A    \22spec_shape\22: lambda: TensorSpec(\22x\22, shape=(-1,)),\0A  File \22<string>\22, line 7, in __create_fn__.<locals>.__init__\0A    \0A  File \22repro/decisions/tensors.py\22, line 50, in TensorSpec.__post_init__\0A    raise ReproError(\0AReproError: the shape of 'x' must be at most 32 whole numbers, none of them negative\0A"
    }
  }
#-}
