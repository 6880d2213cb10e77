"""Copied into a folder on PYTHONPATH, so that every Python under `repro run` starts with it.

That includes Python 2, so this file has no newer syntax.
"""

import os
import sys

if __name__ == "sitecustomize":
    _folder = os.path.dirname(os.path.abspath(__file__))
    # Under two `repro run`s, the inner one has come first.
    _is_taken = any(type(each).__module__ == "_repro_run_hooks" for each in sys.meta_path)
    if sys.version_info >= (3, 6) and not _is_taken:
        __import__("_repro_run_hooks")
        sys.modules.pop("_repro_run_hooks").install()
    sys.path[:] = [entry for entry in sys.path if entry != _folder]
    # Ours hides the one that this Python would have run.
    _ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, _ours)
