module {
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(transform-interpreter)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: true,
      ops: "1",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "tool",
      failure.signature: "pipeline:tool:exit-status-1:e2fd3da7",
      failure.type: "exit status 1",
      failure.message: "could not find a nested named sequence with name: __transform_main",
      failure.traceback: "<stdin>:1:1: error: could not find a nested named sequence with name: __transform_main\0Abuiltin.module {\0A^\0A<stdin>:1:1: note: see current operation: \0A\22builtin.module\22() ({\0A^bb0:\0A}) : () -> ()"
    }
  }
#-}
