"""Import what only a failure needs, whatever state the failing pass has left the process in."""

import os
import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

from repro.system.guard import Guard

# Taken before any captured pass runs. A relative entry would follow the working directory.
_PATH = [entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]


class _EarlierPath:
    """Finds top-level modules on `_PATH`, for the thread that made it and no other."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_ours = threading.get_ident() == self._thread
        if is_ours and path is None and name not in sys.builtin_module_names:
            return PathFinder.find_spec(name, _PATH)
        return None


def import_late(*names: str) -> None:
    """After this, an `import` statement for one of these modules has nothing left to load."""
    try:
        if not all(name in sys.modules for name in names):
            _import(names)
    except RecursionError:
        # Imports nest deeply. Python counts recursion by thread, so a new one has room for them.
        thread = threading.Thread(target=_import_quietly, args=(names,))
        thread.start()
        thread.join()


def _import(names: tuple[str, ...]) -> None:
    finders, finder = list(sys.meta_path), _EarlierPath()
    # Import hooks stay in front: that of `repro run` must see `subprocess` being imported.
    finders.insert(finders.index(PathFinder) if PathFinder in finders else 0, finder)
    # Another thread may be going through the list of finders, so it is replaced and not changed.
    sys.meta_path = finders
    try:
        for name in names:
            import_module(name)
    finally:
        sys.meta_path = [other for other in sys.meta_path if other is not finder]


def _import_quietly(names: tuple[str, ...]) -> None:
    with Guard("import a module"):  # The caller's own `import` statement meets the same error.
        _import(names)
