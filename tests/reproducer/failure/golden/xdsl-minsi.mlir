builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32, i1) -> i32}> ({
  ^bb1(%x: i32, %c: i1):
    %r = "arith.minsi"(%x, %x) : (i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(convert-arith-to-riscv)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      ops: "4",
      step_seconds: "[0.000784]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "convert-arith-to-riscv:exception:NotImplementedError:LowerArithMinSI.match_and_rewrite:f5b3c81b",
      failure.step: "0",
      failure.pass: "convert-arith-to-riscv",
      failure.on: "builtin.module",
      failure.type: "NotImplementedError",
      failure.message: "MinSI is not supported",
      failure.traceback: "Traceback (most recent call last):\0A  File \22xdsl/backend/riscv/lowering/convert_arith_to_riscv.py\22, line 565, in ConvertArithToRiscvPass.apply\0A    walker.rewrite_module(op)\0A  File \22xdsl/pattern_rewriter.py\22, line 752, in PatternRewriteWalker.rewrite_module\0A    return self.rewrite_region(module.body)\0A  File \22xdsl/pattern_rewriter.py\22, line 762, in PatternRewriteWalker.rewrite_region\0A    op_was_modified = self._process_worklist(pattern_listener)\0A  File \22xdsl/pattern_rewriter.py\22, line 814, in PatternRewriteWalker._process_worklist\0A    op.emit_error(\0A  File \22xdsl/pattern_rewriter.py\22, line 812, in PatternRewriteWalker._process_worklist\0A    self.pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 632, in GreedyRewritePatternApplier.match_and_rewrite\0A    pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 417, in op_type_rewrite_pattern.<locals>.impl\0A    func(self, op, rewriter)\0A  File \22xdsl/backend/riscv/lowering/convert_arith_to_riscv.py\22, line 272, in LowerArithMinSI.match_and_rewrite\0A    raise NotImplementedError(\22MinSI is not supported\22)\0ANotImplementedError: MinSI is not supported\0A"
    }
  }
#-}
