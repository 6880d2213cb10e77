"""The reproducer file: what it holds, writing and reading it, and finding it in a log."""
