"""Limits on the files that we read. docs/limits.md states them."""

import contextlib
import sys
from collections.abc import Iterator

MAX_FILE_BYTES = 16 << 30
"""Large, because a model's weights take twice their size when written in hexadecimal."""

MAX_REGION_DEPTH = 250
"""xDSL's own verifier runs out of stack at about 320."""

MAX_DENSE_BYTES = 1 << 30
"""Memory for one file's constants, beyond the size of their text. A short splat can be huge."""

MAX_TRIAGE_SECONDS = 120.0
"""The longest that a file's own record can make `triage` wait for one run."""

_LEAST_PARSE_SECONDS = 5.0


def parse_seconds(timeout: float) -> float:
    """How long parsing may take under `--timeout`. Importing the dialects is part of it."""
    return max(timeout, _LEAST_PARSE_SECONDS)


@contextlib.contextmanager
def room_to_print() -> Iterator[None]:
    """Let xDSL's printer reach the deepest region that we read. For commands and children only."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 12 * MAX_REGION_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
