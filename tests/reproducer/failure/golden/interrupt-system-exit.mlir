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
      pipeline: "builtin.module(golden{does=system_exit})",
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
      failure.kind: "interrupt",
      failure.signature: "golden:interrupt:SystemExit:system_exit:6302409d",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "SystemExit",
      failure.message: "4",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 105, in system_exit\0A    sys.exit(4)\0ASystemExit: 4\0A"
    }
  }
#-}
