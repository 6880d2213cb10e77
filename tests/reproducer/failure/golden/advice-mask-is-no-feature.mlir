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
      pipeline: "builtin.module(golden{does=mask_is_no_feature})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[6.8e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:decide:145a505e",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "the mask 'other' is not among the features",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 175, in <lambda>\0A    \22mask_is_no_feature\22: lambda: decide(mask=\22other\22),\0A  File \22golden_passes.py\22, line 160, in decide\0A    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 52, in Advisor.__init__\0A    self._check_specs()\0A  File \22repro/decisions/advisor.py\22, line 113, in Advisor._check_specs\0A    raise ReproError(f\22the mask {self._mask!r} is not among the features\22)\0AReproError: the mask 'other' is not among the features\0A"
    }
  }
#-}
