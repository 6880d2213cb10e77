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
      options: "{\22holds#1\22:{\22failure\22:[\22dataclass\22,\22repro.reproducer.failure:Failure\22,{\22step\22:0,\22pass_name\22:\22p\22,\22kind\22:\22exit\22,\22type\22:\22t\22,\22message\22:\22m\22,\22traceback\22:\22\22,\22signature\22:\22s\22}]}}",
      ops: "4",
      step_seconds: "[8e-06]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "holds:exception:ValueError:Holds.apply:a68f329e",
      failure.step: "0",
      failure.pass: "holds",
      failure.on: "builtin.module",
      failure.type: "ValueError",
      failure.message: "holds a Failure",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 228, in Holds.apply\0A    raise ValueError(f\22holds a {type(self.spec or self.failure or self.speed).__name__}\22)\0AValueError: holds a Failure\0A"
    }
  }
#-}
