#exact0 = "\C3\A9"
builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32, i1) -> i32}> ({
  ^bb1(%x: i32, %c: i1):
    %k = "arith.constant"() <{value = 1 : i32}> : () -> i32 loc("f.py":1:2)
    %a = "arith.addi"(%x, %k) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %b = "arith.addi"(%x, %k) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "cf.cond_br"(%c, %a) [^left, ^right] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, i32) -> ()
  ^left(%y: i32 loc("f.py":3:4)):
    "func.return"(%y) : (i32) -> ()
  ^right:
    %r = "arith.select"(%c, %a, %b) : (i1, i32, i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) {note = #exact0, weights = dense<[5.000000e-01, 1.000000e+00]> : tensor<2xf32>} : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(cse,convert-arith-to-riscv)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      ir.attributes: "{\22#exact0\22:[\22\\\22\\\\C3\\\\A9\\\22\22,[\22attribute\22,\22xdsl.dialects.builtin:BytesAttr\22,\22bytes\22,[\22bytes\22,\22c3a9\22]]]}",
      failure.on: "builtin.module",
      step_seconds: "[0.000157,0.017417]",
      ops: "9",
      version.python: "3.11.7",
      version.xdsl: "0.63.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "convert-arith-to-riscv:exception:NotImplementedError:LowerArithSelect.match_and_rewrite:bed987692a",
      failure.step: "1",
      failure.pass: "convert-arith-to-riscv",
      failure.type: "NotImplementedError",
      failure.message: "Select is not supported",
      failure.traceback: "Traceback (most recent call last):\0A  File \22xdsl/backend/riscv/lowering/convert_arith_to_riscv.py\22, line 566, in ConvertArithToRiscvPass.apply\0A    walker.rewrite_module(op)\0A  File \22xdsl/pattern_rewriter.py\22, line 819, in PatternRewriteWalker.rewrite_module\0A    return self.rewrite_region(module.body)\0A  File \22xdsl/pattern_rewriter.py\22, line 829, in PatternRewriteWalker.rewrite_region\0A    op_was_modified = self._process_worklist(pattern_listener)\0A  File \22xdsl/pattern_rewriter.py\22, line 882, in PatternRewriteWalker._process_worklist\0A    op.emit_error(\0A  File \22xdsl/pattern_rewriter.py\22, line 880, in PatternRewriteWalker._process_worklist\0A    self.pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 645, in GreedyRewritePatternApplier.match_and_rewrite\0A    pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 430, in op_type_rewrite_pattern.<locals>.impl\0A    func(self, op, rewriter)\0A  File \22xdsl/backend/riscv/lowering/convert_arith_to_riscv.py\22, line 343, in LowerArithSelect.match_and_rewrite\0A    raise NotImplementedError(\22Select is not supported\22)\0ANotImplementedError: Select is not supported\0A"
    }
  }
#-}
