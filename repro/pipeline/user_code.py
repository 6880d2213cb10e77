"""`--load`: import a user's module or file, and register the passes and dialects in it."""

import contextlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator, MutableMapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from xdsl.context import Context
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from repro.compat.contexts import added_by, offer_dialect, replace_dialect
from repro.errors import ReproError
from repro.pipeline.definitions import definitions_in
from repro.pipeline.fields import pass_name
from repro.system.origins import CLASSES_ONLY, LOADED_AS, UNSAVED, is_from_xdsl, script_path


def load_user_code(
    source: str, ctx: Context, passes: MutableMapping[str, Callable[[], type[ModulePass]]]
) -> ModuleType:
    module = import_source(source)
    for item in list(vars(module).values()):
        if isinstance(item, Universe):
            passes.update(added_by(item, "passes"))
            for name, factory in added_by(item, "dialects").items():
                offer_dialect(ctx, name, factory)
        elif isinstance(item, Dialect):
            if not all(map(is_from_xdsl, [*item.operations, *item.attributes])):
                replace_dialect(ctx, item)
        elif _is_pass(item) and (item.__module__ == module.__name__ or not is_from_xdsl(item)):
            passes[pass_name(item)] = _constant(item)
    return module


def _is_pass(item: object) -> bool:
    return isinstance(item, type) and issubclass(item, ModulePass) and not inspect.isabstract(item)


def _constant(cls: type[ModulePass]) -> Callable[[], type[ModulePass]]:
    return lambda: cls


def import_source(source: str, needed: str | None = None) -> ModuleType:
    """`needed` is a name to define even where only a script's classes are loaded."""
    suffix = CLASSES_ONLY if source.endswith(CLASSES_ONLY) else ""
    path = Path(os.path.expanduser(source.removesuffix(suffix)))
    is_file = bool(suffix) or source.endswith(".py") or os.sep in source
    if source == UNSAVED:
        raise ReproError("--load cannot reach another program's __main__: give it a file")
    # A stranger's file may ask, through the command that we print, to be run as a script itself.
    if is_file and path.suffix == ".mlir":
        raise ReproError(f"cannot load '{source}': it is IR, not a Python file")
    if is_file and not path.is_file():
        raise ReproError(f"cannot load '{source}': no such file")
    # Last, so that a script named repro.py or the like shadows nothing.
    folder = os.path.abspath(path.parent if is_file else os.curdir)
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        code = definitions_in(path.resolve(), needed) if suffix else None
        with no_command_line(str(path)):
            module = (
                _import_file(path.resolve(), code) if is_file else importlib.import_module(source)
            )
    except (Exception, SystemExit) as error:
        raise ReproError(f"cannot load '{source}': {type(error).__name__}: {error}") from error
    setattr(module, LOADED_AS, script_path(str(path)) + suffix if is_file else source)
    return module


@contextlib.contextmanager
def no_command_line(program: str) -> Iterator[None]:
    """The user's code would take our arguments for its own, and might write to a file in them."""
    ours, sys.argv = sys.argv, [program]
    try:
        yield
    finally:
        sys.argv = ours


def _import_file(path: Path, code: CodeType | None) -> ModuleType:
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    # A script need not end in .py.
    loader = SourceFileLoader(name, str(path)) if code or not path.suffix else None
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(code, vars(module)) if code else spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
