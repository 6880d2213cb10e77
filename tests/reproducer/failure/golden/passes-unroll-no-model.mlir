builtin.module {
  "func.func"() <{sym_name = "f", function_type = () -> ()}> ({
    %0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    "scf.for"(%0, %1, %1) ({
    ^bb2(%i: index):
      "scf.yield"() : () -> ()
    }) : (index, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(advised-unroll{model=absent.onnx})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22advised-unroll\22:\22repro_passes.advised_unroll\22}",
      decisions: "{\22advised-unroll#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1,5]},{\\\22name\\\22:\\\22trip_count\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22body_ops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22inner_loops\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22loop_depth\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22carried_values\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]}],{\\\22name\\\22:\\\22unroll_decision\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22no-policy\\\22,0,\\\22there is no model at absent.onnx\\\22]\22]}",
      ops: "7",
      step_seconds: "[0.000354]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "advised-unroll:exception:PolicyError:AdvisedUnrollPass.apply:cd361354",
      failure.step: "0",
      failure.pass: "advised-unroll",
      failure.on: "builtin.module",
      failure.type: "PolicyError",
      failure.message: "there is no model at absent.onnx",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/decisions/advisor.py\22, line 133, in Advisor._start\0A    self._policy = enrich(factory(inputs, self._topic.decision))\0A  File \22repro/decisions/onnx_model.py\22, line 35, in OnnxModel.__call__\0A    raise ReproError(f\22there is no model at {path}\22)\0AReproError: there is no model at absent.onnx\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22repro_passes/advised_unroll.py\22, line 43, in AdvisedUnrollPass.apply\0A    with Advisor(FEATURES, DECISION, policy=self.policy(), mask=\22mask\22) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 60, in Advisor.__init__\0A    self._start(policy, journal.trusted)\0A  File \22repro/decisions/advisor.py\22, line 140, in Advisor._start\0A    raise _failure(failure.error, original)\0APolicyError: there is no model at absent.onnx\0A"
    }
  }
#-}
