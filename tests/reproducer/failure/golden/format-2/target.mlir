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
      pipeline: "builtin.module(dce,repro-emit{target=riscv-asm})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      failure.on: "builtin.module",
      step_seconds: "[0.000361,0.308355]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "repro-emit:exception:AssertionError:AssemblyPrinter.print_module:14c5954c44",
      failure.step: "1",
      failure.pass: "repro-emit",
      failure.type: "AssertionError",
      failure.message: "FuncOp(\0A\09func.func @sum(%x: i32, %y: i32) -> i32 {\0A\09  %r = arith.addi %x, %y : i32\0A\09  func.return %r : i32\0A\09}\0A)",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/cli/opt/mixin.py\22, line 196, in ReproducerMixin.output_resulting_program.<locals>.emit\0A    outputs.append(inherited(prog))\0A  File \22xdsl/xdsl_opt_main.py\22, line 392, in xDSLOptMain.output_resulting_program\0A    target.emit(self.ctx, prog, output)\0A  File \22xdsl/dialects/riscv/abstract_ops.py\22, line 184, in RISCVAsmTarget.emit\0A    print_assembly(module, output)\0A  File \22xdsl/dialects/riscv/abstract_ops.py\22, line 170, in print_assembly\0A    printer.print_module(module)\0A  File \22xdsl/backend/assembly_printer.py\22, line 46, in AssemblyPrinter.print_module\0A    assert isinstance(op, AssemblyPrintable), f\22{op}\22\0AAssertionError: FuncOp(\0A\09func.func @sum(%x: i32, %y: i32) -> i32 {\0A\09  %r = arith.addi %x, %y : i32\0A\09  func.return %r : i32\0A\09}\0A)\0A"
    }
  }
#-}
