"""Where a user's class came from, said in a way that `--load` accepts and that names no home.

Also finds such a class again among those already imported. Nothing here imports anything.
"""

import functools
import linecache
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from repro.errors import MissingCodeError

LOADED_AS = "__repro_loaded_as__"
"""Set on a module to the text that `--load` was given for it."""
UNSAVED = "__main__"
"""The origin of a class in a notebook cell or in `python -c`, which nothing can load."""
CLASSES_ONLY = ":classes"
"""Follows the name of a script that would do its work again if it were imported."""

_base: Path | None = None
_MAIN_GUARD = r"(?m)^if .*__name__"
_READS_ARGUMENTS = r"(?m)^\w.*(\bargv\[|\.parse_args\()"
_CLASS = r"(?m)^[ \t]+class \w"


def without_home(text: str) -> str:
    home = os.path.expanduser("~").rstrip("/\\")
    if not home or home not in text:
        return text
    return re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w-])", "~", text)


def name_files_from(folder: Path) -> None:
    """Under `repro run`, make paths relative to the user's folder, not to this process's."""
    global _base
    _base = folder


def portable_path(file: str) -> str:
    try:
        path, here, home = Path(os.path.abspath(file)), _base or Path.cwd(), os.path.expanduser("~")
    except FileNotFoundError:  # The working directory has been deleted.
        return without_home(file)
    # Seen from above the home directory, a relative path would spell that directory out.
    if path.is_relative_to(here) and (here.is_relative_to(home) or not path.is_relative_to(home)):
        return path.relative_to(here).as_posix()
    return without_home(str(path))


def is_from_xdsl(class_or_function: object) -> bool:
    return class_or_function.__module__.startswith("xdsl.")


def origin_of(cls: type | FunctionType) -> str:
    """The module name, or else the file, that defines `cls`."""
    return origin_of_module(cls.__module__)


def origin_of_module(module_name: str) -> str:
    module = sys.modules.get(module_name)
    if loaded_as := getattr(module, LOADED_AS, None):
        return str(loaded_as)
    spec = getattr(module, "__spec__", None)
    name: str = spec.name if spec else module_name
    file = getattr(module, "__file__", None)
    in_package = getattr(sys.modules.get(getattr(spec, "parent", "")), "__file__", None)
    if file is None or in_package or Path(file).parent.name.endswith("-packages"):
        return name
    if file.startswith("<"):
        return UNSAVED
    is_script = module_name in ("__main__", "__mp_main__")
    if is_script and not _can_be_imported(file):
        return script_path(file) + CLASSES_ONLY
    return script_path(file)


def names_a_file(source: str) -> bool:
    """Whether `--load` takes `source` for a file, and not for a module's name."""
    return source.endswith((".py", CLASSES_ONLY)) or os.sep in source


def script_path(file: str) -> str:
    """The path of a script, spelled so that `--load` does not take it for a module's name."""
    path = portable_path(file)
    return path if path.endswith(".py") or "/" in path else f"./{path}"


@functools.lru_cache(maxsize=8)
def _can_be_imported(script: str) -> bool:
    """Whether importing would define its classes without doing its work or reading arguments."""
    before, *guarded = re.split(_MAIN_GUARD, "".join(linecache.getlines(script)))
    return bool(guarded) and not (
        re.search(_READS_ARGUMENTS, before) or re.search(_CLASS, guarded[-1])
    )


def reference_to(cls: type | FunctionType) -> str | None:
    """`MODULE:NAME`, if `cls` can be found again that way."""
    origin = origin_of(cls)
    is_reachable = origin != UNSAVED and "<locals>" not in cls.__qualname__
    return f"{origin}:{cls.__qualname__}" if is_reachable else None


def comes_from(cls: type, origin: str) -> bool:
    """Compares only the last name, as a file may move or be imported as a module."""

    def last_name(text: str) -> str:
        return re.split(r"[./\\]", text.removesuffix(CLASSES_ONLY).removesuffix(".py"))[-1]

    return last_name(origin_of(cls)) == last_name(origin)


def imported_subclasses(base: type) -> Iterator[Any]:
    """Every live subclass of `base`; of two siblings, the one defined later comes later."""
    seen: set[int] = set()
    queue: list[Any] = [base]
    for cls in queue:
        subclasses: list[type] = type.__subclasses__(cls)
        for subclass in subclasses:
            if id(subclass) not in seen:
                seen.add(id(subclass))
                queue.append(subclass)
                if not _was_replaced(subclass):
                    yield subclass


def _was_replaced(cls: type) -> bool:
    """A class decorator may return a subclass of the same name, and leave this one unfinished."""
    subclasses: list[type] = type.__subclasses__(cls)
    return any(
        (sub.__module__, sub.__name__) == (cls.__module__, cls.__name__) for sub in subclasses
    )


def missing_code(what: str, origin: str) -> MissingCodeError:
    return MissingCodeError(what, origin, [] if origin == UNSAVED else [f"--load={origin}"])


def package_path(file: str) -> str:
    """The path from the top of its package, which is the same wherever that is installed."""
    if file.startswith("<"):
        return file
    roots = [root for root in sys.path if root and file.startswith(root + os.sep)]
    root = _above_package(os.path.dirname(file)) or max(roots, key=len, default=None)
    return file[len(root) + 1 :].replace(os.sep, "/") if root else portable_path(file)


@functools.lru_cache(maxsize=256)
def _above_package(folder: str) -> str | None:
    parent = os.path.dirname(folder)
    if parent == folder or not os.path.exists(os.path.join(folder, "__init__.py")):
        return None
    return _above_package(parent) or parent
