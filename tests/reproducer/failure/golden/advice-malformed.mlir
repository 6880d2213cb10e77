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
      decisions: "{\22golden#1\22:[\22what\22]}",
      ops: "4",
      step_seconds: "[0.000244]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:decide:6ace4f7d",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "line 1 of the stored decisions is malformed: Expecting value: line 1 column 1 (char 0)",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 160, in decide\0A    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 55, in Advisor.__init__\0A    journal.state = _Step(journal)\0A  File \22repro/decisions/advisor.py\22, line 28, in _Step.__init__\0A    self.replay = (LenientReplay if journal.lenient else StrictReplay)(journal.stored)\0A  File \22repro/decisions/journal_replay.py\22, line 21, in StrictReplay.__init__\0A    self._advisors, events = parse_lines(lines)\0A  File \22repro/decisions/journal_lines.py\22, line 108, in parse_lines\0A    raise ReproError(\0AReproError: line 1 of the stored decisions is malformed: Expecting value: line 1 column 1 (char 0)\0A"
    }
  }
#-}
