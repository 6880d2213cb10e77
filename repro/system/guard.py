"""Work inside a host program, which may be in any state, and which our faults must not reach.

`Guard` contains an error of ours, `warn` reports one, and `import_late` loads what only a failure
needs, whatever the failing pass has done to the path or the stack.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import TracebackType
from typing import Any, Generic, ParamSpec, TypeVar

# Taken before any captured pass runs. A relative entry would follow the working directory.
_PATH = [entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]

diversions: list[Callable[[str, tuple[object, ...]], bool]] = []
"""Each is shown a warning's format and arguments, and returns True to keep it from the logger."""

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")


class Guard:
    """Logs an `Exception` from its block, and carries on after it.

    Anything else, such as `KeyboardInterrupt`, is the host's request to stop, and goes on.
    """

    def __init__(self, action: str) -> None:
        self._action = action

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        try:  # Not `suppress`, which needs stack, as the host may be out of that.
            # A program that has not imported `logging` has not asked for debug messages.
            if logging := sys.modules.get("logging"):
                logging.getLogger("repro").debug("cannot %s", self._action, exc_info=error)
        except Exception:
            pass
        return True


def context_manager(
    generator: Callable[_Parameters, Iterator[_Value]],
) -> Callable[_Parameters, AbstractContextManager[_Value]]:
    """`contextlib.contextmanager`, for a block that may raise the host's errors.

    The standard one assigns to `__traceback__` of an error that passes through it. A frozen
    dataclass refuses that, and the refusal would hide the host's error.
    """
    standard = contextlib.contextmanager(generator)
    return functools.wraps(generator)(lambda *args, **options: _Manager(standard(*args, **options)))


class _Manager(Generic[_Value]):
    def __init__(self, standard: AbstractContextManager[_Value]) -> None:
        self._standard = standard

    def __enter__(self) -> _Value:
        return self._standard.__enter__()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        try:
            return self._standard.__exit__(kind, error, traceback)
        except AttributeError as refusal:
            if error is None or "__traceback__" not in str(refusal):
                raise
            BaseException.with_traceback(error, traceback)
            return False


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


def warn(message: str, *args: object) -> None:
    """Warn on our logger. `logging` is imported only now, as most runs have nothing to say."""
    if not any(divert(message, args) for divert in diversions):
        import_late("logging")
        import logging

        logging.getLogger("repro").warning(message, *args, stacklevel=2)
