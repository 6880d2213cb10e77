"""Garbage collector settings for our own two commands. A tool built on the mixin keeps its own."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Nearly all that a compiler allocates stays alive, so most collections find nothing."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 100)
    # The last collection, as Python exits, would walk every dialect for nothing.
    atexit.register(gc.freeze)
