"""Files, destinations and child processes. Knows nothing of IR."""
