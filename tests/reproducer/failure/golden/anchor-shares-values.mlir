builtin.module {
  "func.func"() <{sym_name = "f", function_type = () -> ()}> ({
    %0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    "scf.for"(%0, %1, %1) ({
    ^bb2(%i: index):
      "scf.yield"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(scf.for(cse)))",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      ops: "7",
      step_seconds: "[4.7e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "cse:exception:PassFailedException:_apply_in_scratch_module:059a4322",
      failure.step: "0",
      failure.pass: "cse",
      failure.on: "scf.for",
      failure.type: "PassFailedException",
      failure.message: "scf.for shares values with the IR around it, so it cannot be an anchor",
      failure.traceback: "Traceback (most recent call last):\0APassFailedException: scf.for shares values with the IR around it, so it cannot be an anchor\0A"
    }
  }
#-}
