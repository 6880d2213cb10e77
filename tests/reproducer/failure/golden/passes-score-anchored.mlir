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
      pipeline: "builtin.module(func.func(advised-score))",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22advised-score\22:\22repro_passes.advised_score\22}",
      ops: "7",
      step_seconds: "[0.000288]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "advised-score:exception:PassFailedException:AdvisedScorePass.apply:386fdc6f",
      failure.step: "0",
      failure.pass: "advised-score",
      failure.on: "func.func @g",
      failure.type: "PassFailedException",
      failure.message: "advised-score gives one reward for the whole module: run this pass at module level",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro_passes/advised_score.py\22, line 25, in AdvisedScorePass.apply\0A    raise PassFailedException(\0APassFailedException: advised-score gives one reward for the whole module: run this pass at module level\0A"
    }
  }
#-}
