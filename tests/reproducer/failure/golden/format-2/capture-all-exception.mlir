builtin.module {
  "func.func"() <{sym_name = "sum", function_type = (i32, i32) -> i32}> ({
  ^bb1(%x: i32, %y: i32):
    %r = "arith.addi"(%x, %y) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(dce,test-pass-crash)",
      disable_threading: true,
      verify_each: false
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-crash\22:\22repro_passes.crash\22}",
      failure.on: "builtin.module",
      step_seconds: "[0.000174,9e-06]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "test-pass-crash:exception:RuntimeError:23f1a00e5d",
      failure.step: "1",
      failure.pass: "test-pass-crash",
      failure.type: "RuntimeError",
      failure.message: "this pass was asked to crash on any IR",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/compat/apply_hook.py\22, line 85, in _wrap.<locals>.wrapper\0A    return original(self, *args, **kwargs)\0A  File \22repro_passes/crash.py\22, line 28, in CrashPass.apply\0A    raise RuntimeError(f\22this pass was asked to crash on {self.on or 'any IR'}\22)\0ARuntimeError: this pass was asked to crash on any IR\0A"
    }
  }
#-}
