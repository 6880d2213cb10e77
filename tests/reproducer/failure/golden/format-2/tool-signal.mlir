func.func @stuck() {
  affine.for %i = 0 to 9 step 0 {
    gpu.barrier
  }
  return
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(affine-loop-unroll))",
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
      failure.signature: "affine-loop-unroll:tool:SIGFPE:7d64c5272e",
      failure.step: "0",
      failure.pass: "affine-loop-unroll",
      failure.type: "SIGFPE",
      failure.traceback: "PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/ and include the crash backtrace and instructions to reproduce the bug.\0AStack dump:\0A0.\09Program arguments: mlir-opt --pass-pipeline=builtin.module(func.func(affine-loop-unroll)) --mlir-disable-threading --mlir-timing\0AStack dump without symbol names (ensure you have llvm-symbolizer in your PATH or set the environment var `LLVM_SYMBOLIZER_PATH` to point to it):\0A0  libLLVM.so.22.1 0x00007f417d6b8786 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 54\0A1  libLLVM.so.22.1 0x00007f417d6b5fd3 llvm::sys::RunSignalHandlers() + 131\0A2  libLLVM.so.22.1 0x00007f417d6b94f4\0A3  libc.so.6       0x00007f417825a050\0A4  libMLIR.so.22.1 0x00007f418451acf1 mlir::affine::getTripCountMapAndOperands(mlir::affine::AffineForOp, mlir::AffineMap*, llvm::SmallVectorImpl<mlir::Value>*) + 1409\0A5  libMLIR.so.22.1 0x00007f418451ad9d mlir::affine::getConstantTripCount(mlir::affine::AffineForOp) + 77\0A6  libMLIR.so.22.1 0x00007f41845e8ec8 mlir::affine::loopUnrollByFactor(mlir::affine::AffineForOp, unsigned long, llvm::function_ref<void (unsigned int, mlir::Operation*, mlir::OpBuilder)>, bool) + 56\0A7  libMLIR.so.22.1 0x00007f41845c5fb5\0A8  libMLIR.so.22.1 0x00007f418798f937 mlir::detail::OpToOpPassAdaptor::run(mlir::Pass*, mlir::Operation*, mlir::AnalysisManager, bool, unsigned int) + 983\0A9  libMLIR.so.22.1 0x00007f418798ff67 mlir::detail::OpToOpPassAdaptor::runPipeline(mlir::OpPassManager&, mlir::Operation*, mlir::AnalysisManager, bool, unsigned int, mlir::PassInstrumentor*, mlir::PassInstrumentation::PipelineParentInfo con...\0A10 libMLIR.so.22.1 0x00007f41879918a1 mlir::detail::OpToOpPassAdaptor::runOnOperationImpl(bool) + 401\0A11 libMLIR.so.22.1 0x00007f418798f971 mlir::detail::OpToOpPassAdaptor::run(mlir::Pass*, mlir::Operation*, mlir::AnalysisManager, bool, unsigned int) + 1041\0A12 libMLIR.so.22.1 0x00007f418798ff67 mlir::detail::OpToOpPassAdaptor::runPipeline(mlir::OpPassManager&, mlir::Operation*, mlir::AnalysisManager, bool, unsigned int, mlir::PassInstrumentor*, mlir::PassInstrumentation::PipelineParentInfo con...\0A13 libMLIR.so.22.1 0x00007f418799222b mlir::PassManager::run(mlir::Operation*) + 731\0A14 libMLIR.so.22.1 0x00007f4187bd0c07\0A15 libMLIR.so.22.1 0x00007f4187bcfd02\0A16 libMLIR.so.22.1 0x00007f41879e03f8 mlir::splitAndProcessBuffer(std::unique_ptr<llvm::MemoryBuffer, std::default_delete<llvm::MemoryBuffer>>, llvm::function_ref<llvm::LogicalResult (std::unique_ptr<llvm::MemoryBuffer, std::default_delete<...\0A17 libMLIR.so.22.1 0x00007f4187bc71fc mlir::MlirOptMain(llvm::raw_ostream&, std::unique_ptr<llvm::MemoryBuffer, std::default_delete<llvm::MemoryBuffer>>, mlir::DialectRegistry&, mlir::MlirOptMainConfig const&) + 572\0A18 libMLIR.so.22.1 0x00007f4187bc7539 mlir::MlirOptMain(int, char**, llvm::StringRef, llvm::StringRef, mlir::DialectRegistry&) + 425\0A19 libMLIR.so.22.1 0x00007f4187bc77d8 mlir::MlirOptMain(int, char**, llvm::StringRef, mlir::DialectRegistry&) + 312\0A20 mlir-opt        0x000056112356c291 main + 865\0A21 libc.so.6       0x00007f417824524a\0A22 libc.so.6       0x00007f4178245305 __libc_start_main + 133\0A23 mlir-opt        0x000056112356be61 _start + 33"
    }
  }
#-}
