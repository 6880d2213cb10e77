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
      pipeline: "builtin.module(golden{does=masked_float})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[9.9e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:decide:d8945e89",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "a masked decision is a single integer, which choice: float[1] is not",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 176, in <lambda>\0A    \22masked_float\22: lambda: decide(decision=TensorSpec(\22choice\22, \22float\22)),\0A  File \22golden_passes.py\22, line 160, in decide\0A    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 52, in Advisor.__init__\0A    self._check_specs()\0A  File \22repro/decisions/advisor.py\22, line 115, in Advisor._check_specs\0A    raise ReproError(f\22a masked decision is a single integer, which {decision} is not\22)\0AReproError: a masked decision is a single integer, which choice: float[1] is not\0A"
    }
  }
#-}
