"""Files, the guard against our own faults, and processes. Knows nothing of IR."""
