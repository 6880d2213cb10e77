"""LLVM's training-log format: reading, writing and showing it."""
