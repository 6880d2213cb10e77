builtin.module {
  "func.func"() <{sym_name = "main", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    "func.return"(%x) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(cse,review)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "3",
      allow_unregistered_dialect: false,
      pass_origins: "{\22review\22:\22version_3_passes.py\22}",
      load: "[\22version_3_passes.py\22]",
      failure.on: "builtin.module",
      step_seconds: "[0.000131,0.02671]",
      inner_origins: "[\22version_3_passes.py\22]",
      made_by: "repro-opt in.mlir",
      ops: "3",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "review:exception:ValueError:Audit.apply:5431710f1401",
      failure.step: "1",
      failure.pass: "review",
      failure.inner_passes: "[\22audit\22]",
      failure.type: "ValueError",
      failure.message: "the audit of 'main' failed:\0A  2 ops are too wide\0AModuleOp(\0A\09builtin.module {\0A\09  func.func @main(%x: i32) -> i32 {\0A\09    func.return %x : i32\0A\09  }\0A\09}\0A)\0Athe child process ended with exit status 3: no unit for 'speed'",
      failure.traceback: "Traceback (most recent call last):\0A  File \22version_3_passes.py\22, line 14, in Audit.apply\0A    subprocess.run(script, shell=True, check=True, capture_output=True)\0A  File \22subprocess.py\22, line 571, in run\0A    raise CalledProcessError(retcode, process.args,\0ACalledProcessError: Command 'echo \22in.mlir:1:1: error: no unit for 'speed'\22 >&2; exit 3' returned non-zero exit status 3.\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22version_3_passes.py\22, line 23, in Review.apply\0A    Audit().apply(ctx, op)\0A  File \22version_3_passes.py\22, line 16, in Audit.apply\0A    raise ValueError(f\22the audit of 'main' failed:\\n  2 ops are too wide\\n{op}\22) from error\0AValueError: the audit of 'main' failed:\0A  2 ops are too wide\0AModuleOp(\0A\09builtin.module {\0A\09  func.func @main(%x: i32) -> i32 {\0A\09    func.return %x : i32\0A\09  }\0A\09}\0A)\0A"
    }
  }
#-}
