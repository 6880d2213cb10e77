func.func @hollow(%n: index) {
  "gpu.launch"(%n, %n, %n, %n, %n, %n)
    <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> ({})
    : (index, index, index, index, index, index) -> ()
  return
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(cse)",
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
      failure.signature: "pipeline:tool:SIGSEGV:reading:7d64c5272e",
      failure.type: "SIGSEGV",
      failure.traceback: "PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/ and include the crash backtrace and instructions to reproduce the bug.\0AStack dump:\0A0.\09Program arguments: mlir-opt --mlir-disable-threading --mlir-print-skip-regions --mlir-print-op-generic\0AStack dump without symbol names (ensure you have llvm-symbolizer in your PATH or set the environment var `LLVM_SYMBOLIZER_PATH` to point to it):\0A0  libLLVM.so.22.1 0x00007fec8f6b8786 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 54\0A1  libLLVM.so.22.1 0x00007fec8f6b5fd3 llvm::sys::RunSignalHandlers() + 131\0A2  libLLVM.so.22.1 0x00007fec8f6b94f4\0A3  libc.so.6       0x00007fec8a25a050\0A4  libMLIR.so.22.1 0x00007fec96c2837d\0A5  libMLIR.so.22.1 0x00007fec96c2816e mlir::gpu::LaunchOp::verifyRegions() + 398\0A6  libMLIR.so.22.1 0x00007fec96d2a821\0A7  libMLIR.so.22.1 0x00007fec96d297af\0A8  libMLIR.so.22.1 0x00007fec99949f05\0A9  libMLIR.so.22.1 0x00007fec9994a087\0A10 libMLIR.so.22.1 0x00007fec99949707 mlir::verify(mlir::Operation*, bool) + 39\0A11 libMLIR.so.22.1 0x00007fec960bd1f2 mlir::parseAsmSourceFile(llvm::SourceMgr const&, mlir::Block*, mlir::ParserConfig const&, mlir::AsmParserState*, mlir::AsmParserCodeCompleteContext*) + 2930\0A12 libMLIR.so.22.1 0x00007fec99987adc mlir::parseSourceFile(std::shared_ptr<llvm::SourceMgr> const&, mlir::Block*, mlir::ParserConfig const&, mlir::LocationAttr*) + 284\0A13 libMLIR.so.22.1 0x00007fec99bd145a\0A14 libMLIR.so.22.1 0x00007fec99bcffb0\0A15 libMLIR.so.22.1 0x00007fec99bcfd02\0A16 libMLIR.so.22.1 0x00007fec999e03f8 mlir::splitAndProcessBuffer(std::unique_ptr<llvm::MemoryBuffer, std::default_delete<llvm::MemoryBuffer>>, llvm::function_ref<llvm::LogicalResult (std::unique_ptr<llvm::MemoryBuffer, std::default_delete<...\0A17 libMLIR.so.22.1 0x00007fec99bc71fc mlir::MlirOptMain(llvm::raw_ostream&, std::unique_ptr<llvm::MemoryBuffer, std::default_delete<llvm::MemoryBuffer>>, mlir::DialectRegistry&, mlir::MlirOptMainConfig const&) + 572\0A18 libMLIR.so.22.1 0x00007fec99bc7539 mlir::MlirOptMain(int, char**, llvm::StringRef, llvm::StringRef, mlir::DialectRegistry&) + 425\0A19 libMLIR.so.22.1 0x00007fec99bc77d8 mlir::MlirOptMain(int, char**, llvm::StringRef, mlir::DialectRegistry&) + 312\0A20 mlir-opt        0x000055d2b2cb8291 main + 865\0A21 libc.so.6       0x00007fec8a24524a\0A22 libc.so.6       0x00007fec8a245305 __libc_start_main + 133\0A23 mlir-opt        0x000055d2b2cb7e61 _start + 33"
    }
  }
#-}
