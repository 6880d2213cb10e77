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
      pipeline: "builtin.module(golden{does=segfault})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      step_seconds: "[0.009934]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "signal",
      failure.signature: "golden:signal:SIGSEGV:segfault:40805a0bdc",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "SIGSEGV",
      failure.message: "Segmentation fault",
      failure.traceback: "Stack (most recent call last):\0A  File \22golden_passes.py\22, line 204, in apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 101, in segfault\0A    ctypes.string_at(0)\0A  File \22ctypes/__init__.py\22, line 519, in string_at\0A    return _string_at(ptr, size)\0A"
    }
  }
#-}
