builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%a) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "g", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %r = "func.call"(%x_1) <{callee = @f}> : (i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(golden{does=added_beside}))",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "func.func @f",
      step_seconds: "[0.000822]",
      ops: "7",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:PassFailedException:fe44775f47",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "PassFailedException",
      failure.message: "the pass added func.func @extra beside its anchor; run this pass at module level",
      failure.traceback: "Traceback (most recent call last):\0APassFailedException: the pass added func.func @extra beside its anchor; run this pass at module level\0A"
    }
  }
#-}
