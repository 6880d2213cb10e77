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
      pipeline: "builtin.module(golden{does=pattern})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[0.001095]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:NotImplementedError:Narrow.match_and_rewrite:b12fe5e3c8",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "NotImplementedError",
      failure.message: "cannot narrow i32",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 83, in pattern\0A    PatternRewriteWalker(Narrow()).rewrite_module(module)\0A  File \22xdsl/pattern_rewriter.py\22, line 752, in PatternRewriteWalker.rewrite_module\0A    return self.rewrite_region(module.body)\0A  File \22xdsl/pattern_rewriter.py\22, line 762, in PatternRewriteWalker.rewrite_region\0A    op_was_modified = self._process_worklist(pattern_listener)\0A  File \22xdsl/pattern_rewriter.py\22, line 814, in PatternRewriteWalker._process_worklist\0A    op.emit_error(\0A  File \22xdsl/pattern_rewriter.py\22, line 812, in PatternRewriteWalker._process_worklist\0A    self.pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 417, in op_type_rewrite_pattern.<locals>.impl\0A    func(self, op, rewriter)\0A  File \22golden_passes.py\22, line 79, in Narrow.match_and_rewrite\0A    raise NotImplementedError(f\22cannot narrow {op.result.type}\22)\0ANotImplementedError: cannot narrow i32\0A"
    }
  }
#-}
