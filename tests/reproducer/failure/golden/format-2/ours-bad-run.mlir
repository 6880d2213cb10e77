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
      pipeline: "builtin.module(golden{does=bad_run})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[0.016947]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:TypeError:bad_run:661ff55ab4",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "TypeError",
      failure.message: "run(ctx, module) needs a ModuleOp, not NoneType",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 143, in bad_run\0A    PassManager(\22cse\22).run(None, None)\0ATypeError: run(ctx, module) needs a ModuleOp, not NoneType\0A"
    }
  }
#-}
