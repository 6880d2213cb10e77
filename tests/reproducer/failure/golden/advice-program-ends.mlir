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
      pipeline: "builtin.module(golden{does=program_ends})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22no-policy\\\22,0,\\\22the policy program true ended with status 0 without opening its pipes\\\22]\22]}",
      ops: "4",
      step_seconds: "[0.029645]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:PolicyError:decide:d8886c5c",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "PolicyError",
      failure.message: "the policy program true ended with status 0 without opening its pipes",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/decisions/advisor.py\22, line 133, in Advisor._start\0A    self._policy = enrich(factory(inputs, self._topic.decision))\0A  File \22repro/decisions/policy_process.py\22, line 32, in PolicyProcess.__call__\0A    return _ProcessPolicy(self._command, inputs, decision)\0A  File \22repro/decisions/policy_process.py\22, line 51, in _ProcessPolicy.__init__\0A    raise self._gone(\22opening its pipes\22)\0AReproError: the policy program true ended with status 0 without opening its pipes\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 172, in <lambda>\0A    \22program_ends\22: lambda: decide(PolicyProcess([\22true\22])),\0A  File \22golden_passes.py\22, line 160, in decide\0A    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 60, in Advisor.__init__\0A    self._start(policy, journal.trusted)\0A  File \22repro/decisions/advisor.py\22, line 140, in Advisor._start\0A    raise _failure(failure.error, original)\0APolicyError: the policy program true ended with status 0 without opening its pipes\0A"
    }
  }
#-}
