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
      pipeline: "builtin.module(golden{does=decides})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22]}",
      ops: "4",
      step_seconds: "[0.000557]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:DivergenceError:decide:4530c640",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "DivergenceError",
      failure.message: "the replay ran out of stored decisions at decision 0 (@f): this step recorded 0",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 161, in decide\0A    advisor.decide(features or {\22x\22: 1, \22mask\22: [1, 0]}, default=default, site=\22@f\22)\0A  File \22repro/decisions/advisor.py\22, line 80, in Advisor.decide\0A    answer = self._recall(self._step.replay, question)\0A  File \22repro/decisions/advisor.py\22, line 157, in Advisor._recall\0A    stored = replay.answer(question, self._is_legal)\0A  File \22repro/decisions/journal_replay.py\22, line 42, in StrictReplay.answer\0A    raise DivergenceError(\0ADivergenceError: the replay ran out of stored decisions at decision 0 (@f): this step recorded 0\0A"
    }
  }
#-}
