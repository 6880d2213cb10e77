"""How `xDSLOptMain` differs between releases, and what we assume about its methods."""

import argparse
import inspect
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import IO, Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.universe import Universe
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.compat.contexts import added_by, installed_universe
from repro.system.guard import context_manager

Frontend = Callable[[Context, bytes, str, bool], ModuleOp]
"""Takes the input, its name, and whether ops outside a module are wrapped in one."""


def start_as_xdsl_opt() -> None:
    """For a command that owns its process: do what xdsl-opt does before it makes its driver."""
    if hasattr(import_module("xdsl.tools.xdsl_opt"), "warnings"):
        warnings.filterwarnings("default", category=DeprecationWarning)
    # The driver would scan the installed packages for plug-ins up to four times.
    Universe.get_multiverse = staticmethod(installed_universe)  # type: ignore[method-assign]


def default_missing_flags(parser: argparse.ArgumentParser) -> None:
    """Give a value to the flags that we read and that early releases lack."""
    if parser.get_default("time_passes") is None:
        parser.set_defaults(time_passes=False)


def add_targets_and_frontends(tool: xDSLOptMain, module: ModuleType) -> None:
    """Give `tool` the targets and frontends of each `Universe` that `module` defines."""
    for item in vars(module).values():
        if isinstance(item, Universe):
            tool.available_targets.update(added_by(item, "targets"))
            tool.available_frontends.update(added_by(item, "frontends"))


def running_tool(ctx: Context) -> xDSLOptMain | None:
    """The driver that owns `ctx`, if one of its methods is among the callers of this function."""
    frame = sys._getframe().f_back
    while frame is not None:
        if frame.f_code.co_name in ("apply_passes", "output_resulting_program", "run"):
            tool = frame.f_locals.get("self")
            if isinstance(tool, xDSLOptMain) and getattr(tool, "ctx", None) is ctx:
                return tool
        frame = frame.f_back
    return None


def skips_attribute_checks() -> bool:
    """Whether `--disable-verify` has replaced the method that verifies each new attribute."""
    return Attribute.__post_init__.__module__ != Attribute.__module__


@context_manager
def attribute_checks_skipped(is_wanted: bool) -> Iterator[None]:
    """If `is_wanted`, do not verify new attributes inside this context, as `--disable-verify`."""
    check = Attribute.__post_init__
    if is_wanted:
        Attribute.__post_init__ = lambda self: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        if is_wanted:
            Attribute.__post_init__ = check  # type: ignore[method-assign]


def is_stock(function: object) -> bool:
    """Whether this method or pipeline callback is the driver's own, and not a project's."""
    return getattr(function, "__module__", None) == xDSLOptMain.__module__


def apply_pipeline(
    tool: xDSLOptMain, inherited: Callable[[ModuleOp], Any], module: ModuleOp
) -> Any:
    """Call the inherited `apply_passes`, and return what the driver's loop expects from it.

    In early releases xDSL's own method verifies outside the pipeline, where a failure would not be
    captured, and the loop prints the module only if the method returns True.
    """
    if not is_stock(inherited):
        return inherited(module)
    tool.pipeline.apply(tool.ctx, module)
    return True


def replace_mlir_frontend(tool: xDSLOptMain, frontend: Frontend) -> None:
    """Have `tool` read MLIR text with `frontend`, unless a project has given it its own."""
    stock: Any = tool.available_frontends.get("mlir")
    if not getattr(stock, "__module__", "").startswith("xdsl."):
        return
    if inspect.signature(stock).parameters:
        # Early releases register a function of the stream, and later ones a factory for a class.
        tool.available_frontends["mlir"] = lambda stream: frontend(
            tool.ctx, read_chunk(stream), tool.get_input_name(), not tool.args.no_implicit_module
        )
        return

    @dataclass(frozen=True)
    class Replacement(stock()):  # type: ignore[misc]
        def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
            return frontend(ctx, input.read(), input_name, not self.no_implicit_module)

    tool.available_frontends["mlir"] = lambda: Replacement


def is_text(stream: IO[Any]) -> bool:
    """Early releases read their input as text, and later ones as bytes."""
    return isinstance(stream, io.TextIOBase)


def bytes_under(stream: IO[Any]) -> IO[bytes]:
    """A binary stream with the contents of `stream`, which may be a text stream."""
    if not is_text(stream):
        return stream
    return getattr(stream, "buffer", None) or io.BytesIO(read_chunk(stream))


def read_chunk(stream: IO[Any]) -> bytes:
    data: bytes = stream.read().encode() if is_text(stream) else stream.read()
    return data
