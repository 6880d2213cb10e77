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
      pipeline: "builtin.module(dce,subtracts)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22subtracts\22:\22more_passes.py\22}",
      load: "[\22more_passes.py\22]",
      step_seconds: "[0.000309,0.000403]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "miscompile",
      failure.signature: "subtracts:miscompile:WrongResult",
      failure.step: "1",
      failure.pass: "subtracts",
      failure.type: "WrongResult",
      failure.message: "@sum(4 : i32, 4 : i32); before: 8; after: 0",
      failure.function: "@sum",
      failure.input: "(4 : i32, 4 : i32)",
      failure.before: "8",
      failure.after: "0",
      failure.arguments: "[{\22type\22:\22i32\22,\22shape\22:null,\22elements\22:[4]},{\22type\22:\22i32\22,\22shape\22:null,\22elements\22:[4]}]",
      failure.steps_blamed: "1"
    }
  }
#-}
