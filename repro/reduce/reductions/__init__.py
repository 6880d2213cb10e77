"""The reductions. Each is a small function over a `Problem`, and knows nothing of processes."""
