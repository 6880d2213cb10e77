#loc = loc("<stdin>":1:1)
#loc1 = loc("<stdin>":2:3)
builtin.module {
  "func.func"() <{function_type = () -> (), sym_name = "f", sym_visibility = "private"}> ({
  }) {doc = "Assertion helpers"} : () -> () loc(#loc1)
} loc(#loc)

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(symbol-dce))",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: true,
      ops: "2",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "tool",
      failure.signature: "pipeline:tool:exit-status-1:241fc23a",
      failure.type: "exit status 1",
      failure.message: "Assertion helpers\22} : () -> ()",
      failure.traceback: "<stdin>:2:3: error: 'func.func' op  was scheduled to run under SymbolDCE, but does not define a symbol table\0A  \22func.func\22() <{function_type = () -> (), sym_name = \22f\22, sym_visibility = \22private\22}> ({\0A  ^\0A<stdin>:2:3: note: see current operation: \0A\22func.func\22() <{function_type = () -> (), sym_name = \22f\22, sym_visibility = \22private\22}> ({\0A}) {doc = \22Assertion helpers\22} : () -> ()"
    }
  }
#-}
