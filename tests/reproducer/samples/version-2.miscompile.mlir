builtin.module {
  "func.func"() <{sym_name = "double", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %b = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %c = "arith.muli"(%a, %b) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%c) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "main", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %unused = "arith.constant"() <{value = 7 : i32}> : () -> i32
    %r = "func.call"(%x_1) <{callee = @double}> : (i32) -> i32
    %s = "arith.subi"(%r, %x_1) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%s) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(miscompile)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22miscompile\22:\22support.passes\22}",
      load: "[\22support.passes\22]",
      step_seconds: "[0.000747]",
      ops: "11",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "miscompile",
      failure.signature: "miscompile:miscompile:WrongResult",
      failure.step: "0",
      failure.pass: "miscompile",
      failure.type: "WrongResult",
      failure.message: "@double(4 : i32); before: 64; after: 1",
      failure.function: "@double",
      failure.input: "(4 : i32)",
      failure.before: "64",
      failure.after: "1",
      failure.arguments: "[{\22type\22:\22i32\22,\22shape\22:null,\22elements\22:[4]}]",
      failure.steps_blamed: "1"
    }
  }
#-}
