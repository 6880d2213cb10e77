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
      pipeline: "builtin.module(golden{does=recursion})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[0.004773]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:RecursionError:recursion",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "RecursionError",
      failure.message: "maximum recursion depth exceeded",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0A  File \22golden_passes.py\22, line 109, in recursion\0A    recursion(module)\0ARecursionError: maximum recursion depth exceeded\0A"
    }
  }
#-}
