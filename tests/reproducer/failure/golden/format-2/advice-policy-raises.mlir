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
      pipeline: "builtin.module(golden{does=policy_raises})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22policy-failed\\\22,0,\\\22@f\\\22,[1,[1,0]],0,\\\22the policy raised ZeroDivisionError: integer division or modulo by zero\\\22]\22]}",
      failure.on: "builtin.module",
      step_seconds: "[0.001484]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:PolicyError:decide:63150f6564",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "PolicyError",
      failure.message: "the policy raised ZeroDivisionError: integer division or modulo by zero",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 165, in <lambda>\0A    \22policy_raises\22: lambda: decide(lambda *specs: lambda inputs: 1 // 0),\0A  File \22golden_passes.py\22, line 161, in decide\0A    advisor.decide(features or {\22x\22: 1, \22mask\22: [1, 0]}, default=default, site=\22@f\22)\0A  File \22repro/decisions/advisor.py\22, line 76, in Advisor.decide\0A    raise _failure(answer.error, original)\0APolicyError: the policy raised ZeroDivisionError: integer division or modulo by zero\0A"
    }
  }
#-}
