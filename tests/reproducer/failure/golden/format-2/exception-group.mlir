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
      pipeline: "builtin.module(golden{does=group})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      load: "[\22golden_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[7.8e-05]",
      ops: "4",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:ExceptionGroup:group:d81de3ce83",
      failure.step: "0",
      failure.pass: "golden",
      failure.type: "ExceptionGroup",
      failure.message: "some tasks failed (2 sub-exceptions)\0AAssertionError\0AJSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)",
      failure.traceback: "Traceback (most recent call last):\0A  File \22golden_passes.py\22, line 204, in Golden.apply\0A    globals()[self.does](op)\0A  File \22golden_passes.py\22, line 123, in group\0A    raise ExceptionGroup(\22some tasks failed\22, errors)\0AExceptionGroup: some tasks failed (2 sub-exceptions)\0A\0Awhich holds:\0A\0A  | Traceback (most recent call last):\0A  |   File \22golden_passes.py\22, line 120, in group\0A  |     task(module)\0A  |   File \22golden_passes.py\22, line 34, in first_assert\0A  |     check(1, 0)\0A  |   File \22golden_passes.py\22, line 42, in check\0A  |     assert rank == 0\0A  | AssertionError: \0A\0Awhich holds:\0A\0A  | Traceback (most recent call last):\0A  |   File \22golden_passes.py\22, line 120, in group\0A  |     task(module)\0A  |   File \22golden_passes.py\22, line 61, in in_python\0A  |     json.loads(\22{\22)\0A  |   File \22json/__init__.py\22, line 346, in loads\0A  |     return _default_decoder.decode(s)\0A  |   File \22json/decoder.py\22, line 337, in JSONDecoder.decode\0A  |     obj, end = self.raw_decode(s, idx=_w(s, 0).end())\0A  |   File \22json/decoder.py\22, line 353, in JSONDecoder.raw_decode\0A  |     obj, end = self.scan_once(s, idx)\0A  | JSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)\0A"
    }
  }
#-}
