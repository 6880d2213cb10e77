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
      pipeline: "builtin.module(golden{does=in_python})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      ops: "4",
      step_seconds: "[5.1e-05]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:JSONDecodeError:in_python:4520f5ce",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "JSONDecodeError",
      failure.message: "Expecting property name enclosed in double quotes: line 1 column 2 (char 1)",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 61, in in_python\0A    json.loads(\22{\22)\0A  File \22json/__init__.py\22, line 346, in loads\0A    return _default_decoder.decode(s)\0A  File \22json/decoder.py\22, line 337, in JSONDecoder.decode\0A    obj, end = self.raw_decode(s, idx=_w(s, 0).end())\0A  File \22json/decoder.py\22, line 353, in JSONDecoder.raw_decode\0A    obj, end = self.scan_once(s, idx)\0AJSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)\0A"
    }
  }
#-}
