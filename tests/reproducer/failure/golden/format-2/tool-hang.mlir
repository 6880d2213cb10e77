%one = arith.constant 1 : i64
%p = arith.muli %one, %p : i64

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(canonicalize{max-iterations=10 max-num-rewrites=-1 region-simplify=normal test-convergence=false top-down=true})",
      disable_threading: false,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      timeout: "1.0",
      tool: "[\22mlir-opt\22]",
      tool.version: "Debian LLVM version 22.1.8",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "timeout",
      failure.signature: "canonicalize:timeout:Timeout",
      failure.step: "0",
      failure.pass: "canonicalize",
      failure.type: "Timeout",
      failure.message: "no result after 1 s"
    }
  }
#-}
