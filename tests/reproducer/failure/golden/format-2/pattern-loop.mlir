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
      pipeline: "builtin.module(loops)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22loops\22:\22more_passes.py\22}",
      load: "[\22more_passes.py\22]",
      timeout: "2.0",
      step_seconds: "[2.019064]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "timeout",
      failure.signature: "loops:timeout:Timeout",
      failure.step: "0",
      failure.pass: "loops",
      failure.type: "Timeout",
      failure.message: "its patterns loop without end",
      failure.traceback: "Stack (most recent call last):\0A  File \22more_passes.py\22, line 29, in apply\0A    PatternRewriteWalker(SwapOperands()).rewrite_module(op)\0A  File \22xdsl/pattern_rewriter.py\22, line 752, in rewrite_module\0A    return self.rewrite_region(module.body)\0A  File \22xdsl/pattern_rewriter.py\22, line 762, in rewrite_region\0A    op_was_modified = self._process_worklist(pattern_listener)\0A  File \22xdsl/pattern_rewriter.py\22, line 812, in _process_worklist\0A    self.pattern.match_and_rewrite(op, rewriter)\0A  File \22xdsl/pattern_rewriter.py\22, line 417, in impl\0A    func(self, op, rewriter)\0A  File \22more_passes.py\22, line 15, in match_and_rewrite\0A    rewriter.replace_op(op, arith.AddiOp(op.rhs, op.lhs))\0A  File \22xdsl/dialects/arith.py\22, line 299, in __init__\0A    IRDLOperation.__init__(\0A  File \22xdsl/irdl/operations.py\22, line 126, in __init__\0A    irdl_op_init(\0A  File \22xdsl/irdl/operations.py\22, line 1699, in irdl_op_init\0A    built_operands, operand_sizes = irdl_build_arg_list(\0A  File \22xdsl/irdl/operations.py\22, line 1583, in irdl_build_arg_list\0A    for arg_idx, ((arg_name, arg_def), arg) in enumerate(zip(arg_defs, args)):\0A"
    }
  }
#-}
