"""Run reproducers with an outside tool: `mlir-opt`, or any program built on its driver."""
