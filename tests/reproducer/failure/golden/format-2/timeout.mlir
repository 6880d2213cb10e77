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
      pipeline: "builtin.module(test-pass-crash{how=hang})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-crash\22:\22repro_passes.crash\22}",
      timeout: "0.5",
      step_seconds: "[0.52114]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "timeout",
      failure.signature: "test-pass-crash:timeout:Timeout",
      failure.step: "0",
      failure.pass: "test-pass-crash",
      failure.type: "Timeout",
      failure.message: "no result after 0.5 s",
      failure.traceback: "Stack (most recent call last):\0A  File \22repro_passes/crash.py\22, line 39, in apply\0A    time.sleep(60)\0A"
    }
  }
#-}
