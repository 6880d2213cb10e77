builtin.module {
  "func.func"() <{sym_name = "sum", function_type = (i32, i32) -> i32}> ({
  ^bb1(%x: i32, %y: i32):
    %r = "arith.addi"(%x, %y) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}




















// xdsl-repro: running step 1 of 1: test-pass-crash

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(test-pass-crash{how=segfault})",
      disable_threading: true,
      verify_each: false
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-crash\22:\22repro_passes.crash\22}",
      step_seconds: "[0.001509]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "signal",
      failure.signature: "test-pass-crash:signal:SIGSEGV:<module>:ffe287c661",
      failure.step: "0",
      failure.pass: "test-pass-crash",
      failure.type: "SIGSEGV",
      failure.message: "Segmentation fault",
      failure.traceback: "Stack (most recent call last):\0A  File \22host.py\22, line 22, in <module>\0A    CrashPass(\22segfault\22).apply(ctx, module)\0A  File \22repro/compat/apply_hook.py\22, line 85, in wrapper\0A    return original(self, *args, **kwargs)\0A  File \22repro_passes/crash.py\22, line 30, in apply\0A    ctypes.string_at(0)\0A  File \22ctypes/__init__.py\22, line 519, in string_at\0A    return _string_at(ptr, size)\0A"
    }
  }
#-}
