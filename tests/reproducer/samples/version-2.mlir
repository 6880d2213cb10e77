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
      pipeline: "builtin.module(func.func(canonicalize),holds)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22holds\22:\22golden_passes.py\22}",
      options: "{\22holds#1\22:{\22spec\22:[\22dataclass\22,\22repro:TensorSpec\22,{\22name\22:\22x\22,\22type\22:\22int64_t\22,\22shape\22:[\22tuple\22,1],\22port\22:0}],\22inner\22:[\22pass\22,{\22text\22:\22builtin.module(func.func(cse))\22,\22exact\22:{},\22origin\22:null}],\22pipeline\22:[\22pipeline\22,{\22text\22:\22builtin.module(dce)\22,\22exact\22:{},\22origin\22:null},{\22text\22:\22builtin.module(func.func(cse))\22,\22exact\22:{},\22origin\22:null}]}}",
      failure.on: "builtin.module",
      step_seconds: "[0.012883,0.015125]",
      ops: "11",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "holds:exception:ValueError:Holds.apply:aeba77533f",
      failure.step: "1",
      failure.pass: "holds",
      failure.type: "ValueError",
      failure.message: "holds a TensorSpec",
      failure.traceback: "Traceback (most recent call last):\0A  File \22tests/failure/golden/golden_passes.py\22, line 228, in Holds.apply\0A    raise ValueError(f\22holds a {type(self.spec or self.failure or self.speed).__name__}\22)\0AValueError: holds a TensorSpec\0A"
    }
  }
#-}
