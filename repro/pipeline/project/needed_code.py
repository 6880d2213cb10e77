"""Which of the user's modules a replay must load. This reads their source, and imports nothing."""

import ast
import contextlib
import functools
import importlib.util
import linecache
import os
import re
import sys
from pathlib import Path
from types import ModuleType

from xdsl.passes import ModulePass

from repro.compat.passes import unguarded
from repro.pipeline.project.user_code import classes_registered_by, guarded_statements
from repro.system.origins import (
    CLASSES_ONLY,
    is_from_xdsl,
    names_a_file,
    origin_of,
    origin_of_module,
)

# An indented import may never be run, so it does not count.
_IMPORT = re.compile(r"^(?:import ([\w.]+)|from ([\w.]+) import ([\w, ]*))", re.MULTILINE)
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_OFFERS_MORE = re.compile(r"REPRO_REDUCTIONS|Universe\(")


@functools.lru_cache(maxsize=256)
def origins_for(cls: type[ModulePass]) -> tuple[str, ...]:
    """For a pass that another pass looks up: the code that defines it, and that registers it."""
    if is_from_xdsl(cls := unguarded(cls)) or cls.__module__.startswith("repro."):
        return ()
    origins, handles = [origin_of(cls)], {cls.__name__, *cls.__module__.split(".")}
    for name, module in list(sys.modules.items()):
        # Touching a module of another type may load it.
        is_near = type(module) is ModuleType and any(each in vars(module) for each in handles)
        if not is_near or cls.__name__ not in (source := _source(name)):
            continue
        body = ast.parse(source).body
        guarded = [inner for each in body for inner in guarded_statements(each) or ()]
        if name == "__main__" and any(cls.__name__ in classes_registered_by(s) for s in guarded):
            origin = origin_of_module(name).removesuffix(CLASSES_ONLY)
            origins.append(origin + CLASSES_ONLY if names_a_file(origin) else origin)
        elif any(cls.__name__ in classes_registered_by(statement) for statement in body):
            origins.append(origin_of_module(name))
    return tuple(dict.fromkeys(origins))


@functools.lru_cache(maxsize=64)
def imported_by_others(given: tuple[str, ...], origins: tuple[str, ...]) -> tuple[str, ...]:
    """The origins that need no `--load`, as one of `given` or of the other origins imports them."""
    modules = {source: name for source in (*given, *origins) if (name := module_name(source))}
    packages = {name.partition(".")[0] for name in modules.values()}
    imports = functools.cache(lambda source: _all_imports(modules[source], packages))
    kept = dict(modules)
    for origin, name in reversed(modules.items()):
        # Loading a file also puts its folder on the path, which the importer may rely on.
        others = (
            other
            for other in kept
            if other != origin
            and (not names_a_file(origin) or os.path.dirname(origin) == os.path.dirname(other))
        )
        is_imported = origin not in given and any(name in imports(other) for other in others)
        if is_imported and not _OFFERS_MORE.search(_source(name)):
            del kept[origin]
    return tuple(origin for origin in modules if origin not in kept)


def module_name(origin: str) -> str | None:
    """The name in `sys.modules` of an origin that has been imported."""
    plain = origin.removesuffix(CLASSES_ONLY)
    for name in (plain, Path(plain).stem, "__main__"):
        if name in sys.modules and origin_of_module(name).removesuffix(CLASSES_ONLY) == plain:
            return name
    return None


def _all_imports(start: str, packages: set[str]) -> set[str]:
    """The modules of `packages` that are sure to be imported along with the module `start`."""
    found, waiting = set(), [start]
    while waiting:
        name = waiting.pop()
        if name in found or name not in sys.modules or name.partition(".")[0] not in packages:
            continue
        found.add(name)
        waiting.append(name.rpartition(".")[0])
        package = getattr(sys.modules[name], "__package__", None)
        for plain, source, members in _IMPORT.findall(_LONG_STRING.sub("", _source(name))):
            with contextlib.suppress(ImportError):  # For a relative import outside a package.
                base = importlib.util.resolve_name(plain or source, package)
                waiting += [base, *(f"{base}.{each.strip()}" for each in members.split(","))]
    return found - {start}


def _source(name: str) -> str:
    return "".join(linecache.getlines(getattr(sys.modules[name], "__file__", None) or ""))
