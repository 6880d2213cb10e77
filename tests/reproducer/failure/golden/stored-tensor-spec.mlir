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
      pipeline: "builtin.module(holds)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22holds\22:\22golden_passes.py\22}",
      options: "{\22holds#1\22:{\22spec\22:[\22dataclass\22,\22repro.decisions.tensors:TensorSpec\22,{\22name\22:\22x\22,\22type\22:\22float\22,\22shape\22:[\22tuple\22,2],\22port\22:0}]}}",
      ops: "4",
      step_seconds: "[1.2e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "holds:exception:ValueError:Holds.apply:929222b9",
      failure.step: "0",
      failure.pass: "holds",
      failure.on: "builtin.module",
      failure.type: "ValueError",
      failure.message: "holds a TensorSpec",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 228, in Holds.apply\0A    raise ValueError(f\22holds a {type(self.spec or self.failure or self.speed).__name__}\22)\0AValueError: holds a TensorSpec\0A"
    }
  }
#-}
