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
      pipeline: "builtin.module(golden{does=caused})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[1.2e-05]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:RuntimeError:caused:29923eaa83",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "RuntimeError",
      failure.message: "the module has no layout",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 55, in caused\0A    module.attributes[\22layout\22]\0AKeyError: 'layout'\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 57, in caused\0A    raise RuntimeError(\22the module has no layout\22) from error\0ARuntimeError: the module has no layout\0A"
    }
  }
#-}
