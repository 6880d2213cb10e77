"""Atomic files, write-ahead files and the artifact dumper. Knows nothing of IR."""
