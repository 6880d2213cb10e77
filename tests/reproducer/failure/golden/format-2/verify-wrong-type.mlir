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
      pipeline: "builtin.module(golden{does=wrong_type})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[9.7e-05]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "verify",
      failure.signature: "golden:verify:VerifyException:ReturnOp.verify_:d950ceb9d7",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "VerifyException",
      failure.message: "Expected arguments to have the same types as the function output types: expected [i64], got [i32]",
      failure.traceback: "Traceback (most recent call last):\0A  File \22xdsl/ir/core.py\22, line 1224, in Operation.verify\0A    region.verify()\0A  File \22xdsl/ir/core.py\22, line 2529, in Region.verify\0A    block.verify()\0A  File \22xdsl/ir/core.py\22, line 1928, in Block.verify\0A    operation.verify()\0A  File \22xdsl/ir/core.py\22, line 1224, in Operation.verify\0A    region.verify()\0A  File \22xdsl/ir/core.py\22, line 2529, in Region.verify\0A    block.verify()\0A  File \22xdsl/ir/core.py\22, line 1928, in Block.verify\0A    operation.verify()\0A  File \22xdsl/ir/core.py\22, line 1230, in Operation.verify\0A    self.emit_error(\0A  File \22xdsl/ir/core.py\22, line 1228, in Operation.verify\0A    self.verify_()\0A  File \22xdsl/irdl/operations.py\22, line 2227, in get_accessors_from_op_def.<locals>.verify_\0A    custom_verify(self)\0A  File \22xdsl/dialects/func.py\22, line 367, in ReturnOp.verify_\0A    raise VerifyException(\0AVerifyException: Expected arguments to have the same types as the function output types: expected [i64], got [i32]\0A"
    }
  }
#-}
