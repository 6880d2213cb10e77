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
      pipeline: "builtin.module(golden{does=in_shared_code})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[3.9e-05]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:AssertionError:in_shared_code:b341ca0d11",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "AssertionError",
      failure.message: "Operation with parents should first be detached before erasure.",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 69, in in_shared_code\0A    first_function(module).body.block.first_op.erase()\0A  File \22xdsl/ir/core.py\22, line 1366, in Operation.erase\0A    assert self.parent is None, (\0AAssertionError: Operation with parents should first be detached before erasure.\0A"
    }
  }
#-}
