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
      pipeline: "builtin.module(golden{does=mask_forbids_default})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22]}",
      ops: "4",
      step_seconds: "[0.000285]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:decide:3fc871ec",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "ReproError",
      failure.message: "the mask forbids 1, the default for 'choice'",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 174, in <lambda>\0A    \22mask_forbids_default\22: lambda: decide(default=1),\0A  File \22golden_passes.py\22, line 161, in decide\0A    advisor.decide(features or {\22x\22: 1, \22mask\22: [1, 0]}, default=default, site=\22@f\22)\0A  File \22repro/decisions/advisor.py\22, line 77, in Advisor.decide\0A    raise ReproError(f\22the mask forbids {default}, the default for {decision.name!r}\22)\0AReproError: the mask forbids 1, the default for 'choice'\0A"
    }
  }
#-}
