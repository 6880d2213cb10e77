"""`--driver` and `--load`: import the user's code, and take its context, passes and dialects."""

import argparse
import contextlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.compat import driver as xdsl_driver
from repro.compat.contexts import (
    added_by,
    installed_universe,
    new_context,
    offer_dialect,
    replace_dialect,
)
from repro.errors import ReproError
from repro.pipeline.model import EMITTER, pass_name
from repro.pipeline.project.needed_code import definitions_in, module_name
from repro.pipeline.project.running import DRIVER_OF_CONTEXT
from repro.system.origins import (
    CLASSES_ONLY,
    LOADED_AS,
    UNSAVED,
    is_from_xdsl,
    names_a_file,
    script_path,
)


@dataclass
class Driver:
    """What a command runs passes with: the user's `--driver` or xDSL's own, and `--load`."""

    ctx: Context
    passes: dict[str, Any]
    name: str | None = None
    opt_main: xDSLOptMain | None = None
    """The project's own command, unless `--driver` gave only a context."""
    home: ModuleType | None = None
    """The module that `--driver` names."""
    requires_flags: bool = False
    """Whether `opt_main`, as a command, has flags of its own that must be given."""
    loaded: dict[str, ModuleType] = field(default_factory=dict)
    """By the text that `--load` was given."""
    on_emit: Callable[[], object] | None = None
    """Set by an `xDSLOptMain` that is printing its own output. `emit` then calls only this."""

    def __post_init__(self) -> None:
        setattr(self.ctx, DRIVER_OF_CONTEXT, self)
        self.passes.setdefault(EMITTER, lambda: EmitPass)

    @property
    def modules(self) -> list[ModuleType]:
        """All of the user's modules, which may offer more than passes and dialects."""
        return list(dict.fromkeys(filter(None, (self.home, *self.loaded.values()))))

    def load(self, sources: Iterable[str]) -> None:
        for source in sources:
            self.loaded[source] = load_user_code(source, self.ctx, self.passes)

    def add_imported_dialects(self, origins: Iterable[str]) -> None:
        """Register the dialects of those origins that the loaded code has imported."""
        for name in filter(None, map(module_name, origins)):
            for item in list(vars(sys.modules[name]).values()):
                if isinstance(item, Dialect):
                    _add_own_dialect(self.ctx, item)

    def emit(self, module: ModuleOp, target: str) -> None:
        """Print `module` as `-t target` does."""
        if self.on_emit is not None:
            self.on_emit()
            return
        opt_main = self._opt_main_with_targets()
        own_target, opt_main.ctx, opt_main.args.target = opt_main.args.target, self.ctx, target
        try:
            opt_main.output_resulting_program(module)
        finally:
            opt_main.args.target = own_target

    def has_target(self, target: str) -> bool:
        return target.partition("{")[0] in self._opt_main_with_targets().available_targets

    def _opt_main_with_targets(self) -> xDSLOptMain:
        opt_main = self.opt_main or xDSLOptMain(args=[])
        for loaded in self.modules:
            xdsl_driver.add_targets_and_frontends(opt_main, loaded)
        return opt_main


def load_driver(name: str | None) -> Driver:
    """`name` is `MODULE:NAME`, or None for the dialects and passes that are installed."""
    if name is None:
        return Driver(new_context(), dict(installed_universe().all_passes))
    source, _, member = name.rpartition(":")
    if not source or not all(map(str.isidentifier, member.split("."))):
        raise ReproError(f"the driver must be given as MODULE:NAME or FILE.py:NAME, not '{name}'")
    home = import_source(source, needed=member.partition(".")[0])
    found: Any = home
    try:
        for part in member.split("."):
            found = getattr(found, part)
        is_opt_main = isinstance(found, type) and issubclass(found, xDSLOptMain)
        with _no_command_line(source):
            made, requires_flags = _make_opt_main(found) if is_opt_main else (found(), False)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ReproError(
            f"cannot start the driver '{name}': {cause}\n"
            "If it needs arguments, give --driver a function that makes it and takes none."
        ) from error
    if isinstance(made, xDSLOptMain):
        driver = Driver(made.ctx, made.available_passes, name, made, home, requires_flags)
    elif isinstance(made, Context):
        driver = Driver(made, dict(installed_universe().all_passes), name, home=home)
    else:
        raise ReproError(
            f"the driver '{name}' gave a {type(made).__name__}. Name a subclass of xDSLOptMain, "
            "or a function that returns a Context"
        )
    # A pass may make ops of dialects that its project never has to parse.
    for dialect, factory in installed_universe().all_dialects.items():
        if dialect not in driver.ctx.registered_dialect_names:
            driver.ctx.register_dialect(dialect, factory)
    return driver


def _make_opt_main(cls: type[xDSLOptMain]) -> tuple[xDSLOptMain, bool]:
    """Build `cls` with no command line. Also tells whether it has a required flag."""
    opt_main, required = cls.__new__(cls), []

    def register_as_optional(parser: argparse.ArgumentParser) -> None:
        cls.register_all_arguments(opt_main, parser)
        flags: list[Any] = [*parser._actions, *parser._mutually_exclusive_groups]
        for each in flags:
            required.append(each.required)
            each.required = False

    vars(opt_main)["register_all_arguments"] = register_as_optional
    arguments: dict[str, Any] = {"args": []} if "args" in inspect.signature(cls).parameters else {}
    cls.__init__(opt_main, **arguments)
    return opt_main, any(required)


@dataclass(frozen=True)
class EmitPass(ModulePass):
    """`-t TARGET` as a pipeline's last step, so that a failure in it replays like any other."""

    name = EMITTER

    target: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        driver = getattr(ctx, DRIVER_OF_CONTEXT, None) or Driver(ctx.clone(), {})
        driver.emit(op, self.target)


def load_user_code(
    source: str, ctx: Context, passes: MutableMapping[str, Callable[[], type[ModulePass]]]
) -> ModuleType:
    """Import `source`, and add its dialects to `ctx` and its passes to `passes`."""
    module = import_source(source)
    for item in list(vars(module).values()):
        if isinstance(item, Universe):
            passes.update(added_by(item, "passes"))
            for name, factory in added_by(item, "dialects").items():
                offer_dialect(ctx, name, factory)
        elif isinstance(item, Dialect):
            _add_own_dialect(ctx, item)
        elif isinstance(item, type) and issubclass(item, ModulePass):
            is_own = item.__module__ == module.__name__ or not is_from_xdsl(item)
            if is_own and not inspect.isabstract(item):
                passes[pass_name(item)] = _constant(item)
    return module


def _add_own_dialect(ctx: Context, dialect: Dialect) -> None:
    """Does nothing for one of xDSL's dialects, which a user's module has only imported."""
    if not all(map(is_from_xdsl, [*dialect.operations, *dialect.attributes])):
        replace_dialect(ctx, dialect)


def _constant(cls: type[ModulePass]) -> Callable[[], type[ModulePass]]:
    return lambda: cls


def import_source(source: str, needed: str | None = None) -> ModuleType:
    """Import a module or a file. `needed` is defined even if only a script's classes are loaded."""
    suffix = CLASSES_ONLY if source.endswith(CLASSES_ONLY) else ""
    path = Path(os.path.expanduser(source.removesuffix(suffix)))
    is_file = names_a_file(source)
    if source == UNSAVED:
        raise ReproError("--load cannot reach another program's __main__: give it a file")
    # The commands that we print take --load from the reproducer, which could name itself there.
    if is_file and path.suffix == ".mlir":
        raise ReproError(f"cannot load '{source}': it is IR, not a Python file")
    if is_file and not path.is_file():
        raise ReproError(f"cannot load '{source}': no such file")
    # The folder goes last, so that a script named repro.py or the like shadows nothing.
    folder = os.path.abspath(path.parent if is_file else os.curdir)
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        code = definitions_in(path.resolve(), needed) if suffix else None
        with _no_command_line(str(path)):
            module = (
                _import_file(path.resolve(), code) if is_file else importlib.import_module(source)
            )
    except (Exception, SystemExit) as error:
        raise ReproError(f"cannot load '{source}': {type(error).__name__}: {error}") from error
    setattr(module, LOADED_AS, script_path(str(path)) + suffix if is_file else source)
    return module


@contextlib.contextmanager
def _no_command_line(program: str) -> Iterator[None]:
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
        if code:
            exec(code, vars(module))
        else:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
