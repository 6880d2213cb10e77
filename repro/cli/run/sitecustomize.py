"""Copied into a folder on PYTHONPATH, so that every Python under `repro run` starts with it.

That includes Python 2, so this file has no newer syntax.
"""

import os
import sys

HOOKS = "_repro_run_hooks"
"""The name under which `import_hooks.py` is copied beside this file."""

if __name__ == "sitecustomize":
    _folder = os.path.dirname(os.path.abspath(__file__))
    # Under two `repro run`s, the inner one has installed its hooks already, and gets the files.
    _is_taken = any(type(each).__module__ == HOOKS for each in sys.meta_path)
    if sys.version_info >= (3, 6) and not _is_taken:
        __import__(HOOKS)
        sys.modules.pop(HOOKS).install()
    sys.path[:] = [entry for entry in sys.path if entry != _folder]
    # Run the `sitecustomize` that this file hides, if there is one.
    _ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, _ours)
