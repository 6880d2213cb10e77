builtin.module {
  "func.func"() <{sym_name = "f", function_type = () -> (), sym_visibility = "private"}> ({
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(test-pass-create-invalid-ir)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22test-pass-create-invalid-ir\22:\22repro_passes.create_invalid_ir\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[0.000507]",
      ops: "2",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "verify",
      failure.signature: "test-pass-create-invalid-ir:verify:VerifyException:HasParent:ac79efb1",
      failure.step: "0",
      failure.pass: "test-pass-create-invalid-ir",
      failure.type: "VerifyException",
      failure.message: "'func.return' must be the last operation in its parent block",
      failure.traceback: "Traceback (most recent call last):\0A  File \22xdsl/ir/core.py\22, line 1224, in Operation.verify\0A    region.verify()\0A  File \22xdsl/ir/core.py\22, line 2529, in Region.verify\0A    block.verify()\0A  File \22xdsl/ir/core.py\22, line 1928, in Block.verify\0A    operation.verify()\0A  File \22xdsl/ir/core.py\22, line 1230, in Operation.verify\0A    self.emit_error(\0A  File \22xdsl/ir/core.py\22, line 1228, in Operation.verify\0A    self.verify_()\0A  File \22xdsl/irdl/operations.py\22, line 2226, in get_accessors_from_op_def.<locals>.verify_\0A    op_def.verify(self)\0A  File \22xdsl/irdl/operations.py\22, line 1213, in OpDef.verify\0A    trait.verify(op)\0A  File \22xdsl/traits.py\22, line 154, in IsTerminator.verify\0A    raise VerifyException(\0AVerifyException: 'func.return' must be the last operation in its parent block\0A"
    }
  }
#-}
