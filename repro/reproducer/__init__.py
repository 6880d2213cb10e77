"""The reproducer file: what it holds, writing it and reading it."""
