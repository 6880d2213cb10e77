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
      pipeline: "builtin.module(golden{does=feature_twice})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[3.3e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:<lambda>:17f1b6f2",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "two features are named 'x'",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 182, in <lambda>\0A    \22feature_twice\22: lambda: Advisor([X, X], CHOICE),\0A  File \22repro/decisions/advisor.py\22, line 47, in Advisor.__init__\0A    self._features = Layout(features)\0A  File \22repro/decisions/tensors.py\22, line 139, in Layout.__init__\0A    raise ReproError(f\22two features are named {spec.name!r}\22)\0AReproError: two features are named 'x'\0A"
    }
  }
#-}
