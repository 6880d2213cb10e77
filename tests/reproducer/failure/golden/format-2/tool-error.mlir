func.func @fine(%v: f32) -> f32 {
  %w = arith.negf %v : f32
  return %w : f32
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(transform-interpreter{debug-payload-root-tag= disable-expensive-checks=false entry-point=__transform_main})",
      disable_threading: false,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "2",
      allow_unregistered_dialect: false,
      tool: "[\22mlir-opt\22]",
      tool.version: "Debian LLVM version 22.1.8",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "tool",
      failure.signature: "transform-interpreter:tool:exit-status-1:c813166537",
      failure.step: "0",
      failure.pass: "transform-interpreter",
      failure.type: "exit status 1",
      failure.message: "could not find a nested named sequence with name: __transform_main",
      failure.traceback: "<stdin>:0:0: error: could not find a nested named sequence with name: __transform_main\0A<stdin>:0:0: note: see current operation: \0A\22builtin.module\22() ({\0A  \22func.func\22() <{function_type = (f32) -> f32, sym_name = \22fine\22}> ({\0A  ^bb0(%arg0: f32):\0A    %0 = \22arith.negf\22(%arg0) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32\0A    \22func.return\22(%0) : (f32) -> ()\0A  }) : () -> ()\0A}) : () -> ()"
    }
  }
#-}
