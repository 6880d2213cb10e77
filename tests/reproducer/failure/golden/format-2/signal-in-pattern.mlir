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
      pipeline: "builtin.module(crashes-in-pattern)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22crashes-in-pattern\22:\22more_passes.py\22}",
      load: "[\22more_passes.py\22]",
      step_seconds: "[0.009151]",
      narrowed_from: "step 2 of builtin.module(dce,crashes-in-pattern)",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "signal",
      failure.signature: "crashes-in-pattern:signal:SIGSEGV:match_and_rewrite:40805a0bdc",
      failure.step: "0",
      failure.pass: "crashes-in-pattern",
      failure.type: "SIGSEGV",
      failure.message: "Segmentation fault",
      failure.traceback: "Stack (most recent call last):\0A  File \22more_passes.py\22, line 37, in apply\0A    PatternRewriteWalker(ReadsNull()).rewrite_module(op)\0A  File \22xdsl/pattern_rewriter.py\22, line 752, in rewrite_module\0A    return self.rewrite_region(module.body)\0A  File \22xdsl/pattern_rewriter.py\22, line 762, in rewrite_region\0A    op_was_modified = self._process_worklist(pattern_listener)\0A  File \22xdsl/pattern_rewriter.py\22, line 812, in _process_worklist\0A    self.pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 417, in impl\0A    func(self, op, rewriter)\0A  File \22more_passes.py\22, line 21, in match_and_rewrite\0A    ctypes.string_at(0)\0A  File \22ctypes/__init__.py\22, line 519, in string_at\0A    return _string_at(ptr, size)\0A"
    }
  }
#-}
