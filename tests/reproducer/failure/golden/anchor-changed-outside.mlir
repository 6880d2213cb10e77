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
      pipeline: "builtin.module(func.func(golden{does=changed_outside}))",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "7",
      step_seconds: "[0.001846]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:PassFailedException:_find_unchanged:5d18def8",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "func.func @g",
      failure.type: "PassFailedException",
      failure.message: "the pass changed func.func @f, which is outside its anchor; run this pass at module level",
      failure.traceback: "Traceback (most recent call last):\0APassFailedException: the pass changed func.func @f, which is outside its anchor; run this pass at module level\0A"
    }
  }
#-}
