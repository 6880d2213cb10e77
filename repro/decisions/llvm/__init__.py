"""Take the decisions of LLVM's own opt and llc."""
