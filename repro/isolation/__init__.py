"""Run work in a child process with a time limit, and say how it ended. Knows nothing of IR."""
