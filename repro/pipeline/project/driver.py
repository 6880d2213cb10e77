"""A project's own driver: load the one that `--driver` names."""

import argparse
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.compat import driver as xdsl_driver
from repro.compat.contexts import installed_universe, new_context
from repro.errors import ReproError
from repro.pipeline.model import EMITTER
from repro.pipeline.project.needed_code import module_name
from repro.pipeline.project.running import DRIVER_OF_CONTEXT
from repro.pipeline.project.user_code import (
    add_own_dialect,
    import_source,
    load_user_code,
    no_command_line,
)


@dataclass
class Driver:
    """What a command runs passes with: the user's `--driver` or xDSL's own, and `--load`."""

    ctx: Context
    passes: dict[str, Any]
    name: str | None = None
    opt_main: xDSLOptMain | None = None
    """The project's own command, unless `--driver` gave only a context."""
    loaded: dict[str, ModuleType] = field(default_factory=dict)
    """By the text that `--load` was given."""
    home: ModuleType | None = None
    """The module that `--driver` names."""
    requires_flags: bool = False
    """Whether `opt_main`, as a command, has flags of its own that must be given."""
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
                    add_own_dialect(self.ctx, item)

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
        with no_command_line(source):
            made, requires_flags = _make_opt_main(found) if is_opt_main else (found(), False)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ReproError(
            f"cannot start the driver '{name}': {cause}\n"
            "If it needs arguments, give --driver a function that makes it and takes none."
        ) from error
    if isinstance(made, xDSLOptMain):
        driver = Driver(made.ctx, made.available_passes, name, made, home=home)
        driver.requires_flags = requires_flags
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
        driver_of(ctx).emit(op, self.target)


def driver_of(ctx: Context) -> Driver:
    known: Driver | None = getattr(ctx, DRIVER_OF_CONTEXT, None)
    return known or Driver(ctx.clone(), {})
