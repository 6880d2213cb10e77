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
      pipeline: "builtin.module(golden{does=observation_size})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[0.000533]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:<lambda>:668ed958",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "one observation is larger than the limit of 16 MiB",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 186, in <lambda>\0A    \22observation_size\22: lambda: Advisor(\0A  File \22repro/decisions/advisor.py\22, line 47, in Advisor.__init__\0A    self._features = Layout(features)\0A  File \22repro/decisions/tensors.py\22, line 134, in Layout.__init__\0A    raise ReproError(f\22one observation is larger than the limit of {MAX_BYTES >> 20} MiB\22)\0AReproError: one observation is larger than the limit of 16 MiB\0A"
    }
  }
#-}
