"""What Python does as it exits, for a forked child, which has to end with `os._exit`.

The child does it for what it began itself, and leaves the parent's share to the parent.
"""

import atexit
import contextlib
import gc
import io
import threading
import weakref
from collections.abc import Callable
from typing import Any

_BUFFERED = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


def run_and_finish(work: Callable[[], None]) -> None:
    """In the child. The parent must have called `flush_files` before the fork."""
    _forget_exit_functions()
    try:
        work()
    finally:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        flush_files()


def flush_files() -> None:
    """Those that were left open, by Python code or by native code."""
    for file in [item for item in gc.get_objects() if type(item) in _BUFFERED]:
        with contextlib.suppress(Exception):
            file.flush()
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _forget_exit_functions() -> None:
    atexit._clear()
    # `weakref.finalize`, which removes temporary folders, registers its exit function only once.
    finalize: Any = weakref.finalize
    for inherited in list(finalize._registry):
        inherited.atexit = False
    finalize._registered_with_atexit = False
