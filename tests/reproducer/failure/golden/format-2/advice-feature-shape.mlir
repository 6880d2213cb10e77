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
      pipeline: "builtin.module(golden{does=feature_shape})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22]}",
      failure.on: "builtin.module",
      step_seconds: "[0.000656]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ReproError:decide:e06d131450",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "ReproError",
      failure.message: "a value of shape [3] does not fit mask: int64_t[2]",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 180, in <lambda>\0A    \22feature_shape\22: lambda: decide(features={\22x\22: 1, \22mask\22: [1, 0, 0]}),\0A  File \22golden_passes.py\22, line 161, in decide\0A    advisor.decide(features or {\22x\22: 1, \22mask\22: [1, 0]}, default=default, site=\22@f\22)\0A  File \22repro/decisions/advisor.py\22, line 61, in Advisor.decide\0A    values = self._features.unpack(self._features.pack(features))\0A  File \22repro/decisions/tensors.py\22, line 153, in Layout.pack\0A    return b\22\22.join([pack(spec, values[spec.name]) for spec in self.specs])\0A  File \22repro/decisions/tensors.py\22, line 153, in Layout.pack\0A    return b\22\22.join([pack(spec, values[spec.name]) for spec in self.specs])\0A  File \22repro/decisions/tensors.py\22, line 87, in pack\0A    flat = _flatten(spec, value)\0A  File \22repro/decisions/tensors.py\22, line 123, in _flatten\0A    raise ReproError(f\22a value of shape {shape} does not fit {spec}\22)\0AReproError: a value of shape [3] does not fit mask: int64_t[2]\0A"
    }
  }
#-}
