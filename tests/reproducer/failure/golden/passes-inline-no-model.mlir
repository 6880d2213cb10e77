builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%a) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "g", function_type = (i32) -> i32}> ({
  ^bb2(%x_1: i32):
    %r = "func.call"(%x_1) <{callee = @f}> : (i32) -> i32
    "func.return"(%r) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(advised-inline{model=absent.onnx})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22advised-inline\22:\22repro_passes.advised_inline\22}",
      decisions: "{\22advised-inline#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22callee_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_basic_block_count\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_users\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22callee_is_private\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22caller_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22arguments\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22nr_ctant_params\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22loop_depth\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]}],{\\\22name\\\22:\\\22inlining_decision\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22no-policy\\\22,0,\\\22there is no model at absent.onnx\\\22]\22]}",
      ops: "7",
      step_seconds: "[0.000572]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "advised-inline:exception:PolicyError:AdvisedInlinePass.apply:1ce555e5",
      failure.step: "0",
      failure.pass: "advised-inline",
      failure.on: "builtin.module",
      failure.type: "PolicyError",
      failure.message: "there is no model at absent.onnx",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/decisions/advisor.py\22, line 133, in Advisor._start\0A    self._policy = enrich(factory(inputs, self._topic.decision))\0A  File \22repro/decisions/onnx_model.py\22, line 35, in OnnxModel.__call__\0A    raise ReproError(f\22there is no model at {path}\22)\0AReproError: there is no model at absent.onnx\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22repro_passes/advised_inline.py\22, line 49, in AdvisedInlinePass.apply\0A    with Advisor(FEATURES, DECISION, policy=self.policy()) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 60, in Advisor.__init__\0A    self._start(policy, journal.trusted)\0A  File \22repro/decisions/advisor.py\22, line 140, in Advisor._start\0A    raise _failure(failure.error, original)\0APolicyError: there is no model at absent.onnx\0A"
    }
  }
#-}
