builtin.module {
  "func.func"() <{sym_name = "other", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %r = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "halve", function_type = (i32, i32) -> i32}> ({
  ^bb2(%x_1: i32, %y: i32):
    %two = "arith.constant"() <{value = 2 : i32}> : () -> i32
    %a = "arith.addi"(%x_1, %y) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %b = "arith.xori"(%a, %y) : (i32, i32) -> i32
    %h = "arith.divsi"(%b, %two) : (i32, i32) -> i32
    %r_1 = "arith.addi"(%h, %x_1) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%r_1) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(strength-reduce)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22strength-reduce\22:\22support.miscompiles\22}",
      load: "[\22support.miscompiles\22]",
      step_seconds: "[0.045136]",
      ops: "11",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "miscompile",
      failure.signature: "strength-reduce:miscompile:WrongResult",
      failure.step: "0",
      failure.pass: "strength-reduce",
      failure.type: "WrongResult",
      failure.message: "@halve(-2147483647 : i32, 536870912 : i32); before: 1073741826; after: 1073741825",
      failure.function: "@halve",
      failure.input: "(-2147483647 : i32, 536870912 : i32)",
      failure.before: "1073741826",
      failure.after: "1073741825",
      failure.arguments: "[{\22type\22:\22i32\22,\22shape\22:null,\22elements\22:[-2147483647]},{\22type\22:\22i32\22,\22shape\22:null,\22elements\22:[536870912]}]",
      failure.steps_blamed: "1"
    }
  }
#-}
