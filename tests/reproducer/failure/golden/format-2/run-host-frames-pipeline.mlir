builtin.module {
  "func.func"() <{sym_name = "sum", function_type = (i32, i32) -> i32}> ({
  ^bb1(%x: i32, %y: i32):
    %r = "arith.addi"(%x, %y) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}




















// xdsl-repro: running step 1 of 2: dce
// xdsl-repro: running step 2 of 2: test-pass-crash

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(dce,test-pass-crash{how=abort})",
      disable_threading: true,
      verify_each: false
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-crash\22:\22repro_passes.crash\22}",
      step_seconds: "[0.000153,0.001289]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "signal",
      failure.signature: "test-pass-crash:signal:SIGABRT:compile_with:4990fe38ac",
      failure.step: "1",
      failure.pass: "test-pass-crash",
      failure.type: "SIGABRT",
      failure.message: "Aborted",
      failure.traceback: "Stack (most recent call last):\0A  File \22host.py\22, line 24, in <module>\0A    compile_with(CrashPass(\22abort\22))\0A  File \22host.py\22, line 18, in compile_with\0A    PassPipeline((DeadCodeElimination(), pass_), lambda _, ir, __: ir.verify()).apply(ctx, module)\0A  File \22repro/compat/apply_hook.py\22, line 85, in wrapper\0A    return original(self, *args, **kwargs)\0A  File \22xdsl/passes.py\22, line 175, in apply\0A    self.passes[-1].apply(ctx, op)\0A  File \22repro/compat/apply_hook.py\22, line 85, in wrapper\0A    return original(self, *args, **kwargs)\0A  File \22repro_passes/crash.py\22, line 32, in apply\0A    os.abort()\0A"
    }
  }
#-}
