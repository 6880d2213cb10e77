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
      pipeline: "builtin.module(test-pass-crash{on=arith.addi})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-crash\22:\22repro_passes.crash\22}",
      ops: "4",
      step_seconds: "[3.3e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "test-pass-crash:exception:RuntimeError:CrashPass.apply:f88030b5",
      failure.step: "0",
      failure.pass: "test-pass-crash",
      failure.on: "builtin.module",
      failure.type: "RuntimeError",
      failure.message: "this pass was asked to crash on arith.addi",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/crash.py\22, line 28, in CrashPass.apply\0A    raise RuntimeError(f\22this pass was asked to crash on {self.on or 'any IR'}\22)\0ARuntimeError: this pass was asked to crash on arith.addi\0A"
    }
  }
#-}
